# Shares services between two tracegrades, each with a store of its own. Needs the contrib or k8s distribution.
# A service's traces and logs must go the same way, and so must services that call each other in one invocation.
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

connectors:
  routing/traces:
    default_pipelines: [traces/a]
    table:
      - context: resource
        condition: &in_shard_b 'IsMatch(resource.attributes["service.name"], "^(billing|search)$$")'
        pipelines: [traces/b]
  routing/logs:
    default_pipelines: [logs/a]
    table:
      - context: resource
        condition: *in_shard_b
        pipelines: [logs/b]

exporters:
  otlp_http/a: &shard
    endpoint: ${env:TRACEGRADE_A_ENDPOINT}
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
  otlp_http/b:
    <<: *shard
    endpoint: ${env:TRACEGRADE_B_ENDPOINT}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [routing/traces]
    traces/a:
      receivers: [routing/traces]
      exporters: [otlp_http/a]
    traces/b:
      receivers: [routing/traces]
      exporters: [otlp_http/b]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [routing/logs]
    logs/a:
      receivers: [routing/logs]
      exporters: [otlp_http/a]
    logs/b:
      receivers: [routing/logs]
      exporters: [otlp_http/b]
