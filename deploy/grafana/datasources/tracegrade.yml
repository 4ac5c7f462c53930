# Grafana fills in both addresses from its environment; docs/alerts.md says how to set them.
apiVersion: 1

datasources:
  - name: tracegrade
    uid: tracegrade-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      # The scrape interval, from which Grafana works out its shortest rate window.
      timeInterval: 15s
      exemplarTraceIdDestinations:
        - name: trace_id
          urlDisplayLabel: Open the invocation
          # The doubled $ keeps the field's value from being read as an environment variable.
          url: $TRACEGRADE_WEB_URL/invocations?trace_id=$${__value.raw}
