{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "tracegrade.name" . }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $rules := .Values.prometheusRule.rules | default (.Files.Get "files/rules.yml") }}
  {{- $rules | replace "http://127.0.0.1:9464" (trimSuffix "/" .Values.webUrl) | nindent 2 }}
{{- end }}
