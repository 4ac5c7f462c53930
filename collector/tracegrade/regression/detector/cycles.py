"""Learns how one measure varies with the hour of the day and of the week."""

from __future__ import annotations

from array import array
from itertools import pairwise

import msgspec

from tracegrade.durations import HOUR
from tracegrade.regression.detector.moments import Moments
from tracegrade.regression.detector.shrinkage import prior_weight, shrunk

_HOURS = 7 * 24
# Hours are counted from a Thursday. From noon on Friday to noon on Monday, UTC, it is the weekend somewhere.
_WEEKEND = range(36, 108)
_DECAY_PER_WEEK = 0.8
_HOURS_TO_WAIT = 20
_MIN_WEIGHT = 200
_MAX_HOURS_HELD = len(_WEEKEND)


class Cycles(msgspec.Struct, omit_defaults=True):
    """The history of each hour of the week, and from it the shift that puts this hour's values on the common level.

    An hour joins the history only the next day, so that a drop in progress is not taken for a cycle.
    """

    sums: bytes = bytes(8 * 2 * _HOURS)
    """The weight of each hour of the week, and then the total of each."""
    weight: float = 0.0
    total: float = 0.0
    """With `weight`, the common level: that of the same history, after its shifts."""
    first_hour: int = 0
    with_baseline: bool = False
    """Whether the history began when the baseline did. For a week the common level is then the baseline."""
    hour: int = 0
    current: Moments = Moments()
    waiting: list[tuple[int, Moments, float | None]] = []
    """Each recent hour, with its values and its shift."""
    shift: float = 0.0
    familiar: bool = True
    """False for an hour like none so far, whose level could be anything."""
    held: dict[int, Moments] = {}
    """Unfamiliar hours of a regression, which are learned only if it turns out to be a cycle."""

    def move_to(self, at: float, variance: float, baseline: Moments) -> None:
        """If a new hour has begun, learn those that have waited long enough, and estimate this one."""
        hour = int(at // HOUR)
        if hour <= self.hour:
            return
        if not self.first_hour:
            self.first_hour, self.with_baseline = hour, not baseline.count
        if self.current.weight > 0:
            # After the first day, an unfamiliar hour must not move the common level.
            counts = self.familiar or self.hour - self.first_hour < 24
            self.waiting.append((self.hour, self.current, self.shift if counts else None))
        while self.waiting and hour - self.waiting[0][0] >= _HOURS_TO_WAIT:
            earlier, values, shift = self.waiting.pop(0)
            self._add(earlier, values)
            if shift is not None:
                self.weight += values.weight
                self.total += values.total + shift * values.weight
        if self.with_baseline and hour - self.first_hour <= _HOURS + 24 and baseline.weight > 0:
            self.total = self.weight * baseline.total / baseline.weight  # Early estimates would leave errors in it.
        sums = array("d", self.sums)
        if days := min(7, hour // 24 - self.hour // 24):
            decay = _DECAY_PER_WEEK ** (days / 7)
            sums = array("d", [each * decay for each in sums])
            self.sums, self.weight, self.total = sums.tobytes(), self.weight * decay, self.total * decay
        self.hour, self.current, self.shift = hour, Moments(), 0.0
        self.familiar = any(sums[each] > 0 for each in _ALIKE[hour % _HOURS]) or hour == self.first_hour
        if self.familiar and self.weight >= _MIN_WEIGHT:
            self.shift = self.total / self.weight - _estimate(sums[:_HOURS], sums[_HOURS:], hour % _HOURS, variance)

    def hold(self, values: Moments) -> None:
        if not self.familiar and (self.hour in self.held or len(self.held) < _MAX_HOURS_HELD):
            self.held[self.hour] = self.held.get(self.hour, Moments()) + values

    def release(self, *, learn: bool) -> None:
        """Learn or drop the hours that were held."""
        for hour, values in self.held.items() if learn else ():
            self._add(hour, values)
        self.held = {}

    def move_level(self, level: float) -> None:
        """Move the whole history to a new common level, keeping its shape."""
        if self.weight > 0:
            change, sums = level - self.total / self.weight, array("d", self.sums)
            for hour in range(_HOURS):
                sums[_HOURS + hour] += change * sums[hour]
            self.sums, self.total = sums.tobytes(), level * self.weight
        self.current, self.waiting = Moments(), []

    def _add(self, hour: int, values: Moments) -> None:
        sums = array("d", self.sums)
        sums[hour % _HOURS] += values.weight
        sums[_HOURS + hour % _HOURS] += values.total
        self.sums = sums.tobytes()


def _estimate(weights: array[float], totals: array[float], hour: int, variance: float) -> float:
    """Return an hour's expected level.

    The estimate is refined in three steps: weekday or weekend, the hour of such a day, and the hour of the week.
    """
    seen = [each for each in range(_HOURS) if weights[each] > 0]
    level = sum(totals) / sum(weights)
    parents = {0: level}
    for parent_of, group_of in pairwise(_GROUPINGS):
        groups: dict[int, tuple[float, float, float]] = {}
        for each in seen:
            weight, total, _ = groups.get(group_of[each], (0.0, 0.0, 0.0))
            groups[group_of[each]] = weight + weights[each], total + totals[each], parents[parent_of[each]]
        apart = [(weight, total / weight - parent) for weight, total, parent in groups.values()]
        weight, total, _ = groups.get(group_of[hour], (0.0, 0.0, 0.0))
        level = shrunk(weight, total, level, prior_weight(apart, len(parents), variance), variance)
        parents = {group: total / weight for group, (weight, total, _) in groups.items()}
    return level


_GROUPINGS = (
    [0] * _HOURS,
    [int(hour in _WEEKEND) for hour in range(_HOURS)],
    [24 * (hour in _WEEKEND) + hour % 24 for hour in range(_HOURS)],
    list(range(_HOURS)),
)
# The hours that make each one familiar. Weekends differ by time zone, so only the same hour of a weekend will do.
_ALIKE = [
    [hour] if hour in _WEEKEND else [each for each in range(hour % 24, _HOURS, 24) if each not in _WEEKEND]
    for hour in range(_HOURS)
]
