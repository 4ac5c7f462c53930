"""Gauges for regressions and baselines. They mirror the shared store, so every replica reports the same."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from tracegrade.metrics.labels import label_value
from tracegrade.regression.explain.kinds import explanation_with_kinds
from tracegrade.store.regression_records import AgentKey, AgentStatus, Finding, Regression
from tracegrade.store.regressions import unwatched

_GAUGES = {
    "regression": ("1 while a regression is active", ()),
    "regression_info": ("An active regression and its top suspect", ("id", "measure", "suspect")),
    "regression_level": ("The measure before an active regression, after it began, and now", ("period",)),
    "regression_invocations": ("How many invocations each level of an active regression rests on", ("id", "period")),
    "regression_release_level": ("The measure in each release of an active regression", ("id", "release", "blamed")),
    "regression_kind_level": ("The measure in each kind of request that fell", ("id", "kind", "period")),
    "regression_dropped_tool": ("A tool that the agent no longer calls, in an active regression", ("id", "tool")),
    "regression_started_timestamp_seconds": ("When an active regression began", ()),
    "baseline": ("The level that has been learnt as normal", ("measure",)),
    "baseline_warmup_ratio": ("How much of the history that detection needs has been seen", ()),
}


class RegressionGauges(Collector):
    """Exports the regressions and baselines that were last read from the store."""

    def __init__(self) -> None:
        self._values: dict[str, dict[tuple[str, ...], float]] = {}
        self._unwatched: Counter[str] = Counter()

    def show(self, statuses: Sequence[AgentStatus], active: Iterable[Regression]) -> None:
        values: dict[str, dict[tuple[str, ...], float]] = {name: {} for name in _GAUGES}
        for status in statuses:
            for watch in status.watches:
                labels = _labels(status.agent_key, watch.name)
                values["regression"][labels] = 0
                values["baseline_warmup_ratio"][labels] = watch.warmup
                for measure, level in watch.baselines.items():
                    values["baseline"][*labels, measure] = level
        for regression in active:
            labels, drop = _labels(regression.agent_key, regression.evaluator), regression.drop
            values["regression"][labels] = 1
            values["regression_info"][*labels, regression.id, drop.measure, _top_suspect(regression)] = 1
            for period, measured in (("before", drop.before), ("after", drop.after), ("now", drop.now or drop.after)):
                values["regression_level"][*labels, period] = measured.value
                values["regression_invocations"][*labels, regression.id, period] = measured.count
            for kind in drop.kinds:
                for period, measured in (("before", kind.before), ("after", kind.after)):
                    key = (*labels, regression.id, label_value(kind.name), period)
                    values["regression_kind_level"][key] = measured.value
            guilty = {each.release for each in regression.explanation.suspects if each.release}
            for each in drop.timeline:
                release = regression.id, label_value(each.release), str(each.release in guilty).lower()
                values["regression_release_level"][*labels, *release] = each.level.value
            for tool in drop.dropped_tools:
                values["regression_dropped_tool"][*labels, regression.id, label_value(tool)] = 1
            values["regression_started_timestamp_seconds"][labels] = drop.began_at
        self._values = values
        self._unwatched = Counter(label_value(each.service) for each in unwatched(statuses, time.time()))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        values = self._values
        for name, (description, further) in _GAUGES.items():
            labels = ("service", "environment", "agent", "evaluator", *further)
            family = GaugeMetricFamily(f"tracegrade_{name}", description, labels=labels)
            for label_values, value in values.get(name, {}).items():
                family.add_metric(label_values, value)
            yield family
        family = GaugeMetricFamily(
            "tracegrade_agents_unwatched", "Agents with traffic but no place", labels=["service"]
        )
        for service, count in self._unwatched.items():
            family.add_metric([service], count)
        yield family


def _labels(agent_key: AgentKey, name: str) -> tuple[str, ...]:
    return tuple(map(label_value, (agent_key.service, agent_key.environment, agent_key.agent, name)))


def _top_suspect(regression: Regression) -> str:
    explanation = explanation_with_kinds(regression)
    if explanation.finding is Finding.SUSPECT and explanation.suspects:
        return label_value(f"{explanation.suspects[0].attribute}={explanation.suspects[0].value}")
    return "traffic_mix" if explanation.finding is Finding.TRAFFIC_MIX else "none"
