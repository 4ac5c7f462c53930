{{/* Short enough to take a suffix within 63 characters. */}}
{{- define "tracegrade.name" -}}
{{- ternary .Release.Name (printf "%s-tracegrade" .Release.Name) (contains "tracegrade" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "tracegrade.selector" -}}
app.kubernetes.io/name: tracegrade
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tracegrade.labels" -}}
{{ include "tracegrade.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
