"""What a rollup holds: sums over some invocations, which can be added to those over others. None is a user's words."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from tracegrade.durations import HOUR
from tracegrade.store.behaviours import BEHAVIOURS
from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.regression_records import LATENCY, STEPS, UNFINISHED
from tracegrade.store.schema import key_of
from tracegrade.store.score_queue import Observation

K = TypeVar("K")
GROUPS = 32
NO_FAILURE = ""
"""The name of `Sums.outcomes` in `Groups`."""
_READERS = {row.watch: row.read for row in BEHAVIOURS.values()}
# A latency bucket ends 5% above its start, and the first holds all that took under a millisecond.
_BUCKET_RATIO, _SHORTEST_SECONDS = math.log(1.05), 0.001

Groups = Mapping[str, tuple[Sequence[int], Sequence[float]]]
"""By measure, its count and its passes (or, for behaviour, its total) in each of `GROUPS` random groups.

A conversation stays in one group, so the spread between groups gives an interval that allows for conversations.
"""


class Sum(msgspec.Struct, array_like=True, gc=False):
    """How many values there were, how many of them passed, and their total."""

    count: int = 0
    passed: int = 0
    total: float = 0.0

    def add(self, count: int, passed: int, total: float) -> None:
        self.count += count
        self.passed += passed
        self.total += total

    @property
    def failed(self) -> int:
        return max(0, self.count - self.passed)

    @property
    def pass_rate(self) -> float | None:
        return min(1.0, max(0.0, self.passed / self.count)) if self.count > 0 else None

    @property
    def mean(self) -> float | None:
        return max(0.0, self.total / self.count) if self.count > 0 else None


class Sums(msgspec.Struct, omit_defaults=True):
    """The figures of some invocations. Rollups from before version 0.2.0 have only `measures`."""

    measures: dict[str, Sum] = {}
    """By evaluator, outside score or kind of behaviour."""
    outcomes: Sum = msgspec.field(default_factory=Sum)
    """Its count is the turns that have a score, its passes those with no failure, and its total all turns."""
    kinds: dict[int, Sum] = {}
    """As `outcomes`, by the topic of the request."""
    tools: dict[str, int] = {}
    """The turns that called each."""
    failures: dict[FailureKind, int] = {}
    """The turns that have each."""
    latencies: dict[int, int] = {}
    """The turns in each bucket."""
    first_at: float = math.inf
    last_at: float = -math.inf
    versions: set[tuple[str, str]] = set()
    """Each evaluator with each version of it that gave scores."""

    @property
    def turns(self) -> int:
        """The finished turns."""
        return self.measure(STEPS).count

    @property
    def unfinished(self) -> int:
        return max(0, round(self.measure(UNFINISHED).total))

    def measure(self, name: str) -> Sum:
        return self.measures.get(name) or Sum()

    def latency(self, quantile: float) -> float | None:
        """Return the seconds within which that share of the turns ended, to within 2.5%."""
        left = quantile * sum(self.latencies.values())
        for bucket, count in sorted(self.latencies.items()):
            if (left := left - count) <= 0:
                return _SHORTEST_SECONDS * math.exp((bucket - 0.5) * _BUCKET_RATIO) if bucket else 0.0
        return None

    def add(self, other: Sums) -> None:
        self.outcomes.add(other.outcomes.count, other.outcomes.passed, other.outcomes.total)
        _add_sums(self.measures, other.measures)
        _add_sums(self.kinds, other.kinds)
        _add_counts(self.tools, other.tools)
        _add_counts(self.failures, other.failures)
        _add_counts(self.latencies, other.latencies)
        self.versions |= other.versions
        self.first_at, self.last_at = min(self.first_at, other.first_at), max(self.last_at, other.last_at)


def total_of(parts: Iterable[Sums]) -> Sums:
    total = Sums()
    for part in parts:
        total.add(part)
    return total


def total_of_groups(parts: Iterable[Groups]) -> Groups:
    by_name = defaultdict(list)
    for part in parts:
        for name, pair in part.items():
            by_name[name].append(pair)
    done: list[tuple[Sequence[Sequence[float]], list[Any]]] = []

    def added(rows: Sequence[Sequence[float]]) -> list[Any]:
        """Most measures count the same turns and seldom fail, and comparing lists is far quicker than adding them."""
        for known, total in done:
            if known == rows:
                return total.copy()
        done.append((rows, list(map(sum, zip(*rows, strict=True)))))
        return done[-1][1]

    return {
        name: (added([counts for counts, _ in pairs]), added([values for _, values in pairs]))
        for name, pairs in by_name.items()
    }


def sums_of(observations: Sequence[Observation]) -> tuple[Sums, Groups]:
    sums = Sums(versions={(one.evaluator, one.version) for each in observations for one in each.scores if one.version})
    groups: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([0] * GROUPS, [0] * GROUPS))
    totals: dict[str, float] = defaultdict(float)
    for each in observations:
        group = _group_of(each)
        for sign, scores in ((1, each.scores), (-1, each.withdrawn)):
            for scored in scores:
                counts, values = groups[scored.evaluator]
                counts[group] += sign
                values[group] += sign * scored.passed
                totals[scored.evaluator] += sign * scored.score
        for name, read in _READERS.items():
            if (value := read(each)) is not None:
                counts, values = groups[name]
                counts[group] += 1
                values[group] += value
        if each.behaviour and each.behaviour.was_unfinished:  # It is in the count already, as unfinished.
            groups[UNFINISHED][1][group] -= each.behaviour.was_unfinished
        if each.change:
            counts, values = groups[NO_FAILURE]
            counts[group] += each.change.graded
            values[group] += each.change.clean
        _add_turn(sums, each)
    for name, (counts, values) in groups.items():
        count, value = sum(counts), sum(values)
        if name != NO_FAILURE:
            sums.measures[name] = Sum(count, int(value), totals[name]) if name in totals else Sum(count, count, value)
    for kind in sums.kinds.values():
        sums.outcomes.add(kind.count, kind.passed, kind.total)
    return sums, dict(groups)


def _add_turn(sums: Sums, observation: Observation) -> None:
    behaviour, change = observation.behaviour, observation.change
    if not (behaviour or change):
        return
    topic = observation.topic or 0
    kind = sums.kinds.get(topic) or sums.kinds.setdefault(topic, Sum())
    if change:
        kind.add(change.graded, change.clean, 0)
        for sign, failures in ((1, change.added), (-1, change.removed)):
            for failure in failures:
                sums.failures[failure] = sums.failures.get(failure, 0) + sign
    if behaviour:
        kind.total += 1
        sums.first_at, sums.last_at = min(sums.first_at, observation.at), max(sums.last_at, observation.at)
        for tool in behaviour.tools:
            sums.tools[tool] = sums.tools.get(tool, 0) + 1
        if (seconds := _READERS[LATENCY](observation)) is not None:
            bucket = math.ceil(math.log(max(1.0, seconds / _SHORTEST_SECONDS)) / _BUCKET_RATIO)
            sums.latencies[bucket] = sums.latencies.get(bucket, 0) + 1


def _group_of(observation: Observation) -> int:
    """The hour is part of a conversation, as some agents give all their traffic one session id."""
    conversation = observation.session or (observation.id or "")[:32]
    return key_of(f"{conversation} {observation.at // HOUR}".encode()) % GROUPS


def _add_sums(own: dict[K, Sum], other: Mapping[K, Sum]) -> None:
    for key, each in other.items():
        if known := own.get(key):
            known.count += each.count
            known.passed += each.passed
            known.total += each.total
        else:
            own[key] = Sum(each.count, each.passed, each.total)


def _add_counts(own: dict[K, int], other: Mapping[K, int]) -> None:
    for key, count in other.items():
        own[key] = own.get(key, 0) + count
