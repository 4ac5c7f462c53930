# An example for the rules in ../prometheus. Put your own pager and chat in `receivers`.
# docs/alerts.md has the command that starts it.
# With these, a receiver with `slack_configs` needs no title or text of its own.
templates: ["*.tmpl"]

route:
  receiver: chat
  # One bad release fails several evaluators, and makes one notification.
  group_by: [topic, service, environment, agent]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    # One fault of the monitor touches every agent, and makes one notification.
    - matchers: ['topic="tracegrade-health"']
      group_by: [topic]
      routes:
        - matchers: ['severity="critical"']
          receiver: pager
    - matchers: ['severity="critical"']
      receiver: pager

# A cause mutes its symptoms. No fault of the monitor mutes a regression or a leak.
inhibit_rules:
  - source_matchers: ['alertname="TracegradeDown"']
    target_matchers: ['topic="tracegrade-health"', 'alertname!="TracegradeDown"']
  - source_matchers: ['alertname="TracegradeStoreFailing"']
    target_matchers: ['topic="tracegrade-health"', 'severity!="critical"']
  - source_matchers: ['alertname=~"Tracegrade(NoTraces|NoInvocations|BacklogGrowing)"']
    target_matchers: ['alertname="TracegradeAgentSilent"']
  - source_matchers: ['alertname="TracegradeBacklogGrowing"']
    target_matchers: ['alertname="TracegradeSpansRefused"', 'reason="overloaded"']
  - source_matchers: ['alertname=~"Tracegrade(ContentMissing|EvaluatorErrors)"']
    target_matchers: ['alertname="TracegradeNothingScored"']
    equal: [service, environment, agent]
  - source_matchers: ['alertname="TracegradeRegression"']
    target_matchers: ['alertname="TracegradeBehaviourChanged"']
    equal: [service, environment, agent]
  - source_matchers: ['alertname="TracegradeRegression"']
    target_matchers: ['alertname="TracegradeObjectiveBurning"']
    equal: [service, environment, agent, evaluator]

receivers:
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
  - name: chat
    webhook_configs:
      - url: http://127.0.0.1:5001/chat
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack_url
    #     send_resolved: true
