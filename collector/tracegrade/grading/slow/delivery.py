"""Stores slow results on their invocations, and counts each once."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from tracegrade.assembly.observation import observation_of
from tracegrade.config import Config
from tracegrade.grading.counting import Committed, NewlyCounted, count_later
from tracegrade.grading.dismissals import corrections, dismiss, post_corrections
from tracegrade.grading.grader import Grader, why_unscored
from tracegrade.grading.muting import Mutes
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.jobs import Job, Jobs
from tracegrade.store.mute_set import MuteSet
from tracegrade.store.record import Record
from tracegrade_evals import Outcome, Result, Trigger

_MAX_EXPIRED_PER_STEP = 500


class Delivery:
    """Writes the results of slow jobs to the store, and expires jobs that have waited too long."""

    def __init__(self, database: Database, config: Config, grader: Grader) -> None:
        self._database, self._config, self._grader = database, config, grader
        self._jobs, self._invocations = Jobs(database), Invocations(database)
        self._mutes = Mutes(database, grader.plan.aggregates)

    def deliver(self, results: Mapping[Job, Result | None], now: float) -> Committed:
        """Store the results of the jobs that we still hold, and end those jobs. A result of None stores nothing."""
        committed = Committed([])
        with self._database.writing() as connection:
            # Invocations are locked before jobs, as they are when a batch is committed.
            records = self._invocations.lock(connection, {job.invocation_id for job in results})
            ended: dict[bool, list[Job]] = {True: [], False: []}
            changed: dict[str, Record] = {}
            mutes = self._mutes.in_force()
            for job in self._jobs.hold(connection, results):
                record, result = records.get(job.invocation_id), results[job]
                counted = False
                if record and (result or job.evaluator in record.pending):
                    changed[job.invocation_id] = record
                    added, new = self._attach(record, job, result, mutes)
                    committed.counted.append(new)
                    if job.trigger is not Trigger.SAMPLE:
                        committed.escalated.append((record.invocation, added))
                    counted = any(each.evaluator == job.evaluator and each.score is not None for each in new.results)
                ended[counted].append(job)
            corrected = [each for record in changed.values() for each in corrections(record)]
            self._invocations.save_results(connection, changed.values())
            for counted, jobs in ended.items():
                self._jobs.finish(connection, jobs, now, counted=counted)
            observed = [observation_of(each.record, each.results, first=False) for each in committed.counted]
            if scored := [mutes.versioned(each) for each in observed if each.scores]:
                score_queue.post(connection, score_queue.Observed(scored))
            post_corrections(connection, corrected)
        return committed

    def expire(self, now: float) -> Committed | None:
        """End the jobs that have waited too long. They are errors, so that an outage does not look like health."""
        self._jobs.forget_done(now - 2 * self._config.traces.late_seconds - 60)
        wait = self._config.limits.slow_wait_seconds
        stale = self._jobs.claim_stale(now - wait, _MAX_EXPIRED_PER_STEP, now)
        if not stale:
            return None
        reason = f"it was still waiting after {wait:g} s; the evaluator is down, or too slow for its sample"
        return self.deliver({job: Result(job.evaluator, Outcome.ERROR, None, reason, "expired") for job in stale}, now)

    def _attach(
        self, record: Record, job: Job, result: Result | None, mutes: MuteSet
    ) -> tuple[list[Result], NewlyCounted]:
        fresh = [dataclasses.replace(result, trigger=job.trigger)] if result else []
        results = [each for each in record.results if each.evaluator != job.evaluator] + fresh
        pending = [name for name in record.pending if name != job.evaluator]
        combined, record.pending = self._grader.combine_ready(pending, results)
        record.results = (*results, *combined)
        dismiss(record, mutes)
        added = list(record.results[len(results) - len(fresh) :])
        seen_before = (
            job.evaluator in record.counted or job.counted or job.for_conversation or job.trigger is not Trigger.SAMPLE
        )
        record.unscored = None if record.pending else why_unscored(record.results)
        if job.counted:
            record.counted[job.evaluator] = True
        return added[: len(fresh)], count_later(record, added, None if seen_before else record.unscored)
