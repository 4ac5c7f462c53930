apiVersion: 1

providers:
  - name: tracegrade
    folder: tracegrade
    type: file
    options:
      # Mount or copy the repository's dashboards/ here. Grafana reads only its JSON files.
      path: /var/lib/grafana/dashboards/tracegrade
