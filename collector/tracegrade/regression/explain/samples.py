"""Invocations reduced to what an explanation needs, and sums over groups of them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tracegrade.regression.detector.scale import interval
from tracegrade.store.behaviours import BEHAVIOURS, COUNTS, rises
from tracegrade.store.regression_records import TOOL, Level, Measure
from tracegrade.store.score_queue import Observation

RELEASE_ATTRIBUTES = ("version", "model", "instructions")
TOOL_ATTRIBUTE = "tool"
_MIN_CORRELATION = 0.25
_MIN_CONVERSATIONS = 3


class Attribute(NamedTuple):
    """Something an invocation has that a regression may go with: a version, a tool called, a tenant."""

    name: str
    value: str


class Sample(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """One stored invocation, with its loss in the regressed measure and its attributes."""

    id: str
    at: float
    loss: float
    """The measure, on a scale where more is worse. See `loss_of`."""
    attributes: frozenset[Attribute]
    session: int | None = None
    release: str | None = None
    failed: bool = False
    code: str | None = None
    reason: str | None = None
    weight: float = 1.0


@dataclass(slots=True)
class Group:
    """The weighted sums of the losses of some samples."""

    count: int = 0
    weight: float = 0.0
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, samples: Iterable[Sample]) -> Group:
        group = cls()
        for sample in samples:
            group.add(sample)
        return group

    def add(self, sample: Sample) -> None:
        self.count += 1
        self.weight += sample.weight
        self.total += sample.weight * sample.loss
        self.squares += sample.weight * sample.loss**2

    def __add__(self, other: Group) -> Group:
        return Group(
            self.count + other.count, self.weight + other.weight, self.total + other.total, self.squares + other.squares
        )

    def __sub__(self, other: Group) -> Group:
        if self.count == other.count:
            return Group()
        return self + Group(-other.count, -other.weight, -other.total, -other.squares)

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.count else 0.0

    @property
    def variance(self) -> float:
        return max(0.0, self.squares / self.weight - self.mean**2) if self.count else 0.0

    def share_of(self, whole: Group) -> float:
        return min(1.0, self.weight / whole.weight) if whole.count else 0.0

    def z_above(self, other: Group) -> float:
        """Return the two-sample z statistic for this group having the higher mean loss."""
        if not self.count or not other.count:
            return 0.0
        return z_score(self.mean - other.mean, (self + other).variance * (1 / self.weight + 1 / other.weight))

    def level(self, measure: Measure) -> Level | None:
        if not self.count:
            return None
        ends = interval(measure, self.mean, math.sqrt(self.variance / self.weight), self.weight)
        low, high = sorted(value_of(measure, end) for end in ends)
        return Level(value_of(measure, self.mean), low, high, self.count)


def z_score(difference: float, variance: float) -> float:
    """Return a difference in standard errors. The variance has a floor, so that rounding is never evidence."""
    return difference / math.sqrt(max(variance, 1e-9))


def behaviour_value(observation: Observation, name: str, measure: Measure) -> float | None:
    """Return one invocation's value for the behaviour watch of that name."""
    if measure in BEHAVIOURS:
        return BEHAVIOURS[measure].read(observation)
    return name.removeprefix(TOOL) in observation.behaviour.tools if observation.behaviour else None


def loss_of(measure: Measure, value: float) -> float:
    """Return the value as a loss, where more is worse. Counts become logarithms, so no outlier dominates."""
    value = math.log1p(max(0.0, value) / COUNTS[measure]) if measure in COUNTS else value
    return value if rises(measure) else 1 - value


def value_of(measure: Measure, loss: float) -> float:
    """Invert `loss_of`."""
    value = max(0.0, loss if rises(measure) else 1 - loss)
    return math.expm1(value) * COUNTS[measure] if measure in COUNTS else min(1.0, value)


def weighted(samples: Sequence[Sample], onset: float) -> list[Sample]:
    """Weight each turn by the design effect of its conversation, from the intraclass correlation of the losses."""
    if len({sample.session or sample.id for sample in samples}) < _MIN_CONVERSATIONS:
        return [
            replace(sample, session=None) for sample in samples
        ]  # Some agents give all their traffic one session id.
    conversations = defaultdict(list)
    for sample in samples:
        conversations[sample.session or sample.id, sample.at >= onset].append(sample)
    several = [Group.of(turns) for turns in conversations.values() if len(turns) > 1]
    correlation = 1.0
    if len(several) >= _MIN_CONVERSATIONS:
        middle = fmean(each.mean for each in several)
        overall = fmean(each.variance + (each.mean - middle) ** 2 for each in several)
        within = fmean(each.variance * each.count / (each.count - 1) for each in several)
        correlation = max(_MIN_CORRELATION, 1 - within / overall) if overall else 1.0
    return [
        replace(sample, weight=1 / (1 + (len(turns) - 1) * correlation))
        for turns in conversations.values()
        for sample in turns
    ]
