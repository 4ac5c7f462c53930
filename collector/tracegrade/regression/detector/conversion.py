"""Converts levels from one evaluator version to the next, from invocations that both have scored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from tracegrade.regression.detector.active_regression import ActiveRegression
from tracegrade.regression.detector.moments import Moments, Stratum
from tracegrade.regression.detector.present import present_level
from tracegrade.regression.detector.series import Series
from tracegrade.regression.detector.version_series import VersionSeries, add_mean_score
from tracegrade.store.regression_records import Measure
from tracegrade.store.score_queue import Scored

_MIN_SCORES = 5
_ENOUGH_TO_TEST, _ENOUGH_TO_AGREE = 20, 100
# Versions agree if they differ by no more than this, on average. It is small beside any `min_drop` in use.
_AGREEMENT = 0.002


class Pair(NamedTuple):
    """One stored invocation's scores under the old and the new version. None stands for no score."""

    release: str | None
    old: Scored | None
    new: Scored | None
    stratum: Stratum = Stratum()


class Rescored(NamedTuple):
    """Samples of an agent's traffic: from before the onset of its regression, if it has one, and from since."""

    healthy: Sequence[Pair] = ()
    affected: Sequence[Pair] = ()

    @property
    def never_fails(self) -> bool:
        """Whether there was healthy traffic to rescore, and the new version failed none of it."""
        return bool(self.healthy) and all(pair.new.passed for pair in self.healthy if pair.new)


def convert_version(version: VersionSeries, rescored: Rescored, since: float, min_drop: float) -> bool | None:
    """Put the series in the new version's terms, and end a regression that it does not see.

    Return whether the versions agree, or None if the samples do not show the new version's baseline.
    """
    graded = any(pair.new and pair.new.score != pair.new.passed for pair in (*rescored.healthy, *rescored.affected))
    for every in (version.series, *version.own.values()):
        if graded and len(every) == 1:
            add_mean_score(every)
    shared = [pair for pair in rescored.healthy if pair.release not in version.own]
    if version.earlier:  # The baselines are not in the terms of the old scores either.
        shared = [pair._replace(old=None) for pair in shared]
    outcomes = [_convert_series(each, shared, rescored.affected, since, min_drop) for each in version.series]
    if None in outcomes:
        return None
    for release, every in version.own.items():
        own = [pair for pair in rescored.healthy if pair.release == release]
        for index, series in enumerate(every):
            if not all(outcomes) and _convert_series(series, own, rescored.affected, since, min_drop) is None:
                every[index] = series if series.regression else Series(measure=series.measure)
    version.earlier = {}
    return all(outcomes)


def _convert_series(
    series: Series, healthy: Sequence[Pair], affected: Sequence[Pair], since: float, min_drop: float
) -> bool | None:
    measure, regression, old, ready = series.measure, series.regression, series.baseline, series.warmup == 1
    same = agree = _agree(measure, healthy, old.count)
    baseline = old if same else convert(measure, old, healthy)
    if baseline is None or not (same or ready or baseline.count >= _ENOUGH_TO_TEST):
        return None
    if regression:
        affected = [pair for pair in affected if regression.release in (None, pair.release)]
        if not (agree := same and _agree(measure, affected, 0)):
            now = present_level(series, since, regression.release) or regression.after
            regression = _convert_regression(series, regression, baseline, now, affected, min_drop)
            series.timeline.began_at = None  # Its course since the onset is in the old version's terms.
    if not same:
        series.restart_at(baseline, _convert_kinds(series, healthy))
    elif regression is None:
        series.end_regression()
    series.regression = regression
    return agree


def convert(measure: Measure, level: Moments, pairs: Sequence[Pair], min_scores: int = _MIN_SCORES) -> Moments | None:
    """Estimate what the new version would have made of the traffic that had this level.

    The sample is weighted so that its old scores average that level (a regression estimator). So a sample that is
    better or worse than the baseline, by chance or because a drop has just begun, does not move the baseline.
    """
    olds = [_value(measure, pair.old) for pair in pairs if pair.old]
    centre = fmean(olds) if olds else level.mean
    spread = sum((old - centre) ** 2 for old in olds)
    missing = len(olds) * (level.mean - centre)
    slope = missing / spread if spread > 1e-9 else 0.0
    values = [
        (_value(measure, new), max(0.0, 1 + slope * (_value(measure, old) - centre)) if old else 1.0)
        for _, old, new, _ in pairs
        if new
    ]
    weight = sum(share for _, share in values)
    if len(values) < min_scores or weight <= 0:
        return None
    # Equal old scores cannot be reweighted. Assume that the new version agrees on the ones that the sample lacks.
    shift = 0.0 if slope else missing
    mean = min(1.0, max(0.0, (sum(value * share for value, share in values) + shift) / weight))
    squares = min(mean, max(mean**2, (sum(value**2 * share for value, share in values) + shift) / weight))
    size = len(values) * (level.weight / level.count if level.count else 1.0)
    return Moments(len(values), size, size * mean, size * squares)


def _convert_kinds(series: Series, pairs: Sequence[Pair]) -> dict[Stratum, Moments]:
    """Convert each kind of request apart, as a change seldom affects all alike. One with no sample is learned anew."""
    by_kind, converted = defaultdict(list), {}
    for pair in pairs:
        by_kind[pair.stratum].append(pair)
    for stratum, own in by_kind.items():
        old = series.adjustment.kinds.kinds.get(stratum.topic, {}).get(stratum.kind)
        if old and old.weight > 0 and (level := convert(series.measure, old, own, min_scores=1)):
            converted[stratum] = level
    return converted


def _convert_regression(
    series: Series,
    regression: ActiveRegression,
    baseline: Moments,
    present: Moments,
    affected: Sequence[Pair],
    min_drop: float,
) -> ActiveRegression | None:
    """Return the regression in the new version's terms, or None if that version sees none."""
    measure = series.measure
    now, after = convert(measure, present, affected), convert(measure, regression.after, affected)
    failed = [pair for pair in affected if pair.old and not pair.old.passed]
    still_failed = [pair for pair in failed if pair.new and not pair.new.passed]
    if now is None or after is None:
        if failed and not still_failed:
            return None
        now, after = present, regression.after
    gap, old_gap = baseline.mean - now.mean, regression.before.mean - present.mean
    # A rare kind of request can break without moving the level of all traffic.
    kind_still_fails = series.topics.report(measure) and 2 * len(still_failed) > len(failed)
    if not (gap > max(min_drop, old_gap / 2) or baseline.clearly_above(now, min_drop) or kind_still_fails):
        return None
    return ActiveRegression(
        began_at=regression.began_at,
        before=baseline,
        after=after,
        current_level=now,
        release=regression.release,
        release_seen_at=regression.release_seen_at,
        others=regression.others,
    )


def _agree(measure: Measure, pairs: Sequence[Pair], history: int) -> bool:
    """Say whether the versions score alike, on enough invocations to tell or on most of the `history` there is."""
    scored = [pair for pair in pairs if pair.old or pair.new]
    if len(scored) < max(1, min(_ENOUGH_TO_AGREE, 0.8 * history)):
        return False
    gaps = (abs(_value(measure, old) - _value(measure, new)) if old and new else 1.0 for _, old, new, _ in scored)
    return fmean(gaps) <= _AGREEMENT


def _value(measure: Measure, scored: Scored) -> float:
    return float(scored.passed) if measure is Measure.PASS_RATE else scored.score
