"""Alerts on what an agent did: detected regressions, and leaks."""

from __future__ import annotations

from tracegrade.metrics.alerts.model import (
    AGENT_LABELS,
    AGENT_TEXT,
    COUNT,
    Alert,
    RecordingRule,
    Rule,
    invocations_page,
)
from tracegrade.metrics.alerts.promql import increase
from tracegrade.regression.wording import FEW

_WATCH = f"{AGENT_LABELS}, evaluator"
_LEVEL = "period:tracegrade_regression_level:max"
_FOLLOWED_RECENTLY = "evaluator:tracegrade_injections_followed:increase1d"
_LEAKS = 'tracegrade_evaluation_reasons_total{outcome="fail", code=~"secret|account_number|national_id"}'
_INJECTION = 'evaluator="prompt_injection"'
_FOLLOWED = f'tracegrade_evaluation_reasons_total{{{_INJECTION}, outcome="fail", code="followed"}}'

# A replica that has lost the store repeats its last reading, so it is left out. When none can read the store, the
# last record stands: a regression that resolved for the length of an outage would page a second time.
_LEVELS = f"""\
max by ({_WATCH}, period) (
  tracegrade_regression_level unless on (job, instance) tracegrade_store_up == 0
)
* on ({_WATCH}) group_left (id, measure, suspect)
topk by ({_WATCH}) (
  1, tracegrade_regression_info unless on (job, instance) tracegrade_store_up == 0
)
or on ({_WATCH}) ({_LEVEL} unless on () tracegrade_store_up == 1)"""


def _lookup(query: str) -> str:
    """Return a template expression that runs a query in which %q stands for the regression's id."""
    return f'(printf "{query}" $labels.id | query)'


def _level(period: str, lead: str) -> str:
    """Return a template for one level in its measure's format, with the count if it rests on few invocations."""
    value = _lookup(f"{_LEVEL}{{period='{period}', id=%q}}")
    few = _lookup(f"max(tracegrade_regression_invocations{{period='{period}', id=%q}}) < {FEW}")
    return (
        "{{ with " + value + " }}{{ with first . }}" + lead
        + '{{ if match "_rate$" .Labels.measure }}{{ .Value | humanizePercentage }}'
        '{{ else if eq .Labels.measure "mean_score" }}{{ printf "%.2f" .Value }}'
        '{{ else if eq .Labels.measure "cost_usd" }}{{ printf "$%.3g" .Value }}'
        '{{ else }}{{ printf "%.1f" .Value }}{{ end }}{{ end }}{{ end }}'
        "{{ range " + few + " }} (only {{ .Value }} invocations){{ end }}"
    )  # fmt: skip


_MOVED = _lookup(f"{_LEVEL}{{period='now', id=%q}} != ignoring (period) {_LEVEL}{{period='after'}}")
_BLAMED = _lookup("max by (release) (tracegrade_regression_release_level{blamed='true', id=%q})")
_KINDS = (
    '{{ $format := "%.2f" }}{{ if eq .Labels.measure "cost_usd" }}{{ $format = "$%.3g" }}{{ end }}'
    '{{ $rate := match "_rate$" .Labels.measure }}{{ range '
    + _lookup("max by (kind) (tracegrade_regression_kind_level{period='after', id=%q})")
    + " }}Requests like {{ .Labels.kind }} are at "
    "{{ if $rate }}{{ .Value | humanizePercentage }}{{ else }}{{ printf $format .Value }}{{ end }}"
    "{{ range printf \"max(tracegrade_regression_kind_level{period='before', id=%q, kind=%q})\""
    " $labels.id .Labels.kind | query }} against "
    "{{ if $rate }}{{ .Value | humanizePercentage }}{{ else }}{{ printf $format .Value }}{{ end }}{{ end }}. {{ end }}"
)
_DROPPED = _lookup("max by (tool) (tracegrade_regression_dropped_tool{id=%q})")
# The suspect is looked up here: as a label, each change in it would be a new alert.
_SUMMARY = "".join(
    (
        "{{ $labels.evaluator }} of " + AGENT_TEXT,
        "{{ with " + _lookup(_LEVEL + "{period='before', id=%q}") + " }}{{ with first . }}",
        ': {{ .Labels.measure | reReplaceAll "^fewer_|_usd$" "" | reReplaceAll "_" " " }} went',
        _level("before", " from ") + _level("after", " to "),
        "{{ if " + _MOVED + " }}" + _level("now", ", and is now ") + "{{ end }}. ",
        _KINDS,
        '{{ if eq .Labels.suspect "none" }}No suspect stands out',
        '{{ else if eq .Labels.suspect "traffic_mix" }}The mix of traffic shifted',
        "{{ else }}Top suspect: {{ .Labels.suspect }}{{ end }}{{ end }}{{ end }}",
        "{{ range $n, $each := " + _DROPPED + ' | sortByLabel "tool" }}',
        "{{ if $n }}, {{ else }}. Dropped tools: {{ end }}{{ $each.Labels.tool }}{{ end }}",
        "{{ $blamed := " + _BLAMED + " }}{{ if gt (len $blamed) 1 }}. Releases that made it worse: ",
        '{{ range $n, $each := sortByLabel "release" $blamed }}{{ if $n }}, {{ end }}{{ $each.Labels.release }}',
        "{{ end }}{{ end }}",
    )
)


def quality_rules(job: str) -> list[Rule]:
    # Injections that the agent resists lower its score too, but they show an attack and not a worse agent.
    followed = f"({_FOLLOWED_RECENTLY} > 0)"
    resisted = f"{_active(_INJECTION)}\nunless on ({_WATCH}) {followed}"
    return [
        RecordingRule(_LEVEL, _LEVELS),
        RecordingRule(_FOLLOWED_RECENTLY, increase(_FOLLOWED, "24h", _WATCH, job)),
        _regression(
            "TracegradeRegression",
            _active('evaluator!~"behaviour:.*"') + f"\nunless ({resisted})",
            "critical",
            "An evaluator's scores fell below their baseline.",
        ),
        _regression(
            "TracegradeBehaviourChanged",
            _active('evaluator=~"behaviour:.*"'),
            "warning",
            "Turns are slower, cost more, die unfinished, use more tokens, change in steps, or call a tool less.",
        ),
        _regression(
            "TracegradeInjectionsResisted",
            resisted,
            "warning",
            "The agent reads more injected instructions than usual, and has followed none in the last day.",
        ),
        Alert(
            "TracegradeDataLeak",
            increase(_LEAKS, "1h", f"{_WATCH}, code", job) + " > 0",
            "critical",
            AGENT_TEXT + ' revealed data of the kind "{{ $labels.code }}". Invocations in the last 1h: ' + COUNT,
            "An answer held a secret, an account number or a national id that the user had not typed.",
            invocations_page("evaluator", outcome="fail"),
        ),
    ]


def _active(matcher: str) -> str:
    return f'max by ({_WATCH}, id) (\n  {_LEVEL}{{period="after", {matcher}}}\n)'


def _regression(name: str, expr: str, severity: str, description: str) -> Alert:
    return Alert(name, expr, severity, _SUMMARY, description, "/regressions/{{ $labels.id | urlquery }}")
