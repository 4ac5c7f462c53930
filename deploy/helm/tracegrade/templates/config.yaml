{{- /* Helm has turned the keys yes and no into "true" and "false". Give a judge's choices their words back. */}}
{{- $config := deepCopy .Values.config }}
{{- range $evaluator := $config.evaluators }}
{{- if and (kindIs "map" $evaluator) (kindIs "map" $evaluator.choices) }}
{{- range $key, $word := dict "true" "yes" "false" "no" }}
{{- if and (hasKey $evaluator.choices $key) (not (hasKey $evaluator.choices $word)) }}
{{- $_ := set $evaluator.choices $word (get $evaluator.choices $key) }}
{{- $_ := unset $evaluator.choices $key }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tracegrade.name" . }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
data:
  tracegrade.yaml: | {{- toYaml $config | nindent 4 }}
  {{- range $name, $text := .Values.configFiles }}
  {{ $name | quote }}: {{ $text | quote }}
  {{- end }}
