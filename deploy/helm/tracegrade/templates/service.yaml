apiVersion: v1
kind: Service
metadata:
  name: {{ include "tracegrade.name" . }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tracegrade.selector" . | nindent 4 }}
    tracegrade/receives: "true"
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    - {name: web, port: 9464, targetPort: web}
