{{- $name := include "tracegrade.name" . }}
{{- $postgresql := .Values.store.postgresql }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secret) }}
{{- $roles := ternary (omit .Values.roles "split") (dict "all" (dict "replicas" .Values.replicas)) .Values.roles.split }}
{{- range $role, $own := $roles }}
{{- $deployment := ternary $name (printf "%s-%s" $name $role) (eq $role "all") }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $deployment }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
spec:
  replicas: {{ int $own.replicas }}
  strategy:
    {{- if $postgresql.secret }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    # The old pod must let go of the SQLite file first.
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "tracegrade.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels: {{- include "tracegrade.labels" . | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
        tracegrade/receives: {{ ne $role "evaluate" | quote }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        {{- $traces := pick (.Values.config.traces | default dict) "grace_seconds" "idle_seconds" }}
        # Only the keys that need a restart cause one.
        checksum/config: {{ list .Values.config.limits $traces .Values.configFiles | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      # A Service named tracegrade would otherwise fill the environment with TRACEGRADE_* variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := merge (pick .Values "serviceAccountName" "nodeSelector" "tolerations" "affinity") (dict "imagePullSecrets" .Values.image.pullSecrets) }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tracegrade.selector" . | nindent 14 }}
              app.kubernetes.io/component: {{ $role }}
      containers:
        - name: tracegrade
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --host=0.0.0.0
            - --role={{ $role }}
            {{- if not .Values.access.secret }}
            - --allow-anonymous
            {{- $local := printf "%s.%s" $name .Release.Namespace }}
            {{- $linked := (urlParse .Values.webUrl).hostname }}
            {{- range concat (list $name $local (printf "%s.svc" $local) (printf "%s.svc.cluster.local" $local) $linked) .Values.access.allowedHosts | uniq }}
            - {{ printf "--allowed-host=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.tls.secret }}
            - --tls-cert=/etc/tracegrade-tls/tls.crt
            - --tls-key=/etc/tracegrade-tls/tls.key
            {{- end }}
          # As variables, so that commands under `kubectl exec` find the same config and store.
          env:
            - name: TRACEGRADE_CONFIG
              value: /etc/tracegrade/tracegrade.yaml
            - name: TRACEGRADE_STORE
              {{- if $postgresql.secret }}
              valueFrom:
                secretKeyRef: {name: {{ $postgresql.secret | quote }}, key: {{ $postgresql.key | quote }}}
              {{- else }}
              value: sqlite:////data/tracegrade.db
              {{- end }}
            {{- with $secret := .Values.access.secret }}
            {{- range list "send" "read" "review" }}
            - name: TRACEGRADE_{{ upper . }}_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ $secret | quote }}, key: {{ . }}-token, optional: {{ eq . "review" }}}
            {{- end }}
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- if ne $role "evaluate" }}
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            {{- end }}
            - {name: web, containerPort: 9464}
          # Migrations run before the port opens.
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- mergeOverwrite (deepCopy (.Values.resources | default dict)) ($own.resources | default dict) | toYaml | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            # No subPath: that would stop changes from reaching the pod.
            - {name: config, mountPath: /etc/tracegrade, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/tracegrade-tls, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: data
          {{- if $postgresql.secret }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ .Values.store.sqlite.existingClaim | default $name | quote }}}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.tls.secret }}
        - name: tls
          secret: {secretName: {{ . | quote }}}
        {{- end }}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if gt (int $own.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $deployment }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "tracegrade.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
{{- end }}
{{- end }}
{{- end }}
