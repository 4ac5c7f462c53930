"""Warns of a new kind of request that does badly. It is no regression, as the agent never did better at it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import msgspec

from tracegrade.durations import WEEK
from tracegrade.regression.detector import scale
from tracegrade.regression.detector.kind_levels import KindLevels
from tracegrade.regression.detector.moments import Moments
from tracegrade.store.regression_records import Drop, Ending, KindDrop, Measure, WatchStatus

_SECONDS_AS_NEW = WEEK
_MIN_GAP, _MIN_FAILURES = 0.15, 8
_MAX_REPORTED = 3
# A kind is new, rather than rare, if at its present share this many would have come earlier.
_DUE_IF_NOT_NEW = 12


class _Warning(msgspec.Struct, omit_defaults=True):
    """One evaluator's warning, or how its last one ended."""

    drop: Drop | None = None
    ending: Ending | None = None
    accepted_at: float = 0.0
    """Kinds that had come by then raise no warning."""


class NewKinds(msgspec.Struct, omit_defaults=True):
    """An agent's warnings of new kinds, by the name of their watch. A kind is new for a week."""

    warnings: dict[str, _Warning] = {}

    def update(self, levels: Mapping[str, KindLevels], now: float) -> None:
        """Open, update and end the warnings, given the pass rates of each watch's evaluator."""
        self.warnings = {name: warning for name, warning in self.warnings.items() if name in levels}
        for name, own in levels.items():
            warning = self.warnings.get(name) or _Warning()
            drop = _drop(own, max(warning.accepted_at, now - _SECONDS_AS_NEW), warning.drop, now) if own.new else None
            if warning.drop and not drop:
                aged = now - warning.drop.began_at >= _SECONDS_AS_NEW or not own.new
                warning.ending = Ending.SUPERSEDED if aged else Ending.RECOVERED
            warning.drop = drop
            if drop:
                self.warnings[name] = warning

    def accept(self, name: str, now: float) -> None:
        if name in self.warnings:
            self.warnings[name] = _Warning(None, Ending.ACCEPTED, now)

    def watches(self) -> Iterator[WatchStatus]:
        for name, warning in self.warnings.items():
            yield WatchStatus(name=name, warmup=1.0, drop=warning.drop, ending=warning.ending)


def _drop(levels: KindLevels, since: float, active: Drop | None, now: float) -> Drop | None:
    """Compare the kinds that came after `since`, topic by topic, with all the others."""
    new: dict[int, Moments] = {}
    came: dict[int, float] = {}
    for topic, kinds in levels.kinds.items():
        if recent := [kind for kind in kinds if kind in levels.new and levels.new[kind][0] > since]:
            own = sum((kinds[kind] for kind in recent), Moments())
            came[topic], earlier = min(levels.new[kind] for kind in recent)
            if active or own.weight * earlier >= _DUE_IF_NOT_NEW * (levels.raw.weight - earlier):
                new[topic] = own
    usual = levels.raw - sum(new.values(), Moments())
    # An active warning holds to half the gap, so that it does not flap.
    bad = {
        topic: own
        for topic, own in new.items()
        if own.weight - own.total >= _MIN_FAILURES
        and (usual.mean - own.mean > _MIN_GAP / 2 if active else usual.clearly_above(own, _MIN_GAP))
    }
    if not bad:
        return None
    began_at = min(came[topic] for topic in bad)
    before, after = (scale.level(Measure.PASS_RATE, each) for each in (usual, sum(bad.values(), Moments())))
    worst = sorted(bad, key=lambda topic: bad[topic].total - bad[topic].weight)[:_MAX_REPORTED]
    return Drop(
        measure=Measure.PASS_RATE,
        began_at=began_at,
        detected_at=active.detected_at if active else now,
        before=before,
        after=after,
        count=after.count,
        kinds=tuple(KindDrop(topic, "", before, scale.level(Measure.PASS_RATE, bad[topic])) for topic in worst),
    )
