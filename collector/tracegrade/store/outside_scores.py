"""Scores from outside, from their acknowledgement until they are written into their invocation's record."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from tracegrade.durations import DAY, HOUR
from tracegrade.store.database import Database, among, execute_many, in_slices
from tracegrade.store.inbox import State
from tracegrade.store.record import Rating
from tracegrade.store.schema import invocations, key_of, parts, score_names, scores
from tracegrade.store.verdicts import has_outcome

MAX_NAMES = 50
_NAME_SECONDS = 30 * DAY
_MIN_RETRY_SECONDS = 5
_TURNS_SEARCHED = 500
_ROWS_AT_ONCE = 1000


class SentScore(msgspec.Struct, frozen=True, omit_defaults=True):
    """A rating with what it names: a trace, a span or invocation in one, or a conversation."""

    rating: Rating
    trace_id: bytes = b""
    span_id: bytes = b""
    session_id: str = ""
    service: str = ""
    """Set if only this service's invocations are meant."""

    @property
    def target(self) -> int:
        return target_of(self.trace_id or self.session_id)

    @property
    def key(self) -> int:
        """Equal for a score and the one that it replaces."""
        return key_of(
            msgspec.msgpack.encode([self.target, self.span_id, self.service, self.rating.name, self.rating.rater])
        )


class SessionTurn(NamedTuple):
    """An invocation of a conversation, and whether it has a result under the name that was asked for."""

    started_at: int
    trace_id: bytes
    has_result: bool


class Unmatched(NamedTuple):
    """The scores that have not found their invocation, with the one that has waited longest."""

    total: int
    oldest: SentScore
    since: float


_DECODER = msgspec.json.Decoder(SentScore)
_WAKE = (
    scores.update()
    .where(
        scores.c.key.in_(
            sa.select(scores.c.key)
            .where(among(scores.c.target, "targets"), sa.cast(scores.c.tried, sa.Integer) == 1)
            .with_for_update(skip_locked=True)
        )
    )
    .values(tried=False, due_at=0.0)
)
_ANY_TRIED = sa.select(scores.c.key).where(scores.c.tried == sa.true()).limit(1)
_COUNT = sa.select(sa.func.count()).select_from(scores)


def target_of(named: bytes | str) -> int:
    """Return the digest of a trace id or a session id, by which its scores are found."""
    return key_of(named if isinstance(named, bytes) else f"session:{named}".encode(errors="replace"))


class OutsideScores:
    """The queue of scores. One that finds no invocation is tried again when its trace or conversation gains one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        insert = database.insert(scores)
        self._add = insert.on_conflict_do_update(
            index_elements=[scores.c.key],
            set_={name: insert.excluded[name] for name in ("given_at", "body")},
            where=insert.excluded.given_at >= scores.c.given_at,
        )

    def add(self, sent: Sequence[SentScore], now: float, session_wait: float, declared: Collection[str]) -> set[str]:
        """Commit the scores. Returns the names that were left out, because too many are in use and not `declared`."""
        with self._database.writing() as connection:
            left_out = self._note_names(
                connection, [n for each in sent if (n := each.rating.name) not in declared], now
            )
            self.put(connection, [each for each in sent if each.rating.name not in left_out], now, session_wait)
        return left_out

    def put(self, connection: sa.Connection, sent: Iterable[SentScore], now: float, session_wait: float = 0) -> None:
        latest = {each.key: each for each in sorted(sent, key=lambda each: each.rating.at)}
        rows = [
            {
                "key": key,
                "target": each.target,
                "given_at": each.rating.at,
                "received_at": now,
                "due_at": now + session_wait if each.session_id else 0.0,
                "tried": False,
                "body": msgspec.json.encode(each),
            }
            for key, each in sorted(latest.items())
        ]
        execute_many(connection, self._add, rows)

    def due(self, now: float, limit: int) -> list[SentScore]:
        query = sa.select(scores.c.body).where(scores.c.due_at <= now).order_by(scores.c.due_at).limit(limit)
        with self._database.reading() as connection:
            return list(map(_DECODER.decode, connection.scalars(query)))

    def hold(self, connection: sa.Connection, sent: Sequence[SentScore]) -> set[int]:
        """Lock those that are still queued as they were read, and return their keys. It never waits for a lock."""
        query = sa.select(scores.c.key, scores.c.body).where(among(scores.c.key, "keys"))
        read = {each.key: each for each in sent}
        rows = connection.execute(query.with_for_update(skip_locked=True), {"keys": list(read)})
        return {key for key, body in rows if _DECODER.decode(body) == read[key]}

    def discard(self, connection: sa.Connection, keys: Collection[int]) -> None:
        connection.execute(scores.delete().where(scores.c.key.in_(keys)))

    def put_off(self, connection: sa.Connection, keys: Collection[int], now: float) -> None:
        """Try these again at twice their age, in case `wake` misses them."""
        due_at = sa.literal(2 * now + _MIN_RETRY_SECONDS, sa.Double) - scores.c.received_at
        connection.execute(scores.update().where(scores.c.key.in_(keys)).values(tried=True, due_at=due_at))

    def wake(self, connection: sa.Connection, named: Iterable[bytes | str]) -> None:
        """Make the scores due that were put off for lack of these traces or sessions."""
        if connection.scalar(_ANY_TRIED) is None:
            return
        for some in in_slices(list(set(map(target_of, named)))):
            connection.execute(_WAKE, {"targets": some})

    def unfinished(self, trace_ids: Sequence[bytes]) -> set[bytes]:
        """Return the traces of which some part is yet to be graded."""
        query = sa.select(parts.c.trace_id, parts.c.state).where(among(parts.c.trace_id, "traces"))
        with self._database.reading() as connection:
            rows = connection.execute(query, {"traces": trace_ids})
            return {trace_id for trace_id, state in rows if state in (State.WAITING, State.LEASED)}

    def turns(self, session_keys: Sequence[int], name: str) -> list[SessionTurn]:
        """Return the latest turns of the sessions, newest first."""
        column = invocations.c
        query = sa.select(column.started_at, column.trace_id, has_outcome(self._database, name, None))
        query = query.where(column.session_key.in_(session_keys)).order_by(column.started_at.desc())
        with self._database.reading() as connection:
            return [SessionTurn(*row) for row in connection.execute(query.limit(_TURNS_SEARCHED))]

    def count(self, *, tried: bool) -> int:
        with self._database.reading() as connection:
            return connection.scalar(_COUNT.where(scores.c.tried == tried)) or 0

    def unmatched(self) -> Unmatched | None:
        query = sa.select(scores.c.body, scores.c.received_at).where(scores.c.tried).order_by(scores.c.received_at)
        with self._database.reading() as connection:
            row = connection.execute(query.limit(1)).first()
        return Unmatched(self.count(tried=True), _DECODER.decode(row[0]), row[1]) if row else None

    def expire(self, before: float, keep: int) -> int:
        """Delete some unmatched scores that came before that time or are not among the newest `keep`. Says how many."""
        arrived = sa.select(scores.c.received_at).where(scores.c.tried).order_by(scores.c.received_at.desc())
        with self._database.reading() as connection:
            before = max(before, connection.scalar(arrived.offset(keep).limit(1)) or before)
            old = sa.select(scores.c.key).where(scores.c.tried, scores.c.received_at <= before).limit(_ROWS_AT_ONCE)
            if connection.scalar(old.limit(1)) is None:
                return 0
        with self._database.writing() as connection:
            keys = connection.scalars(old.with_for_update(skip_locked=True)).all()
            self.discard(connection, keys)
        return len(keys)

    def _note_names(self, connection: sa.Connection, names: Sequence[str], now: float) -> set[str]:
        """Give the names a place each while there is one, and return the others. An unused name gives up its own."""
        if not names:
            return set()
        rows = connection.execute(sa.select(score_names)).all()
        seen = {name: at for name, at in rows if at > now - _NAME_SECONDS}
        new = [name for name in dict.fromkeys(names) if name not in seen]
        left_out = set(new[max(0, MAX_NAMES - len(seen)) :])
        stale = sorted(name for name in set(names) - left_out if seen.get(name, 0) < now - HOUR)
        execute_many(connection, self._database.upsert(score_names), [{"name": n, "seen_at": now} for n in stale])
        if len(rows) > len(seen):
            connection.execute(score_names.delete().where(score_names.c.seen_at <= now - _NAME_SECONDS))
        return left_out


def erase_scores(connection: sa.Connection, named: Iterable[bytes | str]) -> None:
    """Delete the waiting scores of these traces or sessions."""
    for some in in_slices(list(map(target_of, named))):
        connection.execute(scores.delete().where(scores.c.target.in_(some)))
