"""Tests each topic of request apart, as a rare one can break without moving the level of all traffic."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

import msgspec

from tracegrade.durations import WEEK
from tracegrade.regression.detector import scale
from tracegrade.regression.detector.adjustment import Part, adjusted
from tracegrade.regression.detector.e_detector import rescaled
from tracegrade.regression.detector.kind_levels import KindLevels
from tracegrade.regression.detector.moments import Moments, Stratum
from tracegrade.store.regression_records import KindDrop, Measure

TESTED = (Measure.PASS_RATE, Measure.MEAN_SCORE)
_LAMBDAS = (0.05, 0.2, 0.6)
_TIMES_THE_TOLERANCE = 2.5
_MAX_REPORTED, _MIN_FALL, _MIN_WEIGHT_TO_HOLD = 3, 0.05, 30
_RECENT_WEIGHT, _SILENCE_TO_END = 50, WEEK


class TopicTest(msgspec.Struct, omit_defaults=True, gc=False):
    """A small mixture of e-detectors for one topic. It is kept only while its CUSUM is above zero."""

    onset: float
    seen: Moments
    """The series' history at the onset."""
    e_values: tuple[float, ...] = (0.0,) * len(_LAMBDAS)
    cusum: float = 0.0
    raw: Moments = Moments()
    """The topic's values since the onset."""


class TopicTests(msgspec.Struct, omit_defaults=True):
    """The tests of one series' topics and, during a regression, each topic's values before it and since."""

    tests: dict[int, TopicTest] = {}
    before: dict[int, Moments] = {}
    since: dict[int, Moments] = {}
    recent: dict[int, tuple[float, float]] = {}
    """A moving average of each topic during a regression, and when it last moved."""

    def update(
        self, parts: Sequence[Part], levels: KindLevels, line: tuple[float, float], budget: float, seen: Moments
    ) -> TopicTest | None:
        """Take a batch's parts, and return a test that alarms, if one does.

        `line` is the expected level and the tolerance of all traffic. Topics share `budget` by their weights.
        """
        whole, alarm = sum([values.moments.weight for _, values, _ in parts]), None
        # Perfect scores begin no test.
        due = {topic for (topic, _), values, _ in parts if values.moments.total < values.moments.weight}
        for topic, own in _by_topic(parts, due.union(self.tests)).items():
            raw, history = sum([values.moments for _, values, _ in own], Moments()), levels.topics.get(topic)
            if raw.weight <= 0 or not history or history.weight <= 0:
                continue
            shift = sum([each * values.moments.weight for _, values, each in own]) / raw.weight
            margin = _TIMES_THE_TOLERANCE * line[1] + math.sqrt(levels.variance / history.weight)
            null_mean = min(1.0, line[0] - shift) - max(margin, 1 / (history.weight + 2))
            if null_mean <= 0 or (topic not in self.tests and raw.mean >= null_mean):
                continue
            batch = adjusted(own, Measure.MEAN_SCORE, shift)
            values = rescaled(batch, null_mean, 1.0)
            increments = [sum(weight * math.log1p(each * y) for y, weight in values) for each in _LAMBDAS]
            test = self.tests.pop(topic, None) or TopicTest(batch.at, seen)
            test.cusum += increments[0]
            if test.cusum > 0:
                share = budget * raw.weight / whole / len(_LAMBDAS)
                pairs = zip(test.e_values, increments, strict=True)
                test.e_values = tuple(min(1e6, (e + share) * math.exp(min(increment, 200))) for e, increment in pairs)
                test.raw += raw
                self.tests[topic] = test
                alarm = test if sum(test.e_values) >= 1 else alarm
        return alarm

    def begin(self, levels: KindLevels, parts: Sequence[Part], at: float) -> None:
        """Start to follow a regression that these parts have raised. `levels` has not learned them."""
        self.since = {topic: test.raw for topic, test in self.tests.items()}
        self.before = dict(levels.topics)
        for (topic, _), values, _ in parts:
            if topic in self.tests:
                self.before[topic] = self.before.get(topic, Moments()) + values.moments
        self.before = {topic: own - self.since.get(topic, Moments()) for topic, own in self.before.items()}
        self.tests, self.recent = {}, {topic: (own.mean, at) for topic, own in self.since.items()}

    def follow(self, parts: Sequence[Part]) -> None:
        for (topic, _), values, _ in parts:
            if topic in self.before and (added := values.moments).weight > 0:
                since = self.since[topic] = self.since.get(topic, Moments()) + added
                mean, step = self.recent.get(topic, (0.0, 0.0))[0], added.weight / min(since.weight, _RECENT_WEIGHT)
                self.recent[topic] = mean + (added.mean - mean) * min(1.0, step), values.at

    def still_down(self, now: float) -> bool:
        """Say whether a topic that fell has yet to come halfway back. All traffic can look well while it is rare."""
        return any(
            self.recent[topic][0] < (old.mean + new.mean) / 2 and now - self.recent[topic][1] < _SILENCE_TO_END
            for topic, (old, new) in self._fallen().items()
        )

    def are_back(self) -> bool:
        """Say whether some topics alone fell, and have all clearly risen to their old levels."""
        fallen = self._fallen()
        return bool(fallen) and all(
            self.recent[topic][0] > max(old.mean - _MIN_FALL, new.mean + _chance_swing(new))
            for topic, (old, new) in fallen.items()
        )

    def report(self, measure: Measure) -> tuple[KindDrop, ...]:
        """Return the topics that fell while the rest held, those that lost most first. They have no names yet."""
        worst = sorted(self._fallen().items(), key=lambda item: (item[1][1].mean - item[1][0].mean) * item[1][1].weight)
        return tuple(
            KindDrop(topic, "", scale.level(measure, old), scale.level(measure, new))
            for topic, (old, new) in worst[:_MAX_REPORTED]
        )

    def present_levels(self, levels: KindLevels) -> dict[Stratum, Moments]:
        """Return the history of each kind, at its topic's present level if that fell. Empty unless the rest held."""
        fallen, found = self._fallen(), {}
        for topic, kinds in levels.kinds.items() if fallen else ():
            for kind, own in kinds.items():
                if topic not in fallen:
                    found[Stratum(topic, kind)] = own
                    continue
                new, recent = fallen[topic][1], self.recent[topic][0]
                mean = recent if abs(recent - new.mean) > _chance_swing(new) else new.mean
                weight = new.weight * own.weight / levels.topics[topic].weight
                squares = weight * (new.variance + mean**2)
                found[Stratum(topic, kind)] = Moments(math.ceil(weight), weight, weight * mean, squares)
        return found

    def _fallen(self) -> dict[int, tuple[Moments, Moments]]:
        rest = {topic: (self.before[topic], own) for topic, own in self.since.items() if topic in self.before}
        fell = {topic: rest.pop(topic) for topic, (old, new) in list(rest.items()) if old.clearly_above(new, _MIN_FALL)}
        held = sum(new.weight for _, new in rest.values()) >= _MIN_WEIGHT_TO_HOLD
        return fell if fell and held and _mean_loss(rest) < _mean_loss(fell) / 4 else {}


def _chance_swing(since: Moments) -> float:
    """Return three standard errors of a topic's moving average."""
    return 3 * math.sqrt(since.variance / (2 * min(since.weight, _RECENT_WEIGHT)))


def _by_topic(parts: Sequence[Part], topics: Container[int]) -> dict[int, list[Part]]:
    found = defaultdict(list)
    for part in parts:
        if (topic := part[0].topic) in topics:
            found[topic].append(part)
    return found


def _mean_loss(pairs: Mapping[int, tuple[Moments, Moments]]) -> float:
    weight = sum(new.weight for _, new in pairs.values())
    return sum((old.mean - new.mean) * new.weight for old, new in pairs.values()) / weight
