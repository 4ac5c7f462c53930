"""The queue of parts to grade. A part is one service's spans in one trace; workers lease them in batches."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from msgspec import Struct

from tracegrade.store.database import Database, among, execute_many
from tracegrade.store.inbox import PartKey, State, by_key, key_parameters
from tracegrade.store.leases import LeasedTable, new_token
from tracegrade.store.schema import parts

BATCH_PARTS = 512
BATCH_BYTES = 8 << 20

_LEASES = LeasedTable(parts, parts.c.lease, parts.c.wake_at)
# These queries are built once, because building one costs more than running it.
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
    .limit(sa.bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_HELD = (
    sa.select(*_KEY)
    .where(among(parts.c.trace_id, "traces"), parts.c.lease == sa.bindparam("lease"))
    .order_by(*_KEY)
    .with_for_update()
)
_CHOSEN = among(parts.c.trace_id, "traces") & (parts.c.service_key == sa.bindparam("service"))
_CLAIM = (
    _LEASES.claim(sa.bindparam("token"), sa.bindparam("now", type_=sa.Double))
    .values(state=State.LEASED.value, attempts=parts.c.attempts + 1)
    .where(_CHOSEN)
)
_RELEASE = _LEASES.release(sa.bindparam("token"), sa.bindparam("due")).values(state=sa.bindparam("next"), attempts=0)
_RELEASE_CHOSEN, _RELEASE_ONE = _RELEASE.where(_CHOSEN), _RELEASE.where(by_key(parts))
_BACKLOG = (
    sa.select(parts.c.state, sa.func.count(), sa.func.sum(sa.case((_IS_DUE, 1), else_=0)), sa.func.min(parts.c.wake_at))
    .where(parts.c.state.in_(_UNFINISHED))
    .group_by(parts.c.state)
)


class Part(Struct, frozen=True, gc=False):
    """One service's spans in one trace, as the queue knows them."""

    key: PartKey
    first_at: float
    last_at: float
    due_at: float
    attempts: int
    """Earlier claims that ended without a result."""
    cut: bool
    """Some of it was over a limit, and was not kept."""
    size: int = 0


@dataclass(frozen=True, slots=True)
class Claim:
    """A batch of parts under one lease."""

    lease: int
    """The token. A later claim has a larger one."""
    parts: Sequence[Part]
    exhaustive: bool = False
    """It took every part that was ready."""


@dataclass(frozen=True, slots=True)
class Backlog:
    """How many parts are unfinished, by stage."""

    waiting: int = 0
    """For a root, or for the grace period to end."""
    ready: int = 0
    leased: int = 0
    lag_seconds: float = 0.0
    """How long the oldest ready part has been ready."""

    @property
    def total(self) -> int:
        return self.waiting + self.ready + self.leased


class PartQueue:
    """Leases ready parts to workers, the longest due first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def next_due(self) -> float:
        """Return when a part can next be claimed, as things stand."""
        with self._database.reading() as connection:
            return min((at for at in connection.execute(_NEXT_DUE).one() if at is not None), default=math.inf)

    def claim(self, now: float, limit: int | None = None) -> Claim | None:
        """Lease a batch of up to `limit` parts, or return None if none is ready."""
        limit = limit or BATCH_PARTS
        with self._database.writing() as connection:
            # A part whose lease expired may be what killed its worker, so it is retried alone.
            expired = connection.execute(_DUE, {"state": State.LEASED.value, "now": now, "limit": 1}).all()
            rows = expired or connection.execute(_DUE, {"state": State.WAITING.value, "now": now, "limit": limit}).all()
            batch: list[Part] = []
            bytes_left = BATCH_BYTES
            for trace_id, service, first_at, last_at, due_at, attempts, size, cut in rows:
                bytes_left -= size
                if batch and bytes_left < 0:
                    break
                batch.append(Part((trace_id, service), first_at, last_at, due_at, attempts, cut, size))
            if not batch:
                return None
            lease = new_token()
            _run(connection, _CLAIM, [part.key for part in batch], token=lease, now=now)
        return Claim(lease, batch, exhaustive=not expired and len(batch) == len(rows) < limit)

    def renew(self, claim: Claim, now: float) -> None:
        with self._database.writing() as connection:
            _run(connection, _LEASES.renew(claim.lease, now).where(_CHOSEN), self.hold(connection, claim))

    def hold(self, connection: sa.Connection, claim: Claim) -> set[PartKey]:
        """Lock and return the claim's parts that its lease still covers."""
        held = connection.execute(_HELD, {"traces": [part.key[0] for part in claim.parts], "lease": claim.lease})
        return {(trace_id, service) for trace_id, service in held.all()}

    def release(
        self, connection: sa.Connection, claim: Claim, keys: Collection[PartKey], state: State, wake_at: float
    ) -> None:
        """End the lease on finished parts, which stay in `state` until `wake_at`."""
        _run(connection, _RELEASE_CHOSEN, keys, token=claim.lease, due=wake_at, next=state.value)

    def requeue(self, connection: sa.Connection, claim: Claim, due: Mapping[PartKey, float]) -> None:
        """End the lease on unfinished parts, each of which can be claimed again at its own time."""
        rows = [
            {**key, "token": claim.lease, "due": at, "next": State.WAITING.value}
            for key, at in zip(key_parameters(list(due)), due.values(), strict=True)
        ]
        execute_many(connection, _RELEASE_ONE, rows)

    def reopen(self, connection: sa.Connection, keys: Collection[PartKey], now: float) -> None:
        """Queue settled parts to be rebuilt, if their spans are still kept."""
        if keys:
            update = parts.update().where(by_key(parts), parts.c.state == State.SETTLED.value)
            connection.execute(update.values(state=State.WAITING.value, wake_at=now), key_parameters(sorted(keys)))

    def revoke(self, now: float, lease: int | None = None) -> None:
        """Free the parts of one lease, or of all, whose holder is known to be dead. The attempt still counts."""
        update = _LEASES.revoke(now) if lease is None else _LEASES.release(lease, now)
        with self._database.writing() as connection:
            connection.execute(update.where(parts.c.state == State.LEASED.value))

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

    def has_longer_unfinished(self, claim: Claim, service: int, spans: int, begun_by: float) -> bool:
        """Say whether the service has an unfinished part outside the claim with no root, or with more spans."""
        query = sa.select(parts.c.wake_at).where(
            parts.c.state.in_(_UNFINISHED),
            parts.c.service_key == service,
            parts.c.first_at <= begun_by,
            parts.c.lease.is_distinct_from(claim.lease),
            ~parts.c.has_root | (parts.c.spans > spans),
        )
        with self._database.reading() as connection:
            return connection.execute(query.limit(1)).first() is not None

    def backlog(self, now: float) -> Backlog:
        with self._database.reading() as connection:
            rows = {state: rest for state, *rest in connection.execute(_BACKLOG, {"now": now})}
        queued, ready, oldest = rows.get(State.WAITING, (0, 0, now))
        return Backlog(queued - ready, ready, rows.get(State.LEASED, (0,))[0], max(0.0, now - oldest))


def _run(connection: sa.Connection, update: sa.Update, keys: Collection[PartKey], **values: float) -> None:
    """Apply an update of `_CHOSEN` parts, with one statement for each service: far cheaper than one for each part."""
    by_service: dict[int, list[bytes]] = {}
    for trace_id, service in keys:
        by_service.setdefault(service, []).append(trace_id)
    for service, trace_ids in by_service.items():
        connection.execute(update, {"traces": trace_ids, "service": service, **values})
