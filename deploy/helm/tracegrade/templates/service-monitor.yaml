{{- if .Values.serviceMonitor.enabled }}
{{- $name := include "tracegrade.name" . }}
# Every replica has counters of its own, whatever its role, and one that is not ready has the most to tell.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tracegrade.selector" . | nindent 4 }}
  ports:
    - {name: web, port: 9464, targetPort: web}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "tracegrade.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: web
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        # The rules look for this job.
        - {action: replace, targetLabel: job, replacement: tracegrade}
        # The operator's own `service` label would displace the agent's.
        - {action: labeldrop, regex: service}
      {{- with .Values.access.secret }}
      authorization:
        credentials: {name: {{ . | quote }}, key: read-token}
      {{- end }}
      {{- with .Values.tls.secret }}
      scheme: https
      {{- $own := dict "serverName" (printf "%s.%s.svc" $name $.Release.Namespace) "ca" (dict "secret" (dict "name" . "key" "ca.crt")) }}
      tlsConfig: {{- $.Values.serviceMonitor.tlsConfig | default $own | toYaml | nindent 8 }}
      {{- end }}
{{- end }}
