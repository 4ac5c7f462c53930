{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tracegrade.name" $ }}-{{ base $path | trimSuffix ".json" }}
  labels: {{- include "tracegrade.labels" $ | nindent 4 }}
    {{- with $.Values.dashboards.labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with $.Values.dashboards.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  # The sidecar puts every chart's files in one folder.
  tracegrade-{{ base $path }}: | {{- $.Files.Get $path | replace "http://127.0.0.1:9464" (trimSuffix "/" $.Values.webUrl) | nindent 4 }}
{{- end }}
{{- end }}
