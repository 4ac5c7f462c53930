"""Turns a run of observations into one batch of values for each measure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from tracegrade.regression.detector.conversations import WeightedTurn
from tracegrade.regression.detector.moments import Batch, Stratum
from tracegrade.regression.detector.scale import on_scale
from tracegrade.store.behaviours import BEHAVIOURS, COUNTS
from tracegrade.store.regression_records import TOOL, Measure
from tracegrade.store.score_queue import Observation

WatchKey = tuple[str, str | None]
"""A watch's name, and the evaluator's version."""
Batches = dict[WatchKey, dict[Measure, Batch]]

_MAX_RUN, _MAX_RUN_SECONDS = 128, 60


def runs(observations: list[Observation], earlier: int) -> Iterator[list[Observation]]:
    """Split into runs that are short enough to date an onset, and small beside the `earlier` invocations."""
    start = 0
    while start < len(observations):
        run = observations[start : start + min(_MAX_RUN, 4 + (earlier + start) // 32)]
        end = run[0].at + _MAX_RUN_SECONDS
        # Feedback can be about a turn of days ago, and must neither take nor give the time of the turns around it.
        apart = (i for i, each in enumerate(run) if each.late and abs(each.at - run[0].at) > _MAX_RUN_SECONDS)
        run = run[: next(apart, None)]
        if run[-1].at > end:
            run = run[: next(index for index, each in enumerate(run) if each.at > end)]
        yield run
        start += len(run)


def to_batches(run: list[WeightedTurn], tools: Iterable[str], effective_size: Callable[[str], float]) -> Batches:
    """Return a batch for each measure of each watch.

    `tools` are the watches to report on even if their tool was not called. `effective_size` scales an evaluator's
    weights.
    """
    at = run[0][0].at
    return _scores(run, effective_size, at) | _counts(run, at) | _calls(run, tools, at)


def to_batches_by_kind(
    run: list[tuple[WeightedTurn, Stratum]], tools: Iterable[str], effective_size: Callable[[str], float]
) -> Batches:
    """Return `to_batches` of the turns, with each batch also split by the kind of request."""
    whole, by_kind = to_batches([turn for turn, _ in run], tools, effective_size), defaultdict(list)
    for turn, stratum in run:
        by_kind[stratum].append(turn)
    if len(by_kind) == 1:
        for batches in whole.values():
            for batch in batches.values():
                batch.kinds = run[0][1]
        return whole
    tools = [name for name, _ in whole if name.startswith(TOOL)]
    parts = {stratum: to_batches(turns, tools, effective_size) for stratum, turns in by_kind.items()}
    for key, batches in whole.items():
        for measure, batch in batches.items():
            batch.kinds = {stratum: part[key][measure] for stratum, part in parts.items() if key in part}
    return whole


def _scores(run: list[WeightedTurn], effective_size: Callable[[str], float], at: float) -> Batches:
    # Perfect scores are the usual case, so they are collected apart, at one append each.
    perfect: defaultdict[WatchKey, list[float]] = defaultdict(list)
    rest: defaultdict[WatchKey, list[tuple[float, bool, float]]] = defaultdict(list)
    for observation, share, failed_before in run:
        for each in observation.scores:
            # Undo the scaling below for a repeated failure, which is not independent of the turn before.
            weight = share / effective_size(each.evaluator) if each.evaluator in failed_before else share
            if each.score == 1.0 and each.passed:
                perfect[each.evaluator, each.version].append(weight)
            elif 0 <= each.score <= 1:
                rest[each.evaluator, each.version].append((each.score, each.passed, weight))
    by_watch: Batches = {}
    for key in {**perfect, **rest}:
        factor = effective_size(key[0])
        count, weight = len(perfect[key]) + len(rest[key]), factor * sum(perfect[key])
        passes, scores = {1.0: weight}, {1.0: weight}
        for score, passed, weight in rest[key]:
            passes[float(passed)] = passes.get(passed, 0.0) + factor * weight
            scores[score] = scores.get(score, 0.0) + factor * weight
        rate = Batch(passes, count, at)
        mean = rate if scores == passes else Batch(scores, count, at)
        by_watch[key] = {Measure.PASS_RATE: rate, Measure.MEAN_SCORE: mean}
    return by_watch


def _counts(run: list[WeightedTurn], at: float) -> Batches:
    by_watch: Batches = {}
    for measure in COUNTS:
        row, count = BEHAVIOURS[measure], 0
        amounts: defaultdict[float, float] = defaultdict(float)
        for observation, weight, _ in run:
            if (amount := row.read(observation)) is not None:
                count += 1
                amounts[amount] += weight
        weights: defaultdict[float, float] = defaultdict(float)
        for amount, weight in amounts.items():
            weights[on_scale(measure, amount)] += weight
        if count:
            by_watch.setdefault((row.watch, None), {})[measure] = Batch(weights, count, at)
    return by_watch


def _calls(run: list[WeightedTurn], tools: Iterable[str], at: float) -> Batches:
    calls: defaultdict[str, float] = defaultdict(float)
    count, whole = 0, 0.0
    for observation, weight, _ in run:
        if (behaviour := observation.behaviour) is not None:
            count += 1
            whole += weight
            for tool in behaviour.tools:
                calls[tool] += weight
    called = dict.fromkeys(tools, 0.0) | {TOOL + tool: weight for tool, weight in calls.items()}
    return {
        (name, None): {Measure.CALL_RATE: Batch({1.0: weight, 0.0: max(0.0, whole - weight)}, count, at)}
        for name, weight in called.items()
        if count
    }
