# tracegrade with Prometheus, Alertmanager and Grafana, on one machine. docs/operations.md says how to start it.
name: tracegrade

x-tokens: &tokens
  TRACEGRADE_SEND_TOKEN: ${TRACEGRADE_SEND_TOKEN:?set it in deploy/.env, as docs/operations.md shows}
  TRACEGRADE_READ_TOKEN: ${TRACEGRADE_READ_TOKEN:?set it in deploy/.env, as docs/operations.md shows}

x-tracegrade: &tracegrade
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  tracegrade:
    <<: *tracegrade
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      <<: *tokens
      TRACEGRADE_REVIEW_TOKEN: ${TRACEGRADE_REVIEW_TOKEN:?set it in deploy/.env, as docs/operations.md shows}
      TRACEGRADE_CONFIG: /etc/tracegrade/tracegrade.yaml
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318", "127.0.0.1:9464:9464"]
    volumes:
      - store:/data
      # The folder, because a mounted file would not follow an editor that replaces it.
      - ./compose/config:/etc/tracegrade:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=35d
      - --enable-feature=exemplar-storage
      - --web.external-url=http://127.0.0.1:9090
    secrets: [read_token]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/rules.yml:/etc/prometheus/rules.yml:ro

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://127.0.0.1:9093
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - alertmanager:/alertmanager
      - ./alertmanager:/etc/alertmanager:ro

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      TRACEGRADE_WEB_URL: http://127.0.0.1:9464
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env, as docs/operations.md shows}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/tracegrade/quality.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../dashboards:/var/lib/grafana/dashboards/tracegrade:ro

  demo:
    <<: *tracegrade
    profiles: [demo]
    command: [demo, "--endpoint=http://tracegrade:4318", "--url=http://tracegrade:9464", --seconds=600]
    environment: *tokens
    healthcheck:
      disable: true
    depends_on:
      tracegrade:
        condition: service_healthy

secrets:
  read_token:
    environment: TRACEGRADE_READ_TOKEN

volumes:
  store:
  prometheus:
  alertmanager:
  grafana:
