apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tracegrade.name" . }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
data:
  tracegrade.yaml: | {{- toYaml .Values.config | nindent 4 }}
  {{- range $name, $text := .Values.configFiles }}
  {{ $name | quote }}: {{ $text | quote }}
  {{- end }}
