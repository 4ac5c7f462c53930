"""Alerts on blind spots: the service runs, but traces, content or scores are missing, which looks like health."""

from __future__ import annotations

from collections.abc import Callable

from tracegrade.metrics.alerts.model import (
    AGENT_LABELS,
    AGENT_TEXT,
    COUNT,
    PERCENTAGE,
    Alert,
    RecordingRule,
    Rule,
    invocations_page,
)
from tracegrade.metrics.alerts.promql import WINDOW, WITHOUT_WINDOW, first_of, quarter_hour_and_day

_INVOCATIONS = "agent:tracegrade_invocations"
_UNSCORED = "agent:tracegrade_invocations_unscored"
_WITHOUT_CONTENT = "agent:tracegrade_invocations_without_content"
_EVALUATIONS = "outcome:tracegrade_evaluations"
_SPANS = "tracegrade_spans_received_total"

_MIN_COUNT = 20
# Counts in 15 minutes that are too high for a silence after them to be chance.
_BUSY_INVOCATIONS, _BUSY_SPANS = 300, 3000


def coverage_records(job: str) -> list[Rule]:
    unscored = 'tracegrade_invocations_unscored_total{reason!="sampled_out"}'
    return [
        *quarter_hour_and_day(_INVOCATIONS, "tracegrade_invocations_total", AGENT_LABELS, job),
        *quarter_hour_and_day(_UNSCORED, unscored, AGENT_LABELS, job),
        *quarter_hour_and_day(_WITHOUT_CONTENT, "tracegrade_invocations_without_content_total", AGENT_LABELS, job),
        *quarter_hour_and_day(_EVALUATIONS, "tracegrade_evaluations_total", f"{AGENT_LABELS}, evaluator, outcome", job),
        RecordingRule(f"{_WITHOUT_CONTENT}:ratio1d", _share_without_content("1d")),
    ]


def coverage_alerts(job: str) -> list[Rule]:
    return [
        Alert(
            "TracegradeNoTraces",
            _no_traces(job),
            "warning",
            f"tracegrade has received no spans for {WINDOW} or more",
            "Either every agent is idle, or their telemetry does not get here.",
            wait="5m",
            labels=WITHOUT_WINDOW,
        ),
        Alert(
            "TracegradeAgentSilent",
            _agent_silent(),
            "warning",
            f"{AGENT_TEXT} has had no invocations for {WINDOW} or more",
            "Either the agent stopped, or its telemetry does not get here.",
            invocations_page(),
            wait="10m",
            labels=WITHOUT_WINDOW,
        ),
        Alert(
            "TracegradeNoInvocations",
            f"sum(increase({_SPANS}[1d])) >= 200\n"
            f"unless sum({_INVOCATIONS}:increase1d) > 0\n"
            f"unless sum({_INVOCATIONS}:increase15m) > 0",
            "warning",
            f"tracegrade found no invocation in the {COUNT} spans of the last 1d",
            "Spans arrive, but none is recognised as an agent's.",
            wait="30m",
        ),
        Alert(
            "TracegradeNothingScored",
            first_of({window: _nothing_scored(window) for window in ("15m", "1d")}),
            "warning",
            f"{AGENT_TEXT} got no score in the last {WINDOW}, from {COUNT} invocations",
            "Invocations arrive, but they are incomplete, or the evaluators lack evidence or err.",
            invocations_page(),
            wait="15m",
            labels=WITHOUT_WINDOW,
        ),
        Alert(
            "TracegradeAgentsUnwatched",
            "max by (service) (tracegrade_agents_unwatched) > 0",
            "warning",
            f"Agents of {{{{ $labels.service }}}} that are not watched for regressions: {COUNT}",
            "There are more agent names than limits.label_sets has places for.",
            wait="10m",
        ),
        Alert(
            "TracegradeContentMissing",
            f"{_latest(_share_without_content)} > 0.5\n"
            f"and ignoring (window) min_over_time({_WITHOUT_CONTENT}:ratio1d[7d:15m]) < 0.25",
            "warning",
            f"{AGENT_TEXT} sent no message content in {PERCENTAGE} of its invocations in the last {WINDOW}",
            "It used to. The evaluators that read content now skip.",
            invocations_page(),
            wait="10m",
            labels=WITHOUT_WINDOW,
        ),
        Alert(
            "TracegradeEvaluatorErrors",
            f"{_latest(_share_of_errors)} > 0.1",
            "warning",
            f"{{{{ $labels.evaluator }}}} could not grade {PERCENTAGE} of {AGENT_TEXT} in the last {WINDOW}",
            "Errors are not scores, so a regression there can go unseen.",
            invocations_page("evaluator", outcome="error"),
            wait="10m",
            labels=WITHOUT_WINDOW,
        ),
    ]


def _latest(share: Callable[[str], str]) -> str:
    """A share over the last quarter of an hour, or over the day where that holds too little."""
    return f"({first_of({window: share(window) for window in ('15m', '1d')})})"


def _share_without_content(window: str) -> str:
    invocations = f"{_INVOCATIONS}:increase{window}"
    return f"({_WITHOUT_CONTENT}:increase{window} or 0 * {invocations})\n/ ({invocations} >= {_MIN_COUNT})"


def _share_of_errors(window: str) -> str:
    results = f"{_EVALUATIONS}:increase{window}"
    return (
        f'sum without (outcome) ({results}{{outcome="error"}})\n/ (sum without (outcome) ({results}) >= {_MIN_COUNT})'
    )


def _nothing_scored(window: str) -> str:
    return (
        f"{_UNSCORED}:increase{window} >= {_MIN_COUNT}\n"
        f'unless on ({AGENT_LABELS}) {_EVALUATIONS}:increase{window}{{outcome=~"pass|fail"}} > 0'
    )


def _no_traces(job: str) -> str:
    # The ALERTS term keeps it firing through the silence, after the busy time has left the window.
    sudden = (
        f"sum(increase({_SPANS}[15m])) == 0 and on () (\n"
        f"  sum(increase({_SPANS}[15m] offset 15m)) >= {_BUSY_SPANS}\n"
        '  or ALERTS{alertname="TracegradeNoTraces"}\n'
        ")"
    )
    return first_of({"1d": f"sum(increase({_SPANS}[1d])) == 0 and on () up{{{job}}} offset 1d", "15m": sudden})


def _agent_silent() -> str:
    """Both cases end within two days, since the agent may have been retired. A restart drops its series."""
    quarter_hour, day = f"{_INVOCATIONS}:increase15m", f"{_INVOCATIONS}:increase1d"
    # Backfill is no sign of a busy agent. Its counter has no agent's labels, so all of it is taken off.
    backfill = "scalar(sum(increase(tracegrade_invocations_backfilled_total[17m] offset 15m)) or vector(0))"
    sudden = (
        f"{day} > 0 and on ({AGENT_LABELS}) (\n"
        f"  {quarter_hour} offset 15m\n"
        f"  - {backfill} >= {_BUSY_INVOCATIONS}\n"
        '  or ALERTS{alertname="TracegradeAgentSilent"}\n'
        ")"
    )
    silent = first_of({"1d": f"{day} offset 1d >= {_MIN_COUNT} unless {day} > 0", "15m": sudden})
    # Require a working service, as every agent looks silent while it is down.
    return f"({silent})\nunless on ({AGENT_LABELS}) {quarter_hour} > 0\nand on () max(tracegrade_store_up) == 1"
