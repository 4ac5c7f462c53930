"""Turns a run of observations into one batch of values for each measure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from tracegrade.regression.detector.conversations import WeightedTurn
from tracegrade.regression.detector.moments import Batch
from tracegrade.regression.detector.scale import from_count
from tracegrade.store.regression_records import STEPS, TOKENS, TOOL, Measure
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
    return _scores(run, effective_size, at) | _behaviour(run, tools, at)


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


def _behaviour(run: list[WeightedTurn], tools: Iterable[str], at: float) -> Batches:
    steps: defaultdict[int, float] = defaultdict(float)
    tokens: defaultdict[int, float] = defaultdict(float)
    calls: defaultdict[str, float] = defaultdict(float)
    count = with_tokens = 0
    for observation, weight, _ in run:
        if (behaviour := observation.behaviour) is None:
            continue
        count += 1
        steps[behaviour.steps] += weight
        if behaviour.tokens is not None:
            with_tokens += 1
            tokens[behaviour.tokens] += weight
        for tool in behaviour.tools:
            calls[tool] += weight
    if not count:
        return {}
    by_watch: Batches = {(STEPS, None): {Measure.STEPS: _counts(steps, count, at)}}
    if with_tokens:
        by_watch[TOKENS, None] = {Measure.TOKENS: _counts(tokens, with_tokens, at)}
    whole = sum(steps.values())
    called = dict.fromkeys(tools, 0.0) | {TOOL + tool: weight for tool, weight in calls.items()}
    for name, weight in called.items():
        by_watch[name, None] = {Measure.CALL_RATE: Batch({1.0: weight, 0.0: max(0.0, whole - weight)}, count, at)}
    return by_watch


def _counts(counts: dict[int, float], count: int, at: float) -> Batch:
    weights: defaultdict[float, float] = defaultdict(float)
    for value, weight in counts.items():
        weights[from_count(value)] += weight
    return Batch(weights, count, at)
