"""Writes queued outside scores into their invocations' records, and counts each name once on an invocation."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from tracegrade.assembly.observation import observation_of
from tracegrade.config import Config
from tracegrade.grading.counting import Committed, NewlyCounted, count_later
from tracegrade.grading.dismissals import corrections, dismiss, note_counted
from tracegrade.grading.muting import Mutes
from tracegrade.grading.ratings import latest, result_of
from tracegrade.grading.score_targets import ScoreTargets, is_own_span
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.mute_set import MuteSet
from tracegrade.store.outside_scores import OutsideScores, SentScore
from tracegrade.store.part_queue import PartQueue
from tracegrade.store.record import Rating, Record
from tracegrade.store.record_rows import first_batch
from tracegrade.store.score_queue import Observation
from tracegrade_evals import Aggregate

_SCORES_PER_STEP = 250


class _Update(NamedTuple):
    """What some scores change on one invocation."""

    keys: set[int]
    expected: Record
    row: dict[str, Any]
    counted: NewlyCounted
    observations: list[Observation]


class ScoreDelivery:
    """Moves scores from the queue to their invocations. Any number of workers may do so at once."""

    def __init__(
        self,
        database: Database,
        config: Config,
        evaluators: Collection[str],
        aggregates: Mapping[str, Aggregate] | None = None,
    ) -> None:
        self._database, self._config, self._evaluators = database, config, evaluators
        self._queue, self._invocations = OutsideScores(database), Invocations(database)
        self._parts = PartQueue(database)
        self._mutes = Mutes(database, aggregates or {})

    def step(self, now: float) -> Committed | None:
        """Deliver a batch, and return what it adds to the metrics. Returns None if there was nothing to do."""
        # A conversation's score waits for the traces that were due before it, as one may be its last turn.
        if not (batch := self._queue.due(min(now, self._parts.next_due()), _SCORES_PER_STEP)):
            return None
        traces = first_batch(self._database, [each.trace_id for each in batch if each.trace_id])
        batch = [each for each in batch if not each.trace_id or each.trace_id in traces]
        targets = ScoreTargets(self._database, batch)
        found: dict[str | None, tuple[Record, list[SentScore]]] = {}
        for at, sent in enumerate(batch):
            if at and targets.are_large:
                batch = batch[:at]
                break
            if sent.rating.name not in self._evaluators and (record := targets.find(sent)):
                found.setdefault(record.invocation.id, (record, []))[1].append(sent)
        mutes = self._mutes.in_force()
        updates = [self._update(*each, mutes) for each in found.values()]
        with self._database.writing() as connection:
            held = self._queue.hold(connection, batch)
            # A record that has changed since it was read is left for the next step, with its scores.
            done = [
                each
                for each in updates
                if each.keys <= held and self._invocations.update_results(connection, each.expected, each.row)
            ]
            unmatched = held.difference(*(each.keys for each in updates))
            self._queue.discard(connection, [key for each in done for key in each.keys])
            self._queue.put_off(connection, unmatched, now)
            if observed := sorted((o for each in done for o in each.observations), key=lambda each: each.at):
                score_queue.post(connection, score_queue.Observed(observed))
        return Committed([each.counted for each in done]) if done or unmatched else None

    def _update(self, old: Record, scores: Sequence[SentScore], mutes: MuteSet) -> _Update:
        ratings = latest([*old.ratings, *(_rating_of(each, old) for each in scores)])
        fresh = {name: result_of(name, ratings, self._config) for name in {each.rating.name: 0 for each in scores}}
        before = {result.evaluator: result for result in old.results}
        record = replace(old, ratings=ratings, results=tuple((before | fresh).values()), counted=dict(old.counted))
        dismiss(record, mutes)
        fresh = {result.evaluator: result for result in record.results if result.evaluator in fresh}
        note_counted(record, [new for name, new in fresh.items() if old.counted.get(name)])
        # A partial invocation's results are counted when it is rebuilt whole.
        counted = count_later(record, () if record.invocation.partial else fresh.values(), None)
        observations = [observation_of(record, [result], first=False) for result in counted.results]
        for name, new in fresh.items():
            was = before.get(name)
            if was and old.counted.get(name) and (was.score, was.outcome) != (new.score, new.outcome):
                # Detectors cannot take a score back. They get a reversed verdict too, but only once.
                tested = was.outcome is not new.outcome and name not in record.revised
                record.revised += (name,) * tested
                change, withdrawn = (observation_of(record, [each], first=False) for each in (new, was))
                observations.append(replace(change, withdrawn=withdrawn.scores, backfill=change.backfill or not tested))
        observations = [*map(mutes.versioned, observations), *corrections(record)]
        return _Update({each.key for each in scores}, old, row_of(record), counted, observations)


def _rating_of(sent: SentScore, record: Record) -> Rating:
    """Scores on different steps of one invocation do not replace each other, so each counts as a rater's own."""
    on_step = sent.span_id and not is_own_span(record, sent.span_id)
    earlier = next((each.rater for each in record.ratings if each.sent_as == sent.key), None)
    return replace(sent.rating, sent_as=sent.key, rater=earlier or (sent.key if on_step else sent.rating.rater))
