"""Learns the level of one measure for each kind of request."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import astuple

from tracegrade.regression.detector.moments import Batch, Moments, Stratum
from tracegrade.regression.detector.shrinkage import ALIKE, prior_weight, shrunk
from tracegrade.regression.kinds import MAX_KINDS

# A kind is new if it first comes after this much history, and after this much for each kind known.
_NEW_AFTER_WEIGHT, _NEW_AFTER_WEIGHT_PER_KIND = 50, 4
_MIN_WEIGHT_OF_A_NEW_KIND = 5
_GROWTH_TO_REFIT = 1.2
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
        levels.learn([(stratum, values, 0.0) for stratum, values in by_kind.items()], 0.0)
        levels.shifts = common * levels.raw.weight - levels.raw.total
        levels._fit()
        return levels

    def shifts_of(self, values: Sequence[tuple[Stratum, Batch]]) -> list[float | None]:
        """Return what to add to each kind's values, or None if the kind is too new to judge them by."""
        raw = self.raw
        if raw.weight < _NEW_AFTER_WEIGHT:  # Any error in so few values would stay in the common level.
            return [self.recent_shift] * len(values)
        mean, common, variance = raw.total / raw.weight, (raw.total + self.shifts) / raw.weight, self.variance
        found: list[float | None] = []
        for (topic, kind), batch in values:
            own = self.kinds[topic].get(kind, _NONE) if topic in self.kinds else _NONE
            if kind in self.new or (not own.count and self._is_established()):
                known = own.weight >= max(_MIN_WEIGHT_OF_A_NEW_KIND, batch.moments.weight)
                found.append(common - own.total / own.weight if known else None)  # Other kinds say nothing of it.
            elif raw.total in (0, raw.weight):  # All values so far are equal.
                found.append(common - mean)
            else:
                group = self.topics.get(topic, _NONE)
                level = shrunk(group.weight, group.total, mean, self.topic_prior, variance)
                found.append(common - shrunk(own.weight, own.total, level, self.kind_prior, variance))
        return found

    def learn(self, values: Iterable[tuple[Stratum, Moments, float | None]], at: float) -> None:
        """Add each kind's values, with the shift that they were given."""
        count, weight, total, squares = astuple(self.raw)
        kinds, topics = self.kinds, self.topics
        for (topic, kind), added, shift in values:
            if added.weight <= 0:
                continue
            if shift is None and weight > 0:
                self.new.setdefault(kind, (at, weight))
                self.shifts += added.weight * (total + self.shifts) / weight - added.total
            elif shift:
                self.shifts += added.weight * shift
            if topic in kinds:
                own = kinds[topic]
                own[kind] = own[kind] + added if kind in own else added
                topics[topic] = topics[topic] + added if len(own) > 1 else own[kind]
            else:
                kinds[topic], topics[topic] = {kind: added}, added
            count += added.count
            weight += added.weight
            total += added.total
            squares += added.squares
        self.raw = Moments(count, weight, total, squares)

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

    def _is_established(self) -> bool:
        known = sum(map(len, self.kinds.values()))
        return self.raw.weight >= max(_NEW_AFTER_WEIGHT, _NEW_AFTER_WEIGHT_PER_KIND * known)

    def _fit(self) -> None:
        self.fitted_at, mean = self.raw.weight, self.raw.mean
        topics, kinds = [], []
        # The overall variance counts as one more value, as a few equal ones show none.
        within, freedom = self.raw.variance, 1.0
        for topic, group in self.topics.items() if within else ():
            if group.weight > 0:
                level = group.total / group.weight
                topics.append((group.weight, level - mean))
                for own in self.kinds[topic].values():
                    if own.weight > 0:
                        kinds.append((own.weight, own.total / own.weight - level))
                        within += own.squares - own.total * own.total / own.weight
                        freedom += own.weight - own.weight / (own.count or 1)
        self.variance = max(0.0, within) / freedom
        self.topic_prior = prior_weight(topics, 1, self.variance)
        self.kind_prior = prior_weight(kinds, len(topics), self.variance)
