# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a fall from 95% to 60% fires
    interval: 1m
    input_series:
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="pass"}'
        values: 0+95x120 11460+60x30
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="fail"}'
        values: 0+5x120 640+40x30
    alert_rule_test:
      - {eval_time: 120m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - eval_time: 140m
        alertname: TracegradePassRateFalling
        exp_alerts:
          - exp_labels: {severity: warning, service: shop, environment: prod, agent: support, evaluator: grounding}
            exp_annotations:
              summary: grounding passes 60% of support's invocations in shop (prod)
              description: >-
                The last 15 minutes are over 10 points below the day before. The failures are at
                /api/v1/invocations?service=shop&evaluator=grounding&outcome=fail

  - name: a steady 70% is quiet, through a restart
    interval: 1m
    input_series:
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="pass"}'
        values: 0+70x120 0+70x30
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="fail"}'
        values: 0+30x120 0+30x30
      - series: 'tracegrade_invocations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support"}'
        values: 0+100x120 0+100x30
    alert_rule_test:
      - {eval_time: 130m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - {eval_time: 140m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - {eval_time: 140m, alertname: TracegradeNothingScored, exp_alerts: []}

  - name: a few failures on a slow night are quiet
    interval: 1m
    input_series:
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="pass"}'
        values: 0+95x120 11400x30
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="fail"}'
        values: 0+5x120 601+1x30
    alert_rule_test:
      - {eval_time: 140m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - {eval_time: 150m, alertname: TracegradePassRateFalling, exp_alerts: []}

  - name: a fall that chance explains is quiet
    interval: 1m
    input_series:
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="pass"}'
        values: 0+70x120 8402+2x30
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="fail"}'
        values: 0+30x120 3602+2x30
    alert_rule_test:
      - {eval_time: 140m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - {eval_time: 150m, alertname: TracegradePassRateFalling, exp_alerts: []}

  - name: no traffic is quiet
    interval: 1m
    input_series:
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="pass"}'
        values: 0+95x120 11400x40
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="fail"}'
        values: 0+5x120 600x40
      - series: 'tracegrade_invocations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support"}'
        values: 0+100x120 12000x40
    alert_rule_test:
      - {eval_time: 140m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - {eval_time: 160m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - {eval_time: 160m, alertname: TracegradeNothingScored, exp_alerts: []}

  - name: evaluator errors are not a fall, but nothing scored fires
    interval: 1m
    input_series:
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="pass"}'
        values: 0+95x120 11400x40
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="fail"}'
        values: 0+5x120 600x40
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="error"}'
        values: 0x120 100+100x40
      - series: 'tracegrade_invocations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support"}'
        values: 0+100x160
    alert_rule_test:
      - {eval_time: 140m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - {eval_time: 160m, alertname: TracegradePassRateFalling, exp_alerts: []}
      - eval_time: 160m
        alertname: TracegradeNothingScored
        exp_alerts:
          - exp_labels: {severity: warning, service: shop, environment: prod, agent: support}
            exp_annotations:
              summary: No invocation of support in shop (prod) is being scored
              description: Traces arrive but get no score. tracegrade_invocations_unscored_total gives the reason.

  - name: a new series counts its first sample
    interval: 1m
    input_series:
      - series: 'up{job="tracegrade", instance="a"}'
        values: 1x40
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="fail"}'
        values: _x30 60x10
    promql_expr_test:
      - expr: sum(outcome:tracegrade_scores:increase15m)
        eval_time: 35m
        exp_samples: [{labels: "{}", value: 60}]

  - name: a new target's history is not counted
    interval: 1m
    input_series:
      - series: 'up{job="tracegrade", instance="a"}'
        values: _x30 1x10
      - series: 'tracegrade_evaluations_total{job="tracegrade", instance="a", service="shop", environment="prod", agent="support", evaluator="grounding", outcome="fail"}'
        values: _x30 60x10
    promql_expr_test:
      - expr: sum(outcome:tracegrade_scores:increase15m)
        eval_time: 35m
        exp_samples: [{labels: "{}", value: 0}]
