apiVersion: v2
name: tracegrade
description: Online evaluation of AI agents from their OpenTelemetry traces
type: application
version: 0.1.0
appVersion: "0.1.0"
