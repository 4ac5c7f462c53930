"""Learns the level of one measure for each kind of request."""

from __future__ import annotations

from collections.abc import Container, Mapping

import msgspec

from tracegrade.regression.detector.moments import Moments, Stratum
from tracegrade.regression.detector.shrinkage import ALIKE, prior_weight, shrunk
from tracegrade.regression.kinds import MAX_KINDS

# A kind is new if it first comes after this much history, and after this much for each kind known.
_NEW_AFTER_WEIGHT, _NEW_AFTER_WEIGHT_PER_KIND = 50, 4
_MIN_WEIGHT_OF_A_NEW_KIND = 5
_GROWTH_TO_REFIT = 1.03
_RECENT_WEIGHT = 50
_NONE = Moments()


class KindLevels(msgspec.Struct, omit_defaults=True):
    """The history of each kind and topic, and from it the shift that puts a kind's values on the common level."""

    topics: dict[int, Moments] = {}
    kinds: dict[int, dict[int, Moments]] = {}
    """By topic."""
    new: dict[int, tuple[float, float]] = {}
    """For each kind that was not among the first, the time and `raw.weight` when it came."""
    raw: Moments = Moments()
    shifts: float = 0.0
    """The sum of the shifts given to `raw`. With it the common level follows a change in scores, but not in the mix."""
    before_week: tuple[dict[int, Moments], Moments, float] = msgspec.field(default_factory=lambda: ({}, _NONE, 0.0))
    """The kinds, `raw` and `shifts` when this week began."""
    recent_shift: float = 0.0
    fitted_at: float = 0.0
    """`raw.weight` when the three fields below were estimated."""
    variance: float = 0.0
    topic_prior: float = ALIKE
    kind_prior: float = ALIKE

    @classmethod
    def around(cls, common: float, by_kind: Mapping[Stratum, Moments]) -> KindLevels:
        """Start from these histories, with this as the common level."""
        levels = cls()
        for stratum, values in by_kind.items():
            levels.learn(stratum, values, 0.0, 0.0)
        levels.shifts = common * levels.raw.weight - levels.raw.total
        levels._fit()
        return levels

    def shift(self, stratum: Stratum, weight: float) -> float | None:
        """Return what to add to that weight of a kind's values, or None if the kind is too new to judge them by."""
        raw = self.raw
        if raw.weight < _NEW_AFTER_WEIGHT:  # Any error in so few values would stay in the common level.
            return self.recent_shift
        own = self._history(stratum)
        if stratum.kind in self.new or (not own.count and self._is_established()):
            if own.weight < max(_MIN_WEIGHT_OF_A_NEW_KIND, weight):
                return None
            expected = own.total / own.weight  # Other kinds say nothing of a new one.
        else:
            expected = shrunk(own.weight, own.total, self._topic_level(stratum.topic), self.kind_prior, self.variance)
        return (raw.total + self.shifts) / raw.weight - expected

    def learn(self, stratum: Stratum, values: Moments, shift: float | None, at: float) -> None:
        if values.weight <= 0:
            return
        own = self._history(stratum)
        if shift is None and self.raw.weight > 0:
            self.new.setdefault(stratum.kind, (at, self.raw.weight))
            self.shifts += values.weight * (self.raw.total + self.shifts) / self.raw.weight - values.total
        else:
            self.shifts += values.weight * (shift or 0.0)
        self.kinds.setdefault(stratum.topic, {})[stratum.kind] = own + values
        self.topics[stratum.topic] = self.topics.get(stratum.topic, _NONE) + values
        self.raw += values

    def follow(self, shift: float, weight: float) -> None:
        """Note the mean shift of the latest values, and estimate the priors again if the history has grown."""
        self.recent_shift += (shift - self.recent_shift) * weight / (weight + _RECENT_WEIGHT)
        if self.raw.weight > _GROWTH_TO_REFIT * self.fitted_at:
            self._fit()

    def keep(self, known: Container[int]) -> None:
        """Forget the kinds that are not among these, once there are too many."""
        if sum(map(len, self.kinds.values())) <= MAX_KINDS + MAX_KINDS // 8:
            return
        for topic, kinds in list(self.kinds.items()):
            for kind in [each for each in kinds if each not in known]:
                del kinds[kind]
                self.new.pop(kind, None)
            if not kinds:
                del self.kinds[topic], self.topics[topic]

    def close_week(self, *, drop_earlier: bool) -> None:
        """Begin another week. With `drop_earlier`, the history is cut to the week that has ended."""
        if drop_earlier:
            earlier, earlier_raw, earlier_shifts = self.before_week
            for topic, kinds in self.kinds.items():
                self.kinds[topic] = {kind: own - earlier.get(kind, _NONE) for kind, own in kinds.items()}
                self.topics[topic] = sum(self.kinds[topic].values(), _NONE)
            self.raw, self.shifts, self.fitted_at = self.raw - earlier_raw, self.shifts - earlier_shifts, 0.0
        every = {kind: own for kinds in self.kinds.values() for kind, own in kinds.items()}
        self.before_week = every, self.raw, self.shifts

    def _history(self, stratum: Stratum) -> Moments:
        kinds = self.kinds.get(stratum.topic)
        return kinds.get(stratum.kind, _NONE) if kinds else _NONE

    def _is_established(self) -> bool:
        known = sum(map(len, self.kinds.values()))
        return self.raw.weight >= max(_NEW_AFTER_WEIGHT, _NEW_AFTER_WEIGHT_PER_KIND * known)

    def _topic_level(self, topic: int) -> float:
        own = self.topics.get(topic, _NONE)
        return shrunk(own.weight, own.total, self.raw.total / self.raw.weight, self.topic_prior, self.variance)

    def _fit(self) -> None:
        self.fitted_at = self.raw.weight
        topics = {topic: own for topic, own in self.topics.items() if own.weight > 0}
        kinds = [(own, topics[topic]) for topic in topics for own in self.kinds[topic].values() if own.weight > 0]
        # The overall variance counts as one more value, as a few equal ones show none.
        within = self.raw.variance + sum(own.weight * own.variance for own, _ in kinds)
        self.variance = within / (1 + sum(own.weight * (1 - 1 / max(1, own.count)) for own, _ in kinds))
        apart = [(own.weight, own.mean - self.raw.mean) for own in topics.values()]
        self.topic_prior = prior_weight(apart, 1, self.variance)
        apart = [(own.weight, own.mean - topic.mean) for own, topic in kinds]
        self.kind_prior = prior_weight(apart, len(topics), self.variance)
