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
from tracegrade.store.regression_records import COUNTS, TOOL, Level, Measure
from tracegrade.store.score_queue import Behaviour

RELEASE_ATTRIBUTES = ("version", "model", "instructions")
TOOL_ATTRIBUTE = "tool"
_LEAST_LIKENESS = 0.25
_FEWEST_CONVERSATIONS = 3


class Trait(NamedTuple):
    attribute: str
    value: str


class Case(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    id: str
    at: float
    harm: float
    """The measure, on a scale where more is worse. See `harm_of`."""
    traits: frozenset[Trait]
    session: int | None = None
    release: str | None = None
    failed: bool = False
    code: str | None = None
    reason: str | None = None
    weight: float = 1.0


@dataclass(slots=True)
class Group:
    count: int = 0
    weight: float = 0.0
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, cases: Iterable[Case]) -> Group:
        group = cls()
        for case in cases:
            group.add(case)
        return group

    def add(self, case: Case) -> None:
        self.count += 1
        self.weight += case.weight
        self.total += case.weight * case.harm
        self.squares += case.weight * case.harm**2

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

    def excess_over(self, other: Group) -> float:
        """By how many standard errors it is worse."""
        if not self.count or not other.count:
            return 0.0
        return in_errors(self.mean - other.mean, (self + other).variance * (1 / self.weight + 1 / other.weight))

    def level(self, measure: Measure) -> Level | None:
        if not self.count:
            return None
        ends = interval(measure, self.mean, math.sqrt(self.variance / self.weight), self.weight)
        low, high = sorted(value_of(measure, end) for end in ends)
        return Level(value_of(measure, self.mean), low, high, self.count)


def in_errors(difference: float, variance: float) -> float:
    """The floor keeps rounding from looking like evidence where nothing varies."""
    return difference / math.sqrt(max(variance, 1e-9))


def behaviour_value(behaviour: Behaviour, name: str, measure: Measure) -> float | None:
    """What the watch of that name reads in one invocation."""
    if measure is Measure.CALL_RATE:
        return name.removeprefix(TOOL) in behaviour.tools
    return behaviour.steps if measure is Measure.STEPS else behaviour.tokens


def harm_of(measure: Measure, value: float) -> float:
    """Counts are compared by their logarithms, so that one huge invocation decides nothing."""
    return math.log1p(max(0.0, value)) if measure in COUNTS else 1 - value


def value_of(measure: Measure, harm: float) -> float:
    return math.expm1(max(0.0, harm)) if measure in COUNTS else min(1.0, max(0.0, 1 - harm))


def weighed(cases: Sequence[Case], onset: float) -> list[Case]:
    """Discount the turns of one conversation by how alike such turns are."""
    if len({case.session or case.id for case in cases}) < _FEWEST_CONVERSATIONS:
        return [replace(case, session=None) for case in cases]  # Some agents give all their traffic one session id.
    conversations = defaultdict(list)
    for case in cases:
        conversations[case.session or case.id, case.at >= onset].append(case)
    several = [Group.of(turns) for turns in conversations.values() if len(turns) > 1]
    likeness = 1.0
    if len(several) >= _FEWEST_CONVERSATIONS:
        middle = fmean(each.mean for each in several)
        overall = fmean(each.variance + (each.mean - middle) ** 2 for each in several)
        within = fmean(each.variance * each.count / (each.count - 1) for each in several)
        likeness = max(_LEAST_LIKENESS, 1 - within / overall) if overall else 1.0
    return [
        replace(case, weight=1 / (1 + (len(turns) - 1) * likeness))
        for turns in conversations.values()
        for case in turns
    ]
