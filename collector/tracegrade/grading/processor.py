"""Rebuilds, grades and stores one claimed batch of parts."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from tracegrade.assembly.observation import observation_of
from tracegrade.assembly.outcomes import take_change
from tracegrade.assembly.prices import Prices
from tracegrade.assembly.reconcile import Replacement
from tracegrade.assembly.sessions import Sessions
from tracegrade.assembly.stored_turns import FOR_GRADING, as_turn
from tracegrade.config import Config
from tracegrade.durations import WEEK
from tracegrade.errors import PROGRAMMING_ERRORS
from tracegrade.grading.counting import Committed, count_once
from tracegrade.grading.dismissals import corrections, dismiss
from tracegrade.grading.grader import Grader, Grades
from tracegrade.grading.muting import Mutes
from tracegrade.grading.part_work import PartWork, in_groups, is_full
from tracegrade.grading.ratings import carry_ratings
from tracegrade.grading.rebuilder import Rebuilder
from tracegrade.heartbeat import heartbeat
from tracegrade.store import score_queue
from tracegrade.store.abridged_turns import columns_of
from tracegrade.store.backfill import BackfillTest
from tracegrade.store.database import Connection, Database
from tracegrade.store.inbox import PartKey, State
from tracegrade.store.invocations import Invocations, microseconds, row_of, split_id
from tracegrade.store.jobs import Job, Jobs, job_row
from tracegrade.store.mute_set import MuteSet
from tracegrade.store.outside_scores import OutsideScores, SentScore
from tracegrade.store.part_queue import BATCH_PARTS, Claim, PartQueue
from tracegrade.store.record import Record, encode
from tracegrade.store.regression_records import USUAL_TOOLS
from tracegrade.store.responses import Responses
from tracegrade.store.reviews import Reviews
from tracegrade_evals import Invocation, Need, Result
from tracegrade_evals.stages import Stages, run_together

MAX_ATTEMPTS = 4
BATCH_SECONDS = 1.5
_MIN_BATCH_PARTS = 8
_SET_ASIDE_SECONDS = WEEK


class _Ungraded(Struct):
    work: PartWork
    record: Record
    invocation: Invocation
    """With its whole history."""
    still_valid: Sequence[Result]


class _Group(Struct):
    """Turns that are graded together, which is quicker.

    Users' evaluators can take any time, so with one of those a group is one turn, and the batch's deadline holds.
    """

    joined_before: int
    turns: list[_Ungraded] = []
    size: int = 0

    def is_full(self, joined_bytes: int) -> bool:
        return is_full(len(self.turns), self.size + joined_bytes - self.joined_before)


class Processor:
    """Turns queued parts into stored, graded invocations, in three steps: claim, prepare and commit.

    Only `commit` writes results, in one transaction, so a batch whose worker dies is simply done again.
    """

    def __init__(
        self, database: Database, config: Config, grader: Grader, clock: Callable[[], float] = time.time
    ) -> None:
        self._database, self._traces, self._grader = database, config.traces, grader
        self._clock = clock
        self._parts, self._jobs = PartQueue(database), Jobs(database)
        self._invocations = Invocations(database)
        self._reviews, self._responses = Reviews(database), Responses(database)
        self._scores, self._config = OutsideScores(database), config
        self._mutes = Mutes(database, grader.plan.aggregates)
        self._prices = Prices(config.prices)
        self._rebuilder = Rebuilder(database, config, self._prices, clock)
        self._batch_parts = BATCH_PARTS
        self._sessions = Sessions(self._invocations, FOR_GRADING, saves=True)

    def step(self) -> Committed | None:
        """Do one batch. Returns None if nothing is ready."""
        claim = self.claim()
        return self.commit(claim, self.prepare(claim)) if claim else None

    def claim(self) -> Claim | None:
        return self._parts.claim(self._clock(), self._batch_parts)

    def prepare(self, claim: Claim) -> list[PartWork]:
        """Do all of a claim's work but the writing."""
        batch = [PartWork(p, State.SET_ASIDE if p.attempts >= MAX_ATTEMPTS else State.SETTLED) for p in claim.parts]
        live = [work for work in batch if work.state is State.SETTLED]
        self._rebuilder.rebuild(claim, live)

        replacements = [(work, replacement) for work in live for replacement in work.replacements]
        replacements.sort(
            key=lambda pair: (microseconds(pair[1].rebuilt.invocation.started_at), pair[1].rebuilt.invocation.id)
        )
        invocations = [replacement.rebuilt.invocation for _, replacement in replacements]
        if any(
            each.session_id and Need.HISTORY in each.incomplete for each in invocations
        ) and not self._wait_for_earlier_claims(claim):
            return [PartWork(part, put_back=True) for part in claim.parts]
        self._sessions.load(
            invocations, (old.invocation.id or "" for _, replacement in replacements for old in replacement.replaces)
        )
        deadline = time.monotonic() + BATCH_SECONDS
        begun: set[PartKey] = set()
        backfill, mutes = BackfillTest(self._database), self._mutes.in_force()
        group = _Group(self._sessions.joined_bytes)
        for work, replacement in replacements:
            # Past the deadline, requeue the parts not yet begun, so that the finished scores are committed soon.
            if begun and work.part.key not in begun and time.monotonic() > deadline:
                work.put_back = True
            else:
                begun.add(work.part.key)
                heartbeat()
                with work:
                    self._make_record(work, replacement, backfill, group)
                if self._grader.runs_users_code or group.is_full(self._sessions.joined_bytes):
                    self._grade(group.turns)
                    group = _Group(self._sessions.joined_bytes)
        self._grade(group.turns)
        self._sessions.end_batch()
        for some in in_groups(live):
            run_together([self._finish(work, mutes) for work in some], heartbeat)
        # What is put back must be rebuilt again, so the next claim is only as large as there was time for.
        ran_out = any(work.put_back for work in batch)
        self._batch_parts = min(BATCH_PARTS, max(_MIN_BATCH_PARTS, len(begun) if ran_out else 2 * self._batch_parts))
        return batch

    def commit(self, claim: Claim, batch: Sequence[PartWork]) -> Committed:
        """Write the work on those parts that the claim still holds, and return what it adds to the metrics."""
        now = self._clock()
        with self._database.writing() as connection:
            held = self._parts.hold(connection, claim)
            copies = sorted(copy for work in batch for copy in work.copies)
            batch = [work for work in batch if work.part.key in held]
            self._put_back_changed(connection, batch)
            done = [work for work in batch if work.state is not State.SET_ASIDE and not work.put_back]
            self._requeue_scores(connection, done, now)
            self._reviews.follow(connection, {old: new for work in done for old, new in work.new_ids.items()})
            self._invocations.delete(connection, [old for work in done for old in work.obsolete] + copies)
            self._invocations.save(connection, [row for work in done for row in work.rows])
            calls = {work.part.key: work.responses for work in done}
            waits = self._traces.idle_seconds if any(work.state is State.WAITING for work in done) else 0
            self._responses.save(connection, calls, now + waits + self._traces.late_seconds)
            self._jobs.add(connection, [row for work in done for row in work.jobs])
            if observations := [each for work in done for each in work.observations]:
                score_queue.post(connection, score_queue.Observed(observations))
            self._release(connection, claim, batch, now)
            later = {(split_id(later)[0], work.part.key[1]) for work in done for later in work.dependants}
            self._parts.reopen(connection, later, now)
        return Committed(
            [each for work in done for each in work.counted],
            unreadable=sum(work.unreadable for work in done),
            too_late=sum(work.too_late for work in done),
            set_aside=sum(work.state is State.SET_ASIDE for work in batch),
        )

    def _put_back_changed(self, connection: Connection, batch: Sequence[PartWork]) -> None:
        """Put back the parts that were graded before feedback came or the mutes changed, lest that be lost."""
        rewritten = [work for work in batch if work.rows or work.obsolete]
        stored = self._invocations.lock(connection, [each for work in rewritten for each in work.read])
        in_force = self._mutes.in_force().mutes
        for work in rewritten:
            work.put_back |= work.mutes is not None and work.mutes.mutes != in_force
            work.put_back |= any(_feedback(stored.get(each, old)) != _feedback(old) for each, old in work.read.items())

    def _requeue_scores(self, connection: Connection, done: Sequence[PartWork], now: float) -> None:
        """Wake the outside scores that wait for these parts. Those of a dropped invocation go to its trace."""
        dropped = [(work, old) for work in done for old in work.obsolete if old not in work.new_ids]
        orphans = [SentScore(each, work.part.key[0]) for work, old in dropped for each in work.read[old].ratings]
        self._scores.put(connection, orphans, now)
        sessions = [each.invocation.session_id for work in done for each in work.counted]
        self._scores.wake(connection, [*(work.part.key[0] for work in done), *filter(None, sessions)])

    def _make_record(self, work: PartWork, replacement: Replacement, backfill: BackfillTest, group: _Group) -> None:
        """Add an invocation's record to `work`, and to the group for grading, unless it is stored unchanged."""
        invocation, record = self._sessions.join(replacement.rebuilt.invocation)
        replaces = replacement.replaces
        if len(replaces) == 1 and _same_input(replaces[0], record):
            self._sessions.add(replaces[0])
            return
        record.received_at = work.part.first_at
        record.prices = None if invocation.usage.cost_usd is None else self._prices.version
        # An invocation stays under the time that it was first counted under.
        record.backfill_at = replaces[0].backfill_at if replaces else backfill.time_of(invocation, record.received_at)
        turn_changed = len(replaces) != 1 or as_turn(replaces[0].invocation) != as_turn(invocation)
        still_valid = replaces[0].results if not turn_changed and _same_context(replaces[0], record) else ()
        # This comes first, so that the evaluators find the digest ready.
        abridged = self._sessions.abridge_if_large(record) if work.part.size > FOR_GRADING.whole else None
        if abridged and invocation.session_id:
            work.abridged[invocation.id] = abridged
        # The revision is random: a counter could repeat one that later turns read but that was never committed.
        record.revision = random.getrandbits(31) if turn_changed else replaces[0].revision
        if replaces:
            ids = {old.invocation.id or "" for old in replaces} - {invocation.id}
            work.obsolete += ids
            work.new_ids |= {old or "": invocation.id or "" for old in ids}
            record.former_ids = tuple(sorted(ids.union(*(old.former_ids for old in replaces)) - {invocation.id}))
        if turn_changed:
            work.dependants += self._sessions.dependants(invocation)
        work.graded.append((record, replaces))
        self._sessions.add(record, abridged)
        group.turns.append(_Ungraded(work, record, invocation, still_valid))
        group.size += work.part.size

    def _grade(self, turns: Sequence[_Ungraded]) -> None:
        """Grade the turns together. If our own code fails, grade each alone, so that one part only is set aside."""
        graded: Sequence[Grades | None] = [None] * len(turns)
        with suppress(*PROGRAMMING_ERRORS):
            graded = self._grader.grade_all([(turn.invocation, turn.still_valid) for turn in turns])
        for turn, grades in zip(turns, graded, strict=True):
            with turn.work:
                self._add_grades(turn, grades or self._grader.grade(turn.invocation, turn.still_valid))

    def _add_grades(self, turn: _Ungraded, grades: Grades) -> None:
        work, record, invocation = turn.work, turn.record, turn.invocation
        record.results, record.unscored, record.reference = grades.results, grades.unscored, grades.reference
        record.pending = grades.pending
        for check, trigger in grades.deferred:
            whole = check.evaluator.scope == "conversation"
            wait = self._traces.conversation_seconds if whole and invocation.session_id else 0
            work.jobs.append(
                job_row(Job(invocation.id or "", check.name, trigger, whole), check.lane, self._clock() + wait)
            )

    def _finish(self, work: PartWork, mutes: MuteSet) -> Stages[None]:
        """Apply feedback and mutes to a part's new records, and count and encode them."""
        with work:
            for record, replaces in work.graded:
                if replaces:
                    carry_ratings(replaces, record, self._config)
                    record.results += _dropped_tools(replaces, record)
                    record.marks = {key: mark for old in replaces for key, mark in old.marks.items()}
                dismiss(record, mutes)
                work.mutes = mutes
                counted = count_once(record, replaces)
                work.counted.append(counted)
                yield
                if (first := counted.first_seen or counted.first_whole) or counted.results:
                    observation = observation_of(record, counted.results, first=first, was_unfinished=len(replaces))
                    yield
                    observation.change = take_change(record)
                    work.observations.append(mutes.versioned(observation))
                work.observations += corrections(record)
                yield
                encoded = encode(record)
                yield
                work.rows.append(row := row_of(record, encoded))
                if abridged := work.abridged.get(record.invocation.id):
                    row.update(columns_of(abridged))

    def _wait_for_earlier_claims(self, claim: Claim) -> bool:
        """Wait for earlier work, which may hold a turn that one of these depends on. Says whether it is all done."""
        if any(part.attempts for part in claim.parts):
            return True  # Putting it back would forget its attempts.
        deadline = time.monotonic() + 2 * BATCH_SECONDS
        while self._parts.has_earlier(claim, self._clock()):
            if time.monotonic() > deadline:
                return False
            heartbeat()
            time.sleep(0.02)
        return not self._parts.was_overtaken(claim)

    def _release(self, connection: Connection, claim: Claim, batch: Sequence[PartWork], now: float) -> None:
        due = {
            work.part.key: work.part.due_at
            if work.put_back
            else work.retry_at or work.part.last_at + self._traces.idle_seconds
            for work in batch
            if work.put_back or work.state is State.WAITING
        }
        self._parts.requeue(connection, claim, due)
        for state, kept in ((State.SETTLED, self._traces.late_seconds), (State.SET_ASIDE, _SET_ASIDE_SECONDS)):
            keys = [work.part.key for work in batch if work.state is state and work.part.key not in due]
            self._parts.release(connection, claim, keys, state, now + kept)


def _feedback(record: Record) -> object:
    return record.ratings, record.marks, [each for each in record.results if each.dismissed]


def _dropped_tools(replaces: Sequence[Record], record: Record) -> tuple[Result, ...]:
    """Return the stored `usual_tools` failure if the same tools were called. The detectors judge a turn only once."""
    if len(replaces) != 1 or any(result.evaluator == USUAL_TOOLS for result in record.results):
        return ()
    before, now = ({call.name for call in each.invocation.tool_calls} for each in (replaces[0], record))
    return tuple(result for result in replaces[0].results if result.evaluator == USUAL_TOOLS and before == now)


def _same_input(old: Record, new: Record) -> bool:
    return old.invocation == new.invocation and _same_context(old, new)


def _same_context(old: Record, new: Record) -> bool:
    """Say whether the earlier turns and the agents' set-up are as they were."""
    same_turns = (old.stored_turns, old.stored_revisions) == (new.stored_turns, new.stored_revisions)
    return same_turns and (old.invocation.history, old.invocation.agents) == (
        new.invocation.history,
        new.invocation.agents,
    )
