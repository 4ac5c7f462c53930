"""Alerts on the service itself: whether it runs, and keeps up."""

from __future__ import annotations

from tracegrade.metrics.alerts.model import COUNT, Alert, Rule

# Leaves out `unavailable`: a failing store has its own alert, and this one would fire again once it was back.
_REFUSED = """\
sum by (reason) (increase(tracegrade_requests_refused_total{reason!="unavailable"}[1h])) >= 3
or sum by (reason) (increase(tracegrade_items_rejected_total[1h])) >= 3
or sum by (reason) (increase(tracegrade_traces_dropped_total{reason="set_aside"}[1h])) > 0"""

# Alerts on a backlog's age, as a busy service always has some. The score queue has no age: it is stuck if it never
# shrinks, and behind if its recent minimum is above its earlier maximum.
_BACKLOG = """\
max by (stage) (tracegrade_backlog{stage="evaluate"})
  and on () max(tracegrade_backlog_lag_seconds) > 120
  and on () max(tracegrade_backlog_lag_seconds) > max(tracegrade_backlog_lag_seconds offset 5m)
or max by (stage) (tracegrade_backlog{stage="slow"}) and on () max(tracegrade_slow_lag_seconds) > 900
or max by (stage) (tracegrade_backlog{stage="detect"}) and (
  max by (stage) (min_over_time(tracegrade_backlog[10m])) > 0
    and max by (stage) (resets(tracegrade_backlog[10m])) == 0
  or max by (stage) (min_over_time(tracegrade_backlog[5m]))
    > max by (stage) (max_over_time(tracegrade_backlog[5m] offset 10m)) + 1000
)"""


def health_rules(job: str) -> list[Rule]:
    up = f"up{{{job}}}"
    return [
        Alert(
            "TracegradeDown",
            f"(count({up}) or vector(0)) unless on () {up} == 1",
            "critical",
            f"tracegrade is down: 0 of {COUNT} replicas answer",
            "No agent is being watched. Read the error on Prometheus's targets page, and the service's log.",
            wait="2m",
        ),
        Alert(
            "TracegradeStoreFailing",
            "count(tracegrade_store_up) and max(tracegrade_store_up) == 0",
            "critical",
            f"tracegrade's store is failing: 0 of {COUNT} replicas can use it",
            "Spans are refused and nothing is scored.",
            wait="2m",
        ),
        Alert(
            "TracegradeReplicaDown",
            f"count({up} == 0 or tracegrade_store_up == 0) and max(tracegrade_store_up) == 1",
            "warning",
            f"Replicas of tracegrade that are down or cut off from the store: {COUNT}",
            "The other replicas carry the load.",
            wait="10m",
        ),
        Alert(
            "TracegradeConfigRefused",
            "count(tracegrade_config_last_reload_successful == 0)",
            "warning",
            f"Replicas of tracegrade that refused a changed config: {COUNT}",
            "They go on with the old one, and would not start again with the new one.",
            wait="5m",
        ),
        Alert(
            "TracegradeBacklogGrowing",
            _BACKLOG,
            "warning",
            f"tracegrade is falling behind: {COUNT} items wait at the stage {{{{ $labels.stage }}}}",
            "Scores and regressions come late. When the backlog is full, spans are refused.",
            wait="5m",
        ),
        Alert(
            "TracegradeSpansRefused",
            _REFUSED,
            "warning",
            f"tracegrade turned away telemetry as {{{{ $labels.reason }}}}. Times in the last 1h: {COUNT}",
            "Some invocations are missing or incomplete.",
            wait="5m",
        ),
    ]
