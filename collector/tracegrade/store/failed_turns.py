"""Reads what the groups of failures are made from: columns of failed turns, counts of all turns, and rollups."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from tracegrade.durations import DAY, HOUR
from tracegrade.store.conditions import ITS_REVIEW, conditions
from tracegrade.store.database import Database, in_slices
from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import split_id
from tracegrade.store.rollups import RETENTION_SECONDS, Rollups, matching
from tracegrade.store.schema import filed_at, rollups
from tracegrade.store.schema import invocations as table

_ROLLUP_LABELS = {"service", "environment", "agent", "release", "model"}
_REVIEWED = sa.exists().where(ITS_REVIEW)


class FailedTurn(NamedTuple):
    """The columns of a failed turn. On SQLite, `invocations_failed` holds them all."""

    at: float
    marks: str | None
    """None until a row from before version 0.2.0 is indexed."""
    trace_id: bytes
    span_id: bytes
    session_key: int | None
    user_key: int | None
    service: str | None
    agent: str | None
    release: str | None


class _Failures(msgspec.Struct):
    """The part of `Sums` that says when a kind of failure occurred."""

    failures: dict[FailureKind, int] = {}
    first_at: float = math.inf
    last_at: float = -math.inf


_FAILURES = msgspec.msgpack.Decoder(_Failures)


def latest_failed(database: Database, wanted: Filter, limit: int) -> list[FailedTurn]:
    """Return the latest failed turns that match, the newest first."""
    query = sa.select(filed_at, table.c.failures, *(table.c[name] for name in FailedTurn._fields[2:]))
    query = query.where(table.c.failed == sa.true(), *conditions(database, wanted))
    with database.reading() as connection:
        return list(map(FailedTurn._make, connection.execute(query.order_by(filed_at.desc()).limit(limit)).all()))


def record_sizes(database: Database, ids: Collection[str]) -> dict[str, int]:
    """Return the stored bytes of each of these invocations' records, and of others in their traces."""
    query = sa.select(table.c.trace_id, table.c.span_id, sa.func.length(table.c.record))
    with database.reading() as connection:
        return {
            (trace_id + span_id).hex(): size
            for some in in_slices([split_id(each)[0] for each in ids])
            for trace_id, span_id, size in connection.execute(query.where(table.c.trace_id.in_(some)))
        }


def earliest_releases(database: Database, wanted: Filter, before: dict[FailureKind, float]) -> dict[FailureKind, str]:
    """Return the first release in which the rollups have each kind, if that was before the time given for it."""
    query = sa.select(rollups.c.release, rollups.c.sums).where(rollups.c.seconds == DAY, rollups.c.release.is_not(None))
    query = query.where(rollups.c.start < int(max(before.values(), default=0)))
    query = query.where(*matching(_labels(wanted)))
    found: dict[FailureKind, tuple[float, str]] = {}
    with database.reading() as connection:
        for release, packed in connection.execute(query).all():
            sums = _FAILURES.decode(packed)
            for kind, count in sums.failures.items():
                if count > 0 and sums.last_at < before.get(kind, -math.inf):
                    found[kind] = min(found.get(kind, (math.inf, release)), (sums.first_at, release))
    return {kind: release for kind, (_, release) in found.items()}


def count_turns(database: Database, wanted: Filter, now: float) -> int | None:
    """Count the turns that match, with the passing ones that retention deleted while it kept the failed ones.

    The rollups supply those, to the hour or day. Returns None if some are gone and the rollups cannot be so filtered.
    """
    stored = _count(database, wanted)
    oldest, oldest_passed = _oldest(database, failed=True), min(_oldest(database, failed=False), now)
    since, until = (at.timestamp() if at else end for at, end in ((wanted.since, -math.inf), (wanted.until, math.inf)))
    if oldest_passed < max(oldest + HOUR, since):
        return stored
    step = HOUR if max(oldest, since) > now - RETENTION_SECONDS[HOUR] + HOUR else DAY
    start = oldest // step * step
    start = start if since <= start else math.ceil(since / step) * step
    end = oldest_passed // step * step + step
    end = end if end <= until else until // step * step
    if start >= end:
        return stored
    labels = _labels(wanted)
    rolled_up = sum(each.sums.turns for each in Rollups(database).covering(start, end, labels, now))
    if (gone := rolled_up - _count(database, Filter(**labels), filed_at >= start, filed_at < end)) <= 0:
        return stored
    return stored + gone if wanted.model_dump(exclude_none=True).keys() <= {*labels, "since", "until"} else None


def _labels(wanted: Filter) -> dict[str, Any]:
    return wanted.model_dump(include=_ROLLUP_LABELS, exclude_none=True)


def _count(database: Database, wanted: Filter, *more: sa.ColumnElement[bool]) -> int:
    query = sa.select(sa.func.count()).select_from(table).where(*conditions(database, wanted), *more)
    with database.reading() as connection:
        return connection.execute(query).scalar_one()


def _oldest(database: Database, *, failed: bool) -> float:
    """Return how far back retention has kept such turns. Reviewed ones and backfill outlast others of their age."""
    query = sa.select(filed_at).where(table.c.failed == failed, table.c.backfill_at.is_(None), ~_REVIEWED)
    with database.reading() as connection:
        # The index goes by the senders' clocks, so its first turn need not be the first that arrived.
        at: float = min(connection.scalars(query.order_by(table.c.started_at).limit(100)), default=math.inf)
    return at
