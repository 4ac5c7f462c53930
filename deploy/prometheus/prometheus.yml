# Scrapes a tracegrade on this machine. docs/alerts.md has the command that starts it.
# Exemplars, which link a score to its trace, also need --enable-feature=exemplar-storage.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: tracegrade
    static_configs:
      - targets: ["127.0.0.1:9464"]
