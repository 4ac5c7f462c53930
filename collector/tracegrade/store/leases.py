"""Hands out parts that are ready. Results are written only while their lease still stands."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from msgspec import Struct

from tracegrade.store.database import Database, among
from tracegrade.store.inbox import PartKey, State, by_key, key_parameters
from tracegrade.store.schema import parts

LEASE_SECONDS = 20.0
BATCH_PARTS = 256
BATCH_BYTES = 8 << 20

# Building a query costs more than running it, and these run all the time.
_UNFINISHED = State.WAITING.value, State.LEASED.value
_KEY = parts.c.trace_id, parts.c.service_key
_IS_DUE = parts.c.wake_at <= sa.bindparam("now")
_NEXT_DUE = sa.select(
    *(sa.select(sa.func.min(parts.c.wake_at)).where(parts.c.state == state).scalar_subquery() for state in _UNFINISHED)
)
_DUE = (
    sa.select(*_KEY, parts.c.first_at, parts.c.last_at, parts.c.wake_at, parts.c.attempts, parts.c.size, parts.c.cut)
    .where(parts.c.state == sa.bindparam("state"), _IS_DUE)
    .order_by(parts.c.wake_at)
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True)
)
_HELD = (
    sa.select(*_KEY)
    .where(among(parts.c.trace_id, "traces"), parts.c.lease == sa.bindparam("lease"))
    .order_by(*_KEY)
    .with_for_update()
)
_BACKLOG = (
    sa.select(parts.c.state, sa.func.count(), sa.func.sum(sa.case((_IS_DUE, 1), else_=0)), sa.func.min(parts.c.wake_at))
    .where(parts.c.state.in_(_UNFINISHED))
    .group_by(parts.c.state)
)


class Part(Struct, frozen=True, gc=False):
    key: PartKey
    first_at: float
    last_at: float
    due_at: float
    attempts: int
    """Earlier claims that ended without a result."""
    cut: bool
    """Some of it was over a limit, and was not kept."""


@dataclass(frozen=True, slots=True)
class Claim:
    lease: int
    """Grows with the time of the claim."""
    parts: Sequence[Part]
    exhaustive: bool = False
    """It took every part that was ready."""


@dataclass(frozen=True, slots=True)
class Backlog:
    waiting: int = 0
    """For a root, or for the grace period to end."""
    ready: int = 0
    leased: int = 0
    lag_seconds: float = 0.0
    """How long the oldest ready part has been ready."""

    @property
    def total(self) -> int:
        return self.waiting + self.ready + self.leased


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def next_due(self) -> float:
        """Return when a part can next be claimed, as things stand."""
        with self._database.reading() as connection:
            return min((at for at in connection.execute(_NEXT_DUE).one() if at is not None), default=math.inf)

    def claim(self, now: float, most: int | None = None) -> Claim | None:
        most = most or BATCH_PARTS
        with self._database.writing() as connection:
            # A part whose lease lapsed may be what killed its worker, so it is retried alone.
            lapsed = connection.execute(_DUE, {"state": State.LEASED.value, "now": now, "most": 1}).all()
            rows = lapsed or connection.execute(_DUE, {"state": State.WAITING.value, "now": now, "most": most}).all()
            batch: list[Part] = []
            room = BATCH_BYTES
            for trace_id, service, first_at, last_at, due_at, attempts, size, cut in rows:
                room -= size
                if batch and room < 0:
                    break
                batch.append(Part((trace_id, service), first_at, last_at, due_at, attempts, cut))
            if not batch:
                return None
            lease = time.time_ns() // 1_000_000 << 20 | secrets.randbits(20)
            leased = {"state": State.LEASED.value, "lease": lease, "wake_at": now + LEASE_SECONDS}
            _update(connection, [part.key for part in batch], {**leased, "attempts": parts.c.attempts + 1})
        return Claim(lease, batch, exhaustive=not lapsed and len(batch) == len(rows) < most)

    def renew(self, claim: Claim, now: float) -> None:
        with self._database.writing() as connection:
            _update(connection, self.hold(connection, claim), {"wake_at": now + LEASE_SECONDS})

    def hold(self, connection: sa.Connection, claim: Claim) -> set[PartKey]:
        """Lock and return the claim's parts that are still its own."""
        held = connection.execute(_HELD, {"traces": [part.key[0] for part in claim.parts], "lease": claim.lease})
        return {(trace_id, service) for trace_id, service in held.all()}

    def release(self, connection: sa.Connection, keys: Collection[PartKey], state: State, wake_at: float) -> None:
        """End the lease on parts that `hold` returned."""
        _update(connection, keys, {"state": state.value, "wake_at": wake_at, "lease": None, "attempts": 0})

    def requeue(self, connection: sa.Connection, due: Mapping[PartKey, float]) -> None:
        """End the lease on parts that `hold` returned, and have each wait until its own time."""
        if due:
            values = {"state": State.WAITING.value, "wake_at": sa.bindparam("due"), "lease": None, "attempts": 0}
            rows = [{**key, "due": at} for key, at in zip(key_parameters(list(due)), due.values(), strict=True)]
            connection.execute(parts.update().where(by_key(parts)).values(values), rows)

    def reopen(self, connection: sa.Connection, keys: Collection[PartKey], now: float) -> None:
        """Have settled parts built again, if their spans are still kept."""
        if keys:
            update = parts.update().where(by_key(parts), parts.c.state == State.SETTLED.value)
            connection.execute(update.values(state=State.WAITING.value, wake_at=now), key_parameters(sorted(keys)))

    def lapse(self, now: float, lease: int | None = None) -> None:
        """Let a lease, or all of them, lapse now, because the holder is known to be dead."""
        update = parts.update().where(parts.c.state == State.LEASED.value).values(wake_at=now)
        with self._database.writing() as connection:
            connection.execute(update if lease is None else update.where(parts.c.lease == lease))

    def has_earlier(self, claim: Claim, now: float) -> bool:
        """Say whether a claim made before this one, on any of its services, is still being worked on."""
        query = sa.select(parts.c.lease).where(
            parts.c.state == State.LEASED.value,
            parts.c.wake_at > now,
            parts.c.lease < claim.lease,
            parts.c.service_key.in_({part.key[1] for part in claim.parts}),
        )
        with self._database.reading() as connection:
            return connection.execute(query.limit(1)).first() is not None

    def was_overtaken(self, claim: Claim) -> bool:
        """Say whether parts that were due before all of the claim's have been put back in the queue."""
        query = sa.select(parts.c.wake_at).where(
            parts.c.state == State.WAITING.value,
            parts.c.wake_at < min(part.due_at for part in claim.parts),
            parts.c.service_key.in_({part.key[1] for part in claim.parts}),
        )
        with self._database.reading() as connection:
            return connection.execute(query.limit(1)).first() is not None

    def backlog(self, now: float) -> Backlog:
        with self._database.reading() as connection:
            rows = {state: rest for state, *rest in connection.execute(_BACKLOG, {"now": now})}
        queued, ready, oldest = rows.get(State.WAITING, (0, 0, now))
        return Backlog(queued - ready, ready, rows.get(State.LEASED, (0,))[0], max(0.0, now - oldest))


def _update(connection: sa.Connection, keys: Collection[PartKey], values: Mapping[str, object]) -> None:
    """One statement for each service, which is far cheaper than one for each part."""
    by_service: dict[int, list[bytes]] = {}
    for trace_id, service in keys:
        by_service.setdefault(service, []).append(trace_id)
    for service, trace_ids in by_service.items():
        chosen = among(parts.c.trace_id, "traces") & (parts.c.service_key == service)
        connection.execute(parts.update().where(chosen).values(dict(values)), {"traces": trace_ids})
