"""Turns a run of observations into one batch of values for each measure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter

from tracegrade.regression.detector.conversations import WeightedTurn
from tracegrade.regression.detector.moments import Batch, Stratum
from tracegrade.regression.detector.scale import on_scale
from tracegrade.store.behaviours import BEHAVIOURS, COUNTS
from tracegrade.store.regression_records import BEHAVIOUR, TOOL, Measure
from tracegrade.store.score_queue import Observation, Scored

WatchKey = tuple[str, str | None]
"""A watch's name, and the evaluator's version."""
Turn = tuple[WeightedTurn, Stratum]
"""A weighted turn, with its kind of request."""
Batches = dict[WatchKey, dict[Measure, Batch]]

MAX_RUN, MAX_RUN_SECONDS = 512, 60
# Past this much history the baselines are precise, and a run may be a larger share of it.
_SETTLED = 1000
_VERDICT = attrgetter("score", "passed")


def runs(observations: list[Observation], earlier: int) -> Iterator[list[Observation]]:
    """Split into runs that are short enough to date an onset, and small beside the `earlier` invocations."""
    start = 0
    while start < len(observations):
        history = earlier + start
        run = observations[start : start + min(MAX_RUN, max(4 + history // 32, (history - _SETTLED) // 4))]
        end = run[0].at + MAX_RUN_SECONDS
        # Feedback can be about a turn of days ago, and must neither take nor give the time of the turns around it.
        apart = (i for i, each in enumerate(run) if each.late and abs(each.at - run[0].at) > MAX_RUN_SECONDS)
        run = run[: next(apart, None)]
        if run[-1].at > end:
            run = run[: next(index for index, each in enumerate(run) if each.at > end)]
        yield run
        start += len(run)


def to_batches(run: list[Turn], names: Collection[str], effective_size: Callable[[str], float]) -> Batches:
    """Return a batch for each measure of these watches, each also split by the kind of request.

    `effective_size` scales an evaluator's weights.
    """
    at = run[0][0][0].at
    return _scores(run, names, effective_size, at) | _counts(run, names, at) | _calls(run, names, at)


def watches_in(run: list[Turn]) -> set[str]:
    """Return the names of the watches that these turns could begin."""
    names = {BEHAVIOURS[measure].watch for measure in COUNTS}
    tools = {tool for (each, _, _), _ in run if each.behaviour for tool in each.behaviour.tools}
    evaluators = {scored.evaluator for (each, _, _), _ in run for scored in each.scores}
    return names | evaluators | {TOOL + tool for tool in tools}


def amounts(run: list[Turn], measure: Measure) -> list[tuple[Stratum, float, float]]:
    """Return each turn's amount on the detectors' scale, with its kind and its weight."""
    read = BEHAVIOURS[measure].read
    found = [(stratum, amount, weight) for (each, weight, _), stratum in run if (amount := read(each)) is not None]
    values = on_scale(measure, [amount for _, amount, _ in found])
    return [(stratum, value, weight) for (stratum, _, weight), value in zip(found, values, strict=True)]


def _scores(run: list[Turn], names: Collection[str], effective_size: Callable[[str], float], at: float) -> Batches:
    """Return each evaluator's batches. Those that gave the same turns a perfect score share theirs."""
    if all(name.startswith(BEHAVIOUR) for name in names):
        return {}
    columns: defaultdict[WatchKey, tuple[list[int], list[Scored]]] = defaultdict(lambda: ([], []))
    for index, ((observation, _, _), _) in enumerate(run):
        for each in observation.scores:
            if each.evaluator in names and 0 <= each.score <= 1:
                indices, scores = columns[each.evaluator, each.version]
                indices.append(index)
                scores.append(each)
    after_failure = {name for (_, _, failed_before), _ in run if failed_before for name in failed_before}
    by_watch: Batches = {}
    perfect: dict[tuple[float, ...], dict[Measure, Batch]] = {}
    for key, (indices, scores) in columns.items():
        name, factor = key[0], effective_size(key[0])
        shared = name not in after_failure and set(map(_VERDICT, scores)) == {(1.0, True)} and (factor, *indices)
        if shared and shared in perfect:
            by_watch[key] = perfect[shared]
            continue
        # A repeated failure is not independent of the turn before, so it is not scaled up.
        passes = [
            (kind, 1.0 if each.passed else 0.0, share if name in failed_before else share * factor)
            for ((_, share, failed_before), kind), each in zip(map(run.__getitem__, indices), scores, strict=True)
        ]
        rate = mean = _batch(passes, at)
        if [each for each in scores if each.score != each.passed]:
            pairs = zip(passes, scores, strict=True)
            mean = _batch([(kind, each.score, weight) for (kind, _, weight), each in pairs], at)
        by_watch[key] = {Measure.PASS_RATE: rate, Measure.MEAN_SCORE: mean}
        if shared:
            perfect[shared] = by_watch[key]
    return by_watch


def _counts(run: list[Turn], names: Collection[str], at: float) -> Batches:
    by_watch: Batches = {}
    for measure in COUNTS:
        if (name := BEHAVIOURS[measure].watch) in names:
            for version, turns in _by_prices(run).items() if measure is Measure.COST else [(None, run)]:
                if values := amounts(turns, measure):
                    by_watch.setdefault((name, version), {})[measure] = _batch(values, at)
    return by_watch


def _by_prices(run: list[Turn]) -> dict[str | None, list[Turn]]:
    """The prices are the version of the cost watch, so that a change in them is not taken for one in the agent."""
    found = defaultdict(list)
    for turn in run:
        if (behaviour := turn[0][0].behaviour) and behaviour.cost is not None:
            found[behaviour.prices].append(turn)
    return found


def _calls(run: list[Turn], names: Collection[str], at: float) -> Batches:
    """Return each tool's batch. Most kinds do not call a given tool, so all tools share those batches."""
    tools = sorted([name for name in names if name.startswith(TOOL)])
    turns = [(stratum, each.behaviour.tools, weight) for (each, weight, _), stratum in run if tools and each.behaviour]
    if not turns:
        return {}
    uncalled = _batch([(stratum, 0.0, weight) for stratum, _, weight in turns], at)
    calls: defaultdict[str, defaultdict[Stratum, float]] = defaultdict(lambda: defaultdict(float))
    for stratum, called, weight in turns:
        for tool in called:
            if (name := TOOL + tool) in names:
                calls[name][stratum] += weight
    batches, kinds = dict.fromkeys(tools, uncalled), dict(uncalled.by_kind())
    for name, own in calls.items():
        batch = batches[name] = _called(uncalled, sum(own.values()))
        batch.kinds = kinds | {stratum: _called(kinds[stratum], weight) for stratum, weight in own.items()}
    return {(name, None): {Measure.CALL_RATE: batch} for name, batch in batches.items()}


def _called(turns: Batch, weight: float) -> Batch:
    return Batch({1.0: weight, 0.0: max(0.0, turns.moments.weight - weight)}, turns.moments.count, turns.at)


def _batch(values: list[tuple[Stratum, float, float]], at: float) -> Batch:
    """Return the batch of these values, each given with its kind and its weight."""
    whole: dict[float, float] = {}
    by_kind: dict[Stratum, dict[float, float]] = {}
    counts: dict[Stratum, int] = {}
    for stratum, value, weight in values:
        whole[value] = whole.get(value, 0.0) + weight
        if own := by_kind.get(stratum):
            own[value] = own.get(value, 0.0) + weight
            counts[stratum] += 1
        else:
            by_kind[stratum], counts[stratum] = {value: weight}, 1
    batch = Batch(whole, len(values), at)
    if len(by_kind) == 1:
        batch.kinds = values[0][0]
    else:
        batch.kinds = {stratum: Batch(own, counts[stratum], at) for stratum, own in by_kind.items()}
    return batch
