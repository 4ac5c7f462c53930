"""Reads the present level of a measure from its timeline, leaving out the releases and levels that came before."""

from __future__ import annotations

from tracegrade.regression.detector.moments import Moments
from tracegrade.regression.detector.phases import phases, total
from tracegrade.regression.detector.series import Series

_MIN_WEIGHT, _OPENING_WEIGHT = 8, 15
# A release no longer serves once this many of its values were due and none came.
_MISSED_IF_GONE = 6


def present_level(series: Series, since: float, release: str | None) -> Moments | None:
    """Return the latest level of one release, or of all that serve. None if there is too little to go on."""
    levels = _serving(series, since)
    level = sum(levels.values(), Moments()) if release is None else levels.get(release, Moments())
    if level.weight >= _MIN_WEIGHT:
        return level
    return series.regression.level_to_accept if series.regression else None


def lone_bad_release(series: Series, since: float) -> str | None:
    """Return the release that the regression is confined to, while others serve beside it at the baseline."""
    assert series.regression is not None
    levels, margin = _serving(series, since), 2 * series.timeline.margin
    if (blamed := series.regression.release) is not None:
        return None if levels.keys() == {blamed} else blamed
    worst = min((name for name in levels if levels[name].count), key=lambda name: levels[name].mean, default="")
    others = sum((level for name, level in levels.items() if name != worst), Moments())
    if worst and others.clearly_above(levels[worst], margin) and not series.baseline.clearly_above(others, margin):
        return worst
    return None


def _serving(series: Series, since: float) -> dict[str, Moments]:
    """Return the values of each release that serves, from its last change of level and no earlier than `since`."""
    timeline, levels = series.timeline, {}
    for deployment in timeline.deployments:
        share = total(deployment.segments).count / max(1, deployment.end - deployment.start)
        if (timeline.position - deployment.end) * share < _MISSED_IF_GONE:
            segments = [each for each in deployment.segments if each.at >= since]
            # An onset is dated at a failure, so cutting a release's first few values there would understate it.
            if total(deployment.segments).weight - total(segments).weight <= _OPENING_WEIGHT:
                segments = deployment.segments
            levels[deployment.release] = total(phases(segments, timeline.margin)[-1])
    return levels
