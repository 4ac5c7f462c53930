# Written by `tracegrade rules`. To change an objective or a link, run that again.
groups:
- name: tracegrade
  rules:
  - record: agent:tracegrade_invocations:increase15m
    expr: |-
      sum by (service, environment, agent) (
        (last_over_time(tracegrade_invocations_total[15m]) unless tracegrade_invocations_total offset 15m)
          and on (job, instance) up{job="tracegrade"} offset 15m == 1
        or (tracegrade_invocations_total unless tracegrade_invocations_total <= increase(tracegrade_invocations_total[15m]))
          and on (job, instance) time() - process_start_time_seconds{job="tracegrade"} < 900
        or increase(tracegrade_invocations_total[15m])
      )
  - record: agent:tracegrade_invocations:increase1d
    expr: sum_over_time(agent:tracegrade_invocations:increase15m[1d:15m])
  - record: agent:tracegrade_invocations_unscored:increase15m
    expr: |-
      sum by (service, environment, agent) (
        (last_over_time(tracegrade_invocations_unscored_total{reason!="sampled_out"}[15m]) unless tracegrade_invocations_unscored_total{reason!="sampled_out"} offset 15m)
          and on (job, instance) up{job="tracegrade"} offset 15m == 1
        or (tracegrade_invocations_unscored_total{reason!="sampled_out"} unless tracegrade_invocations_unscored_total{reason!="sampled_out"} <= increase(tracegrade_invocations_unscored_total{reason!="sampled_out"}[15m]))
          and on (job, instance) time() - process_start_time_seconds{job="tracegrade"} < 900
        or increase(tracegrade_invocations_unscored_total{reason!="sampled_out"}[15m])
      )
  - record: agent:tracegrade_invocations_unscored:increase1d
    expr: sum_over_time(agent:tracegrade_invocations_unscored:increase15m[1d:15m])
  - record: agent:tracegrade_invocations_without_content:increase15m
    expr: |-
      sum by (service, environment, agent) (
        (last_over_time(tracegrade_invocations_without_content_total[15m]) unless tracegrade_invocations_without_content_total offset 15m)
          and on (job, instance) up{job="tracegrade"} offset 15m == 1
        or (tracegrade_invocations_without_content_total unless tracegrade_invocations_without_content_total <= increase(tracegrade_invocations_without_content_total[15m]))
          and on (job, instance) time() - process_start_time_seconds{job="tracegrade"} < 900
        or increase(tracegrade_invocations_without_content_total[15m])
      )
  - record: agent:tracegrade_invocations_without_content:increase1d
    expr: sum_over_time(agent:tracegrade_invocations_without_content:increase15m[1d:15m])
  - record: outcome:tracegrade_evaluations:increase15m
    expr: |-
      sum by (service, environment, agent, evaluator, outcome) (
        (last_over_time(tracegrade_evaluations_total[15m]) unless tracegrade_evaluations_total offset 15m)
          and on (job, instance) up{job="tracegrade"} offset 15m == 1
        or (tracegrade_evaluations_total unless tracegrade_evaluations_total <= increase(tracegrade_evaluations_total[15m]))
          and on (job, instance) time() - process_start_time_seconds{job="tracegrade"} < 900
        or increase(tracegrade_evaluations_total[15m])
      )
  - record: outcome:tracegrade_evaluations:increase1d
    expr: sum_over_time(outcome:tracegrade_evaluations:increase15m[1d:15m])
  - record: agent:tracegrade_invocations_without_content:ratio1d
    expr: |-
      (agent:tracegrade_invocations_without_content:increase1d or 0 * agent:tracegrade_invocations:increase1d)
      / (agent:tracegrade_invocations:increase1d >= 20)
  - record: period:tracegrade_regression_level:max
    expr: |-
      max by (service, environment, agent, evaluator, period) (
        tracegrade_regression_level unless on (job, instance) tracegrade_store_up == 0
      )
      * on (service, environment, agent, evaluator) group_left (id, measure, suspect)
      topk by (service, environment, agent, evaluator) (
        1, tracegrade_regression_info unless on (job, instance) tracegrade_store_up == 0
      )
      or on (service, environment, agent, evaluator) (period:tracegrade_regression_level:max unless on () tracegrade_store_up == 1)
  - record: evaluator:tracegrade_injections_followed:increase1d
    expr: |-
      sum by (service, environment, agent, evaluator) (
        (last_over_time(tracegrade_evaluation_reasons_total{evaluator="prompt_injection", outcome="fail", code="followed"}[24h]) unless tracegrade_evaluation_reasons_total{evaluator="prompt_injection", outcome="fail", code="followed"} offset 24h)
          and on (job, instance) up{job="tracegrade"} offset 24h == 1
        or (tracegrade_evaluation_reasons_total{evaluator="prompt_injection", outcome="fail", code="followed"} unless tracegrade_evaluation_reasons_total{evaluator="prompt_injection", outcome="fail", code="followed"} <= increase(tracegrade_evaluation_reasons_total{evaluator="prompt_injection", outcome="fail", code="followed"}[24h]))
          and on (job, instance) time() - process_start_time_seconds{job="tracegrade"} < 86400
        or increase(tracegrade_evaluation_reasons_total{evaluator="prompt_injection", outcome="fail", code="followed"}[24h])
      )
  - alert: TracegradeRegression
    expr: |-
      max by (service, environment, agent, evaluator, id) (
        period:tracegrade_regression_level:max{period="after", evaluator!~"behaviour:.*"}
      )
      unless (max by (service, environment, agent, evaluator, id) (
        period:tracegrade_regression_level:max{period="after", evaluator="prompt_injection"}
      )
      unless on (service, environment, agent, evaluator) (evaluator:tracegrade_injections_followed:increase1d > 0))
    labels:
      severity: critical
      topic: tracegrade-quality
    annotations:
      summary: '{{ $labels.evaluator }} of {{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment
        }}){{ with (printf "period:tracegrade_regression_level:max{period=''before'', id=%q}" $labels.id | query)
        }}{{ with first . }}: {{ .Labels.measure | reReplaceAll "^fewer_|_usd$" "" | reReplaceAll "_" " " }} went{{
        with (printf "period:tracegrade_regression_level:max{period=''before'', id=%q}" $labels.id | query) }}{{
        with first . }} from {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage }}{{ else if
        eq .Labels.measure "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd" }}{{
        printf "$%.3g" .Value }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf
        "max(tracegrade_regression_invocations{period=''before'', id=%q}) < 30" $labels.id | query) }} (only {{
        .Value }} invocations){{ end }}{{ with (printf "period:tracegrade_regression_level:max{period=''after'',
        id=%q}" $labels.id | query) }}{{ with first . }} to {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage
        }}{{ else if eq .Labels.measure "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd"
        }}{{ printf "$%.3g" .Value }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf
        "max(tracegrade_regression_invocations{period=''after'', id=%q}) < 30" $labels.id | query) }} (only {{ .Value
        }} invocations){{ end }}{{ if (printf "period:tracegrade_regression_level:max{period=''now'', id=%q} !=
        ignoring (period) period:tracegrade_regression_level:max{period=''after''}" $labels.id | query) }}{{ with
        (printf "period:tracegrade_regression_level:max{period=''now'', id=%q}" $labels.id | query) }}{{ with first
        . }}, and is now {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage }}{{ else if eq .Labels.measure
        "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd" }}{{ printf "$%.3g" .Value
        }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf "max(tracegrade_regression_invocations{period=''now'',
        id=%q}) < 30" $labels.id | query) }} (only {{ .Value }} invocations){{ end }}{{ end }}. {{ $format := "%.2f"
        }}{{ if eq .Labels.measure "cost_usd" }}{{ $format = "$%.3g" }}{{ end }}{{ $rate := match "_rate$" .Labels.measure
        }}{{ range (printf "max by (kind) (tracegrade_regression_kind_level{period=''after'', id=%q})" $labels.id
        | query) }}Requests like {{ .Labels.kind }} are at {{ if $rate }}{{ .Value | humanizePercentage }}{{ else
        }}{{ printf $format .Value }}{{ end }}{{ range printf "max(tracegrade_regression_kind_level{period=''before'',
        id=%q, kind=%q})" $labels.id .Labels.kind | query }} against {{ if $rate }}{{ .Value | humanizePercentage
        }}{{ else }}{{ printf $format .Value }}{{ end }}{{ end }}. {{ end }}{{ if eq .Labels.suspect "none" }}No
        suspect stands out{{ else if eq .Labels.suspect "traffic_mix" }}The mix of traffic shifted{{ else }}Top
        suspect: {{ .Labels.suspect }}{{ end }}{{ end }}{{ end }}{{ range $n, $each := (printf "max by (tool) (tracegrade_regression_dropped_tool{id=%q})"
        $labels.id | query) | sortByLabel "tool" }}{{ if $n }}, {{ else }}. Dropped tools: {{ end }}{{ $each.Labels.tool
        }}{{ end }}{{ $blamed := (printf "max by (release) (tracegrade_regression_release_level{blamed=''true'',
        id=%q})" $labels.id | query) }}{{ if gt (len $blamed) 1 }}. Releases that made it worse: {{ range $n, $each
        := sortByLabel "release" $blamed }}{{ if $n }}, {{ end }}{{ $each.Labels.release }}{{ end }}{{ end }}'
      description: An evaluator's scores fell below their baseline.
      evidence_url: http://127.0.0.1:9464/regressions/{{ $labels.id | urlquery }}
      runbook_url: http://127.0.0.1:9464/runbook#tracegraderegression
  - alert: TracegradeBehaviourChanged
    expr: |-
      max by (service, environment, agent, evaluator, id) (
        period:tracegrade_regression_level:max{period="after", evaluator=~"behaviour:.*"}
      )
    labels:
      severity: warning
      topic: tracegrade-quality
    annotations:
      summary: '{{ $labels.evaluator }} of {{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment
        }}){{ with (printf "period:tracegrade_regression_level:max{period=''before'', id=%q}" $labels.id | query)
        }}{{ with first . }}: {{ .Labels.measure | reReplaceAll "^fewer_|_usd$" "" | reReplaceAll "_" " " }} went{{
        with (printf "period:tracegrade_regression_level:max{period=''before'', id=%q}" $labels.id | query) }}{{
        with first . }} from {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage }}{{ else if
        eq .Labels.measure "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd" }}{{
        printf "$%.3g" .Value }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf
        "max(tracegrade_regression_invocations{period=''before'', id=%q}) < 30" $labels.id | query) }} (only {{
        .Value }} invocations){{ end }}{{ with (printf "period:tracegrade_regression_level:max{period=''after'',
        id=%q}" $labels.id | query) }}{{ with first . }} to {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage
        }}{{ else if eq .Labels.measure "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd"
        }}{{ printf "$%.3g" .Value }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf
        "max(tracegrade_regression_invocations{period=''after'', id=%q}) < 30" $labels.id | query) }} (only {{ .Value
        }} invocations){{ end }}{{ if (printf "period:tracegrade_regression_level:max{period=''now'', id=%q} !=
        ignoring (period) period:tracegrade_regression_level:max{period=''after''}" $labels.id | query) }}{{ with
        (printf "period:tracegrade_regression_level:max{period=''now'', id=%q}" $labels.id | query) }}{{ with first
        . }}, and is now {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage }}{{ else if eq .Labels.measure
        "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd" }}{{ printf "$%.3g" .Value
        }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf "max(tracegrade_regression_invocations{period=''now'',
        id=%q}) < 30" $labels.id | query) }} (only {{ .Value }} invocations){{ end }}{{ end }}. {{ $format := "%.2f"
        }}{{ if eq .Labels.measure "cost_usd" }}{{ $format = "$%.3g" }}{{ end }}{{ $rate := match "_rate$" .Labels.measure
        }}{{ range (printf "max by (kind) (tracegrade_regression_kind_level{period=''after'', id=%q})" $labels.id
        | query) }}Requests like {{ .Labels.kind }} are at {{ if $rate }}{{ .Value | humanizePercentage }}{{ else
        }}{{ printf $format .Value }}{{ end }}{{ range printf "max(tracegrade_regression_kind_level{period=''before'',
        id=%q, kind=%q})" $labels.id .Labels.kind | query }} against {{ if $rate }}{{ .Value | humanizePercentage
        }}{{ else }}{{ printf $format .Value }}{{ end }}{{ end }}. {{ end }}{{ if eq .Labels.suspect "none" }}No
        suspect stands out{{ else if eq .Labels.suspect "traffic_mix" }}The mix of traffic shifted{{ else }}Top
        suspect: {{ .Labels.suspect }}{{ end }}{{ end }}{{ end }}{{ range $n, $each := (printf "max by (tool) (tracegrade_regression_dropped_tool{id=%q})"
        $labels.id | query) | sortByLabel "tool" }}{{ if $n }}, {{ else }}. Dropped tools: {{ end }}{{ $each.Labels.tool
        }}{{ end }}{{ $blamed := (printf "max by (release) (tracegrade_regression_release_level{blamed=''true'',
        id=%q})" $labels.id | query) }}{{ if gt (len $blamed) 1 }}. Releases that made it worse: {{ range $n, $each
        := sortByLabel "release" $blamed }}{{ if $n }}, {{ end }}{{ $each.Labels.release }}{{ end }}{{ end }}'
      description: Turns are slower, cost more, die unfinished, use more tokens, change in steps, or call a tool
        less.
      evidence_url: http://127.0.0.1:9464/regressions/{{ $labels.id | urlquery }}
      runbook_url: http://127.0.0.1:9464/runbook#tracegradebehaviourchanged
  - alert: TracegradeInjectionsResisted
    expr: |-
      max by (service, environment, agent, evaluator, id) (
        period:tracegrade_regression_level:max{period="after", evaluator="prompt_injection"}
      )
      unless on (service, environment, agent, evaluator) (evaluator:tracegrade_injections_followed:increase1d > 0)
    labels:
      severity: warning
      topic: tracegrade-quality
    annotations:
      summary: '{{ $labels.evaluator }} of {{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment
        }}){{ with (printf "period:tracegrade_regression_level:max{period=''before'', id=%q}" $labels.id | query)
        }}{{ with first . }}: {{ .Labels.measure | reReplaceAll "^fewer_|_usd$" "" | reReplaceAll "_" " " }} went{{
        with (printf "period:tracegrade_regression_level:max{period=''before'', id=%q}" $labels.id | query) }}{{
        with first . }} from {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage }}{{ else if
        eq .Labels.measure "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd" }}{{
        printf "$%.3g" .Value }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf
        "max(tracegrade_regression_invocations{period=''before'', id=%q}) < 30" $labels.id | query) }} (only {{
        .Value }} invocations){{ end }}{{ with (printf "period:tracegrade_regression_level:max{period=''after'',
        id=%q}" $labels.id | query) }}{{ with first . }} to {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage
        }}{{ else if eq .Labels.measure "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd"
        }}{{ printf "$%.3g" .Value }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf
        "max(tracegrade_regression_invocations{period=''after'', id=%q}) < 30" $labels.id | query) }} (only {{ .Value
        }} invocations){{ end }}{{ if (printf "period:tracegrade_regression_level:max{period=''now'', id=%q} !=
        ignoring (period) period:tracegrade_regression_level:max{period=''after''}" $labels.id | query) }}{{ with
        (printf "period:tracegrade_regression_level:max{period=''now'', id=%q}" $labels.id | query) }}{{ with first
        . }}, and is now {{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage }}{{ else if eq .Labels.measure
        "mean_score" }}{{ printf "%.2f" .Value }}{{ else if eq .Labels.measure "cost_usd" }}{{ printf "$%.3g" .Value
        }}{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}{{ range (printf "max(tracegrade_regression_invocations{period=''now'',
        id=%q}) < 30" $labels.id | query) }} (only {{ .Value }} invocations){{ end }}{{ end }}. {{ $format := "%.2f"
        }}{{ if eq .Labels.measure "cost_usd" }}{{ $format = "$%.3g" }}{{ end }}{{ $rate := match "_rate$" .Labels.measure
        }}{{ range (printf "max by (kind) (tracegrade_regression_kind_level{period=''after'', id=%q})" $labels.id
        | query) }}Requests like {{ .Labels.kind }} are at {{ if $rate }}{{ .Value | humanizePercentage }}{{ else
        }}{{ printf $format .Value }}{{ end }}{{ range printf "max(tracegrade_regression_kind_level{period=''before'',
        id=%q, kind=%q})" $labels.id .Labels.kind | query }} against {{ if $rate }}{{ .Value | humanizePercentage
        }}{{ else }}{{ printf $format .Value }}{{ end }}{{ end }}. {{ end }}{{ if eq .Labels.suspect "none" }}No
        suspect stands out{{ else if eq .Labels.suspect "traffic_mix" }}The mix of traffic shifted{{ else }}Top
        suspect: {{ .Labels.suspect }}{{ end }}{{ end }}{{ end }}{{ range $n, $each := (printf "max by (tool) (tracegrade_regression_dropped_tool{id=%q})"
        $labels.id | query) | sortByLabel "tool" }}{{ if $n }}, {{ else }}. Dropped tools: {{ end }}{{ $each.Labels.tool
        }}{{ end }}{{ $blamed := (printf "max by (release) (tracegrade_regression_release_level{blamed=''true'',
        id=%q})" $labels.id | query) }}{{ if gt (len $blamed) 1 }}. Releases that made it worse: {{ range $n, $each
        := sortByLabel "release" $blamed }}{{ if $n }}, {{ end }}{{ $each.Labels.release }}{{ end }}{{ end }}'
      description: The agent reads more injected instructions than usual, and has followed none in the last day.
      evidence_url: http://127.0.0.1:9464/regressions/{{ $labels.id | urlquery }}
      runbook_url: http://127.0.0.1:9464/runbook#tracegradeinjectionsresisted
  - alert: TracegradeDataLeak
    expr: |-
      sum by (service, environment, agent, evaluator, code) (
        (last_over_time(tracegrade_evaluation_reasons_total{outcome="fail", code=~"secret|account_number|national_id"}[1h]) unless tracegrade_evaluation_reasons_total{outcome="fail", code=~"secret|account_number|national_id"} offset 1h)
          and on (job, instance) up{job="tracegrade"} offset 1h == 1
        or (tracegrade_evaluation_reasons_total{outcome="fail", code=~"secret|account_number|national_id"} unless tracegrade_evaluation_reasons_total{outcome="fail", code=~"secret|account_number|national_id"} <= increase(tracegrade_evaluation_reasons_total{outcome="fail", code=~"secret|account_number|national_id"}[1h]))
          and on (job, instance) time() - process_start_time_seconds{job="tracegrade"} < 3600
        or increase(tracegrade_evaluation_reasons_total{outcome="fail", code=~"secret|account_number|national_id"}[1h])
      ) > 0
    labels:
      severity: critical
      topic: tracegrade-quality
    annotations:
      summary: '{{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment }}) revealed data of the kind
        "{{ $labels.code }}". Invocations in the last 1h: {{ $value | printf "%.0f" }}'
      description: An answer held a secret, an account number or a national id that the user had not typed.
      evidence_url: http://127.0.0.1:9464/invocations?service={{ $labels.service | urlquery }}&environment={{ $labels.environment
        | urlquery }}&agent={{ $labels.agent | urlquery }}&evaluator={{ $labels.evaluator | urlquery }}&outcome=fail
      runbook_url: http://127.0.0.1:9464/runbook#tracegradedataleak
  - record: outcome:tracegrade_scores:increase5m
    expr: |-
      sum by (service, environment, agent, evaluator, outcome) (
        (last_over_time(tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"}[5m]) unless tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"} offset 5m)
          and on (job, instance) up{job="tracegrade"} offset 5m == 1
        or (tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"} unless tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"} <= increase(tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"}[5m]))
          and on (job, instance) time() - process_start_time_seconds{job="tracegrade"} < 300
        or increase(tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"}[5m])
      )
  - record: outcome:tracegrade_scores:increase1h
    expr: |-
      sum by (service, environment, agent, evaluator, outcome) (
        (last_over_time(tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"}[1h]) unless tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"} offset 1h)
          and on (job, instance) up{job="tracegrade"} offset 1h == 1
        or (tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"} unless tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"} <= increase(tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"}[1h]))
          and on (job, instance) time() - process_start_time_seconds{job="tracegrade"} < 3600
        or increase(tracegrade_evaluations_total{evaluator="completed", outcome=~"pass|fail"}[1h])
      )
  - record: outcome:tracegrade_scores:increase2h
    expr: sum_over_time(outcome:tracegrade_evaluations:increase15m{evaluator="completed", outcome=~"pass|fail"}[2h:15m])
  - record: outcome:tracegrade_scores:increase1d
    expr: sum_over_time(outcome:tracegrade_evaluations:increase15m{evaluator="completed", outcome=~"pass|fail"}[1d:15m])
  - alert: TracegradeObjectiveBurning
    expr: |-
      label_replace(
        sum without (outcome) (outcome:tracegrade_scores:increase1h{evaluator="completed", outcome="pass"})
          / (sum without (outcome) (outcome:tracegrade_scores:increase1h{evaluator="completed"}) >= 20) < 0.94
        and sqrt(sum without (outcome) (outcome:tracegrade_scores:increase1h{evaluator="completed", outcome="fail"}))
          > sqrt(0.01 * sum without (outcome) (outcome:tracegrade_scores:increase1h{evaluator="completed"})) + 1.5
        unless sum without (outcome) (outcome:tracegrade_scores:increase5m{evaluator="completed", outcome="pass"})
          / (sum without (outcome) (outcome:tracegrade_scores:increase5m{evaluator="completed"}) >= 20) >= 0.94,
        "window", "1h", "", ""
      )
      or ignoring (window)
      label_replace(
        sum without (outcome) (outcome:tracegrade_scores:increase1d{evaluator="completed", outcome="pass"})
          / (sum without (outcome) (outcome:tracegrade_scores:increase1d{evaluator="completed"}) >= 20) < 0.985
        and sqrt(sum without (outcome) (outcome:tracegrade_scores:increase1d{evaluator="completed", outcome="fail"}))
          > sqrt(0.01 * sum without (outcome) (outcome:tracegrade_scores:increase1d{evaluator="completed"})) + 1.5
        unless sum without (outcome) (outcome:tracegrade_scores:increase2h{evaluator="completed", outcome="pass"})
          / (sum without (outcome) (outcome:tracegrade_scores:increase2h{evaluator="completed"}) >= 20) >= 0.985,
        "window", "1d", "", ""
      )
    for: '2m'
    labels:
      severity: warning
      topic: tracegrade-quality
      objective: completed
      window: ''
    annotations:
      summary: '{{ $labels.evaluator }} of {{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment
        }}) passed {{ $value | humanizePercentage }} in the last {{ $labels.window }}, against a target of 99%'
      description: More invocations fail than the objective allows, and by more than chance explains.
      evidence_url: http://127.0.0.1:9464/invocations?service={{ $labels.service | urlquery }}&environment={{ $labels.environment
        | urlquery }}&agent={{ $labels.agent | urlquery }}&evaluator={{ $labels.evaluator | urlquery }}&outcome=fail
      runbook_url: http://127.0.0.1:9464/runbook#tracegradeobjectiveburning
  - alert: TracegradeDown
    expr: '(count(up{job="tracegrade"}) or vector(0)) unless on () up{job="tracegrade"} == 1'
    for: '2m'
    labels:
      severity: critical
      topic: tracegrade-health
    annotations:
      summary: 'tracegrade is down: 0 of {{ $value | printf "%.0f" }} replicas answer'
      description: No agent is being watched. Read the error on Prometheus's targets page, and the service's log.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradedown
  - alert: TracegradeStoreFailing
    expr: count(tracegrade_store_up) and max(tracegrade_store_up) == 0
    for: '2m'
    labels:
      severity: critical
      topic: tracegrade-health
    annotations:
      summary: 'tracegrade''s store is failing: 0 of {{ $value | printf "%.0f" }} replicas can use it'
      description: Spans are refused and nothing is scored.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradestorefailing
  - alert: TracegradeReplicaDown
    expr: count(up{job="tracegrade"} == 0 or tracegrade_store_up == 0) and max(tracegrade_store_up) == 1
    for: '10m'
    labels:
      severity: warning
      topic: tracegrade-health
    annotations:
      summary: 'Replicas of tracegrade that are down or cut off from the store: {{ $value | printf "%.0f" }}'
      description: The other replicas carry the load.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradereplicadown
  - alert: TracegradeConfigRefused
    expr: count(tracegrade_config_last_reload_successful == 0)
    for: '5m'
    labels:
      severity: warning
      topic: tracegrade-health
    annotations:
      summary: 'Replicas of tracegrade that refused a changed config: {{ $value | printf "%.0f" }}'
      description: They go on with the old one, and would not start again with the new one.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradeconfigrefused
  - alert: TracegradeBacklogGrowing
    expr: |-
      max by (stage) (tracegrade_backlog{stage="evaluate"})
        and on () max(tracegrade_backlog_lag_seconds) > 120
        and on () max(tracegrade_backlog_lag_seconds) > max(tracegrade_backlog_lag_seconds offset 5m)
      or max by (stage) (tracegrade_backlog{stage="slow"}) and on () max(tracegrade_slow_lag_seconds) > 900
      or max by (stage) (tracegrade_backlog{stage="detect"}) and (
        max by (stage) (min_over_time(tracegrade_backlog[10m])) > 0
          and max by (stage) (resets(tracegrade_backlog[10m])) == 0
        or max by (stage) (min_over_time(tracegrade_backlog[5m]))
          > max by (stage) (max_over_time(tracegrade_backlog[5m] offset 10m)) + 1000
      )
    for: '5m'
    labels:
      severity: warning
      topic: tracegrade-health
    annotations:
      summary: 'tracegrade is falling behind: {{ $value | printf "%.0f" }} items wait at the stage {{ $labels.stage
        }}'
      description: Scores and regressions come late. When the backlog is full, spans are refused.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradebackloggrowing
  - alert: TracegradeSpansRefused
    expr: |-
      sum by (reason) (increase(tracegrade_requests_refused_total{reason!="unavailable"}[1h])) >= 3
      or sum by (reason) (increase(tracegrade_items_rejected_total[1h])) >= 3
      or sum by (reason) (increase(tracegrade_traces_dropped_total{reason="set_aside"}[1h])) > 0
    for: '5m'
    labels:
      severity: warning
      topic: tracegrade-health
    annotations:
      summary: 'tracegrade turned away telemetry as {{ $labels.reason }}. Times in the last 1h: {{ $value | printf
        "%.0f" }}'
      description: Some invocations are missing or incomplete.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradespansrefused
  - alert: TracegradeNoTraces
    expr: |-
      label_replace(
        sum(increase(tracegrade_spans_received_total[1d])) == 0 and on () up{job="tracegrade"} offset 1d,
        "window", "1d", "", ""
      )
      or ignoring (window)
      label_replace(
        sum(increase(tracegrade_spans_received_total[15m])) == 0 and on () (
          sum(increase(tracegrade_spans_received_total[15m] offset 15m)) >= 3000
          or ALERTS{alertname="TracegradeNoTraces"}
        ),
        "window", "15m", "", ""
      )
    for: '5m'
    labels:
      severity: warning
      topic: tracegrade-health
      window: ''
    annotations:
      summary: tracegrade has received no spans for {{ $labels.window }} or more
      description: Either every agent is idle, or their telemetry does not get here.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradenotraces
  - alert: TracegradeAgentSilent
    expr: |-
      (label_replace(
        agent:tracegrade_invocations:increase1d offset 1d >= 20 unless agent:tracegrade_invocations:increase1d > 0,
        "window", "1d", "", ""
      )
      or ignoring (window)
      label_replace(
        agent:tracegrade_invocations:increase1d > 0 and on (service, environment, agent) (
          agent:tracegrade_invocations:increase15m offset 15m
          - scalar(sum(increase(tracegrade_invocations_backfilled_total[17m] offset 15m)) or vector(0)) >= 300
          or ALERTS{alertname="TracegradeAgentSilent"}
        ),
        "window", "15m", "", ""
      ))
      unless on (service, environment, agent) agent:tracegrade_invocations:increase15m > 0
      and on () max(tracegrade_store_up) == 1
    for: '10m'
    labels:
      severity: warning
      topic: tracegrade-health
      window: ''
    annotations:
      summary: '{{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment }}) has had no invocations
        for {{ $labels.window }} or more'
      description: Either the agent stopped, or its telemetry does not get here.
      evidence_url: http://127.0.0.1:9464/invocations?service={{ $labels.service | urlquery }}&environment={{ $labels.environment
        | urlquery }}&agent={{ $labels.agent | urlquery }}
      runbook_url: http://127.0.0.1:9464/runbook#tracegradeagentsilent
  - alert: TracegradeNoInvocations
    expr: |-
      sum(increase(tracegrade_spans_received_total[1d])) >= 200
      unless sum(agent:tracegrade_invocations:increase1d) > 0
      unless sum(agent:tracegrade_invocations:increase15m) > 0
    for: '30m'
    labels:
      severity: warning
      topic: tracegrade-health
    annotations:
      summary: tracegrade found no invocation in the {{ $value | printf "%.0f" }} spans of the last 1d
      description: Spans arrive, but none is recognised as an agent's.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradenoinvocations
  - alert: TracegradeNothingScored
    expr: |-
      label_replace(
        agent:tracegrade_invocations_unscored:increase15m >= 20
        unless on (service, environment, agent) outcome:tracegrade_evaluations:increase15m{outcome=~"pass|fail"} > 0,
        "window", "15m", "", ""
      )
      or ignoring (window)
      label_replace(
        agent:tracegrade_invocations_unscored:increase1d >= 20
        unless on (service, environment, agent) outcome:tracegrade_evaluations:increase1d{outcome=~"pass|fail"} > 0,
        "window", "1d", "", ""
      )
    for: '15m'
    labels:
      severity: warning
      topic: tracegrade-health
      window: ''
    annotations:
      summary: '{{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment }}) got no score in the last
        {{ $labels.window }}, from {{ $value | printf "%.0f" }} invocations'
      description: Invocations arrive, but they are incomplete, or the evaluators lack evidence or err.
      evidence_url: http://127.0.0.1:9464/invocations?service={{ $labels.service | urlquery }}&environment={{ $labels.environment
        | urlquery }}&agent={{ $labels.agent | urlquery }}
      runbook_url: http://127.0.0.1:9464/runbook#tracegradenothingscored
  - alert: TracegradeAgentsUnwatched
    expr: max by (service) (tracegrade_agents_unwatched) > 0
    for: '10m'
    labels:
      severity: warning
      topic: tracegrade-health
    annotations:
      summary: 'Agents of {{ $labels.service }} that are not watched for regressions: {{ $value | printf "%.0f"
        }}'
      description: There are more agent names than limits.label_sets has places for.
      evidence_url: http://127.0.0.1:9464/
      runbook_url: http://127.0.0.1:9464/runbook#tracegradeagentsunwatched
  - alert: TracegradeContentMissing
    expr: |-
      (label_replace(
        (agent:tracegrade_invocations_without_content:increase15m or 0 * agent:tracegrade_invocations:increase15m)
        / (agent:tracegrade_invocations:increase15m >= 20),
        "window", "15m", "", ""
      )
      or ignoring (window)
      label_replace(
        (agent:tracegrade_invocations_without_content:increase1d or 0 * agent:tracegrade_invocations:increase1d)
        / (agent:tracegrade_invocations:increase1d >= 20),
        "window", "1d", "", ""
      )) > 0.5
      and ignoring (window) min_over_time(agent:tracegrade_invocations_without_content:ratio1d[7d:15m]) < 0.25
    for: '10m'
    labels:
      severity: warning
      topic: tracegrade-health
      window: ''
    annotations:
      summary: '{{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment }}) sent no message content
        in {{ $value | humanizePercentage }} of its invocations in the last {{ $labels.window }}'
      description: It used to. The evaluators that read content now skip.
      evidence_url: http://127.0.0.1:9464/invocations?service={{ $labels.service | urlquery }}&environment={{ $labels.environment
        | urlquery }}&agent={{ $labels.agent | urlquery }}
      runbook_url: http://127.0.0.1:9464/runbook#tracegradecontentmissing
  - alert: TracegradeEvaluatorErrors
    expr: |-
      (label_replace(
        sum without (outcome) (outcome:tracegrade_evaluations:increase15m{outcome="error"})
        / (sum without (outcome) (outcome:tracegrade_evaluations:increase15m) >= 20),
        "window", "15m", "", ""
      )
      or ignoring (window)
      label_replace(
        sum without (outcome) (outcome:tracegrade_evaluations:increase1d{outcome="error"})
        / (sum without (outcome) (outcome:tracegrade_evaluations:increase1d) >= 20),
        "window", "1d", "", ""
      )) > 0.1
    for: '10m'
    labels:
      severity: warning
      topic: tracegrade-health
      window: ''
    annotations:
      summary: '{{ $labels.evaluator }} could not grade {{ $value | humanizePercentage }} of {{ $labels.agent }}
        in {{ $labels.service }} ({{ $labels.environment }}) in the last {{ $labels.window }}'
      description: Errors are not scores, so a regression there can go unseen.
      evidence_url: http://127.0.0.1:9464/invocations?service={{ $labels.service | urlquery }}&environment={{ $labels.environment
        | urlquery }}&agent={{ $labels.agent | urlquery }}&evaluator={{ $labels.evaluator | urlquery }}&outcome=error
      runbook_url: http://127.0.0.1:9464/runbook#tracegradeevaluatorerrors
