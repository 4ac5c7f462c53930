# Sends traces and logs both to tracegrade and to the backend that you already have.
# Logs matter: some frameworks put the messages there.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4317
        # Spans that hold conversations pass the default of 4 MiB.
        max_recv_msg_size_mib: 64
      http:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4318
        max_request_body_size: 67108864

processors:
  memory_limiter:
    check_interval: 1s
    limit_percentage: 80
    spike_limit_percentage: 20

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
    # Jaeger and Tempo take no logs, and the scores that tracegrade's `emit` sends are logs. With those backends,
    # name a store for logs here, such as Loki 3, or remove the pipeline logs/backend.
    # logs_endpoint: http://loki:3100/otlp/v1/logs
  otlp_http/tracegrade:
    endpoint: ${env:TRACEGRADE_ENDPOINT}
    headers:
      Authorization: Bearer ${env:TRACEGRADE_SEND_TOKEN}
    compression: gzip
    retry_on_failure:
      max_elapsed_time: 15m
    sending_queue:
      sizer: bytes
      queue_size: 268435456
      # By bytes, because a batch that is counted in spans can pass limits.request_bytes.
      batch:
        sizer: bytes
        flush_timeout: 200ms
        min_size: 1048576
        max_size: 16777216

service:
  pipelines:
    # Put sampling, and anything that removes content, in the backend's pipelines only.
    traces/backend:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/backend]
    traces/tracegrade:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/tracegrade]
    logs/backend:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/backend]
    logs/tracegrade:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/tracegrade]
