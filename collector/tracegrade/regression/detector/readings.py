"""Turns a run of observations into one batch of values for each measure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from tracegrade.regression.detector.conversations import Weighed
from tracegrade.regression.detector.scale import from_count
from tracegrade.regression.detector.tally import Batch
from tracegrade.store.regression_records import STEPS, TOKENS, TOOL, Measure
from tracegrade.store.score_queue import Observation

Key = tuple[str, str | None]
"""A watch's name, and the evaluator's version."""
Readings = dict[Key, dict[Measure, Batch]]

_LONGEST_RUN, _RUN_SECONDS = 128, 60


def runs(observations: list[Observation], earlier: int) -> Iterator[list[Observation]]:
    """Split into runs short enough to date an onset by, and small beside the history that they are tested against."""
    start = 0
    while start < len(observations):
        run = observations[start : start + min(_LONGEST_RUN, 4 + (earlier + start) // 32)]
        end = run[0].at + _RUN_SECONDS
        if run[-1].at > end:
            run = run[: next(index for index, each in enumerate(run) if each.at > end)]
        yield run
        start += len(run)


def read(run: list[Weighed], tools: Iterable[str], worth: Callable[[str], float]) -> Readings:
    """`tools` are the watches to report on even if their tool was not called. `worth` scales an evaluator's weights."""
    at = run[0][0].at
    return _scores(run, worth, at) | _behaviour(run, tools, at)


def _scores(run: list[Weighed], worth: Callable[[str], float], at: float) -> Readings:
    # Most invocations score alike, so the usual case costs one append for each score.
    perfect: defaultdict[Key, list[float]] = defaultdict(list)
    rest: defaultdict[Key, list[tuple[float, bool, float]]] = defaultdict(list)
    for observation, share, failed_before in run:
        for each in observation.scores:
            # A conversation that keeps failing gets no credit for how independent the others' turns are.
            weight = share / worth(each.evaluator) if each.evaluator in failed_before else share
            if each.score == 1.0 and each.passed:
                perfect[each.evaluator, each.version].append(weight)
            elif 0 <= each.score <= 1:
                rest[each.evaluator, each.version].append((each.score, each.passed, weight))
    readings: Readings = {}
    for key in {**perfect, **rest}:
        factor = worth(key[0])
        count, weight = len(perfect[key]) + len(rest[key]), factor * sum(perfect[key])
        passes, scores = {1.0: weight}, {1.0: weight}
        for score, passed, weight in rest[key]:
            passes[float(passed)] = passes.get(passed, 0.0) + factor * weight
            scores[score] = scores.get(score, 0.0) + factor * weight
        rate = Batch(passes, count, at)
        mean = rate if scores == passes else Batch(scores, count, at)
        readings[key] = {Measure.PASS_RATE: rate, Measure.MEAN_SCORE: mean}
    return readings


def _behaviour(run: list[Weighed], tools: Iterable[str], at: float) -> Readings:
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
    readings: Readings = {(STEPS, None): {Measure.STEPS: _counts(steps, count, at)}}
    if with_tokens:
        readings[TOKENS, None] = {Measure.TOKENS: _counts(tokens, with_tokens, at)}
    whole = sum(steps.values())
    called = dict.fromkeys(tools, 0.0) | {TOOL + tool: weight for tool, weight in calls.items()}
    for name, weight in called.items():
        readings[name, None] = {Measure.CALL_RATE: Batch({1.0: weight, 0.0: max(0.0, whole - weight)}, count, at)}
    return readings


def _counts(counts: dict[int, float], count: int, at: float) -> Batch:
    weights: defaultdict[float, float] = defaultdict(float)
    for value, weight in counts.items():
        weights[from_count(value)] += weight
    return Batch(weights, count, at)
