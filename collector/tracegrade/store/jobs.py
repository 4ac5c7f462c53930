"""The queue of slow evaluations. A job is one slow evaluator's work on one invocation."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tracegrade.store.database import Database
from tracegrade.store.invocations import split_id
from tracegrade.store.leases import LeasedTable, new_token
from tracegrade.store.record_rows import first_batch
from tracegrade.store.schema import jobs
from tracegrade_evals import Trigger

_LEASES = LeasedTable(jobs, jobs.c.lease, jobs.c.free_at)
_OWN_TOKEN: sa.BindParameter[int] = sa.bindparam("key_lease")
_KEY = jobs.c.trace_id, jobs.c.span_id, jobs.c.evaluator
_THIS_JOB = sa.and_(*(column == sa.bindparam(f"key_{column.name}") for column in _KEY))
_OPEN = jobs.c.done == sa.false()
_OPEN_COUNT = sa.select(sa.func.count()).select_from(jobs).where(_OPEN)
_OLDEST = sa.select(sa.func.min(jobs.c.due_at)).where(_OPEN)


@dataclass(frozen=True, slots=True)
class Job:
    """One slow evaluator's work on one invocation."""

    invocation_id: str
    evaluator: str
    trigger: Trigger
    for_conversation: bool
    counted: bool = False
    """A score from an earlier run of it is in the rates."""
    attempts: int = 0
    """Earlier claims that ended without a result."""
    lease: int = 0


def job_row(job: Job, lane: str, due_at: float) -> dict[str, Any]:
    trace_id, span_id = split_id(job.invocation_id)
    return {
        "trace_id": trace_id,
        "span_id": span_id,
        "evaluator": job.evaluator,
        "lane": lane,
        "trigger": job.trigger.value,
        "for_conversation": job.for_conversation,
        "done": False,
        "counted": False,
        "due_at": due_at,
        "free_at": due_at,
        "lease": None,
        "attempts": 0,
    }


class Jobs:
    """Stores jobs and leases them to runners. A lane is the set of jobs that share a judge or model."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._add = database.upsert(jobs, keep=["counted"])

    def add(self, connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
        """Queue jobs. One that exists starts again, and loses its lease."""
        if rows:
            connection.execute(self._add, rows)

    def claim(self, lane: str, limit: int, now: float) -> list[Job]:
        """Lease a lane's due jobs, newest first, so that scores stay timely when there are too many."""
        return self._claim(sa.and_(jobs.c.lane == lane, jobs.c.due_at <= now), limit, now)

    def adopt(self, lanes: Mapping[str, str], served: Collection[str]) -> None:
        """Move the jobs of lanes that are not `served` to their evaluator's lane, as after a change of judge."""
        with self._database.writing() as connection:
            for evaluator, lane in sorted(lanes.items()):
                unserved = _OPEN, jobs.c.evaluator == evaluator, jobs.c.lane.not_in(served)
                connection.execute(jobs.update().where(*unserved).values(lane=lane))

    def claim_stale(self, due_before: float, limit: int, now: float) -> list[Job]:
        """Lease the jobs of any lane that have waited too long."""
        return self._claim(jobs.c.due_at < due_before, limit, now)

    def renew(self, held: Collection[Job], now: float) -> None:
        with self._database.writing() as connection:
            _run(connection, _LEASES.renew(_OWN_TOKEN, now), held)

    def put_back(self, connection: sa.Connection, held: Collection[Job], until: float, *, tried: bool) -> None:
        """Release unfinished jobs, to be claimed again from `until`. Unless `tried`, no attempt is counted."""
        _run(connection, _LEASES.release(_OWN_TOKEN, until).values(attempts=jobs.c.attempts - int(not tried)), held)

    def hold(self, connection: sa.Connection, claimed: Collection[Job]) -> list[Job]:
        """Lock and return the jobs that their leases still cover."""
        traces = {split_id(job.invocation_id)[0] for job in claimed}
        query = sa.select(*_KEY, jobs.c.lease).where(jobs.c.trace_id.in_(traces)).order_by(*_KEY).with_for_update()
        current = {((trace + span).hex(), name, lease) for trace, span, name, lease in connection.execute(query)}
        return [job for job in claimed if (job.invocation_id, job.evaluator, job.lease) in current]

    def finish(self, connection: sa.Connection, held: Iterable[Job], now: float, *, counted: bool) -> None:
        """Mark jobs done. The row stays while late data could restart the job, to say whether it was counted."""
        update = _LEASES.release(_OWN_TOKEN, now).values(done=True, due_at=now, counted=jobs.c.counted | counted)
        _run(connection, update, held)

    def forget_done(self, before: float) -> None:
        old = jobs.c.done == sa.true(), jobs.c.due_at < before
        with self._database.reading() as connection:
            if not connection.execute(sa.select(jobs.c.due_at).where(*old).limit(1)).first():
                return
        with self._database.writing() as connection:
            connection.execute(jobs.delete().where(*old))

    def backlog(self) -> int:
        with self._database.reading() as connection:
            return connection.execute(_OPEN_COUNT).scalar_one()

    def waiting_invocations(self) -> set[str]:
        """Return the ids of the invocations that have an unfinished job."""
        with self._database.reading() as connection:
            rows = connection.execute(sa.select(jobs.c.trace_id, jobs.c.span_id).where(_OPEN))
            return {(trace_id + span_id).hex() for trace_id, span_id in rows}

    def lag_seconds(self, now: float) -> float:
        """Return how long the oldest job has been due. The newest run first, so a lane that falls behind shows here."""
        with self._database.reading() as connection:
            oldest: float | None = connection.execute(_OLDEST).scalar()
        return 0.0 if oldest is None else max(0.0, now - oldest)

    def _claim(self, wanted: sa.ColumnElement[bool], limit: int, now: float) -> list[Job]:
        query = sa.select(*_KEY, jobs.c.trigger, jobs.c.for_conversation, jobs.c.counted, jobs.c.attempts)
        query = query.where(_OPEN, wanted, jobs.c.free_at <= now).order_by(jobs.c.due_at.desc())
        with self._database.reading() as connection:
            traces = list(connection.scalars(query.limit(limit)))
        if not traces:
            return []
        # Their records are loaded whole, both to run the jobs and to store the results.
        if len(set(traces)) > 1 and (fitting := first_batch(self._database, traces)) != set(traces):
            query = query.where(jobs.c.trace_id.in_(fitting))
        lease = new_token()
        with self._database.writing() as connection:
            rows = connection.execute(query.limit(limit).with_for_update(skip_locked=True)).all()
            claimed = [
                Job((trace + span).hex(), name, Trigger(trigger), for_conversation, counted, attempts, lease)
                for trace, span, name, trigger, for_conversation, counted, attempts in rows
            ]
            _run(connection, _LEASES.claim(lease, now).values(attempts=jobs.c.attempts + 1), claimed)
        return claimed


def _run(connection: sa.Connection, update: sa.Update, chosen: Iterable[Job]) -> None:
    """Apply an update to each job, with the job's lease as `_OWN_TOKEN`."""
    if rows := list(map(_parameters, chosen)):
        connection.execute(update.where(_THIS_JOB), rows)


def _parameters(job: Job) -> dict[str, object]:
    trace_id, span_id = split_id(job.invocation_id)
    return {"key_trace_id": trace_id, "key_span_id": span_id, "key_evaluator": job.evaluator, "key_lease": job.lease}
