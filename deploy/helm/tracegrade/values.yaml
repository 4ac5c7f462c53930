image:
  # No image is published. Build deploy/Dockerfile and push it where your cluster can pull it.
  repository: tracegrade
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs PostgreSQL.
replicas: 1

# Separate Deployments for receiving and for evaluating, in place of `replicas`. Needs PostgreSQL.
roles:
  split: false
  # A role's `resources` are laid over the shared ones.
  receive: {replicas: 2, resources: {}}
  evaluate: {replicas: 2, resources: {}}

store:
  postgresql:
    # A Secret that holds a postgresql:// URL. With none, the store is SQLite on a volume.
    secret: ""
    key: url
  sqlite:
    # Keep it well above the config's retention.max_size.
    size: 20Gi
    # The cluster's default, if empty. SQLite needs a block device, not a network file system.
    storageClass: ""
    existingClaim: ""

access:
  # A Secret with the keys send-token, read-token and, if you like, review-token.
  # Prometheus sends read-token as it stands, so with serviceMonitor it must hold a single token.
  secret: ""
  # Without a Secret: whoever reaches the Service may send, and read every conversation.
  allowAnonymous: false
  # Without a Secret: names that the page is reached by, besides the Service's own.
  allowedHosts: []

tls:
  # A kubernetes.io/tls Secret, for all three ports. It must name SERVICE.NAMESPACE.svc.
  secret: ""

# The config file: see docs/configuration.md. A change is taken up without a restart.
config:
  # Left to itself, it would count the node's cores and not the pod's share.
  workers: 2
# Files beside it, such as evalsets and your own evaluators, by name.
configFiles: {}

# For a judge's key, say.
env: []
envFrom: []
volumes: []
volumeMounts: []

resources:
  requests: {cpu: "1", memory: 1Gi}
  limits: {memory: 2Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}

service:
  type: ClusterIP
  annotations: {}

# The web port as people reach it, for the links in alerts and dashboards. The default suits `kubectl port-forward`.
webUrl: http://127.0.0.1:9464

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # With tls.secret. By default, that Secret's ca.crt is trusted.
  tlsConfig: {}
prometheusRule:
  enabled: false
  labels: {}
  # What `tracegrade rules` prints for your own objectives: --set-file prometheusRule.rules=rules.yml
  rules: ""

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
