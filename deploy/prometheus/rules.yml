groups:
  - name: tracegrade-quality
    rules:
      # Skipped and errored results are not scores.
      # increase() misses whatever a series held when it was first scraped, so a new series counts in full. It is
      # new only if its target was up before: otherwise its value may be weeks of history.
      - record: outcome:tracegrade_scores:increase15m
        expr: |
          sum by (service, environment, agent, evaluator, outcome) (
            (
              (tracegrade_evaluations_total{outcome=~"pass|fail"} unless tracegrade_evaluations_total offset 15m)
              and on (job, instance) (up offset 15m == 1)
            )
            or increase(tracegrade_evaluations_total{outcome=~"pass|fail"}[15m])
          )
      - record: outcome:tracegrade_scores:increase1d_before
        expr: |
          sum by (service, environment, agent, evaluator, outcome) (
            increase(tracegrade_evaluations_total{outcome=~"pass|fail"}[1d] offset 15m)
          )

      # With too few scores a rate is absent, rather than noisy or NaN.
      - record: evaluator:tracegrade_pass:ratio15m
        expr: |
          sum without (outcome) (outcome:tracegrade_scores:increase15m{outcome="pass"})
          / (sum without (outcome) (outcome:tracegrade_scores:increase15m) >= 50)
      - record: evaluator:tracegrade_pass:ratio1d_before
        expr: |
          sum without (outcome) (outcome:tracegrade_scores:increase1d_before{outcome="pass"})
          / (sum without (outcome) (outcome:tracegrade_scores:increase1d_before) >= 200)

      # The fall must be over 10 points, and over four standard errors so that chance does not page at low volume.
      - alert: TracegradePassRateFalling
        expr: |
          evaluator:tracegrade_pass:ratio15m
          < evaluator:tracegrade_pass:ratio1d_before - clamp_min(
            4 * sqrt(
              evaluator:tracegrade_pass:ratio1d_before * (1 - evaluator:tracegrade_pass:ratio1d_before)
              / sum without (outcome) (outcome:tracegrade_scores:increase15m)
            ),
            0.1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.evaluator }} passes {{ $value | humanizePercentage }} of {{ $labels.agent }}'s invocations
            in {{ $labels.service }} ({{ $labels.environment }})
          description: >-
            The last 15 minutes are over 10 points below the day before. The failures are at
            /api/v1/invocations?service={{ $labels.service | urlquery }}&evaluator={{ $labels.evaluator | urlquery }}&outcome=fail

      # No scores means no pass rate, which the alert above takes for health.
      - alert: TracegradeNothingScored
        expr: |
          sum by (service, environment, agent) (increase(tracegrade_invocations_total[15m])) >= 50
          unless sum by (service, environment, agent) (outcome:tracegrade_scores:increase15m) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No invocation of {{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment }}) is being scored
          description: Traces arrive but get no score. tracegrade_invocations_unscored_total gives the reason.
