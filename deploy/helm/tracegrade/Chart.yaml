apiVersion: v2
name: tracegrade
description: Online evaluation of AI agents from their OpenTelemetry traces
type: application
version: 0.2.0
appVersion: "0.2.0"
