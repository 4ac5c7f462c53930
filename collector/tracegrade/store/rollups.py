"""Hourly and daily sums for each release and model of an agent, which outlive the traces."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import msgspec
import sqlalchemy as sa

from tracegrade.durations import DAY, HOUR
from tracegrade.store.compression import pack, unpack
from tracegrade.store.conditions import label_matches
from tracegrade.store.database import Database, in_slices
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.schema import key_of
from tracegrade.store.schema import rollups as table
from tracegrade.store.score_queue import Observation
from tracegrade.store.sums import Groups, Sums, sums_of, total_of, total_of_groups
from tracegrade.text import OVERFLOW, Cap

K = TypeVar("K")
RETENTION_SECONDS = {HOUR: 14 * DAY, DAY: 400 * DAY}
_LABELS = "service", "environment", "agent", "release", "model"
_MAX_RELEASES_PER_HOUR = _MAX_MODELS_PER_HOUR = 8
_MAX_NAMES = 200
_SUMS = msgspec.msgpack.Decoder(Sums)
# As tuples, which the garbage collector soon stops visiting. A comparison reads a hundred thousand of them.
_GROUPS = msgspec.msgpack.Decoder(dict[str, tuple[tuple[int, ...], tuple[int | float, ...]]])

Wanted = Mapping[str, str | None]
"""Values for `service`, `environment`, `agent`, `release` and `model`. None matches any."""


class Period(NamedTuple):
    """The sums of one release and model of an agent over an hour or a day."""

    start: int
    seconds: int
    agent_key: AgentKey
    release: str | None
    model: str | None
    sums: Sums
    groups: Groups
    """Empty unless they were asked for."""

    @property
    def times(self) -> tuple[float, float]:
        """When its first and last turns came. A rollup from before version 0.2.0 knows only its start."""
        return (self.sums.first_at, self.sums.last_at) if self.sums.last_at > 0 else (self.start, self.start)


@dataclass(frozen=True)
class Rollup:
    """The sums of one release's scores or behaviour over an hour or a day."""

    start: int
    agent_key: AgentKey
    release: str | None
    name: str
    """An evaluator, or a kind of behaviour."""
    count: int
    passed: int
    total: float


class Rollups:
    """Adds to, reads and expires the stored rollups. Only the leader may add, as that rewrites rows."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._caps: dict[tuple[int, AgentKey], tuple[Cap, Cap]] = {}
        self._save = database.upsert(table)

    def rows(self, observations: Iterable[Observation]) -> list[dict[str, Any]]:
        """Return the rows with the observations added. This is apart from `add`, which holds the write lock."""
        by_hour = defaultdict(list)
        for each in observations:
            by_hour[int(each.at // HOUR * HOUR), each.agent_key, each.release, each.model].append(each)
        labels: dict[int, tuple[str | None, ...]] = {}
        parts: dict[tuple[int, int, int], list[tuple[Sums, Groups]]] = defaultdict(list)
        for (hour, agent_key, *names), own in by_hour.items():
            caps = self._caps.setdefault((hour, agent_key), (Cap(_MAX_RELEASES_PER_HOUR), Cap(_MAX_MODELS_PER_HOUR)))
            admitted = [name if cap.admits(name) else OVERFLOW for cap, name in zip(caps, names, strict=True)]
            values = (*msgspec.structs.astuple(agent_key), *admitted)
            series, added = key_of(msgspec.json.encode(values)), sums_of(own)
            labels[series] = values
            for seconds in (HOUR, DAY):
                parts[seconds, hour // seconds * seconds, series].append(added)
        for key, stored in self._stored(parts.keys()).items():
            parts[key].insert(0, stored)
        return [
            {
                "seconds": seconds,
                "start": start,
                "series_key": series,
                **dict(zip(_LABELS, labels[series], strict=True)),
                "sums": msgspec.msgpack.encode(_bounded(total_of(sums for sums, _ in own))),
                "groups": pack(msgspec.msgpack.encode(total_of_groups(groups for _, groups in own))),
            }
            for (seconds, start, series), own in parts.items()
        ]

    def add(self, connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
        if rows:
            connection.execute(self._save, rows)

    def expire(self, connection: sa.Connection, now: float) -> None:
        self._caps = {key: caps for key, caps in self._caps.items() if key[0] > now - 2 * HOUR}
        for seconds, kept in RETENTION_SECONDS.items():
            connection.execute(table.delete().where(table.c.seconds == seconds, table.c.start < int(now - kept)))

    def periods(
        self, seconds: int, since: float, wanted: Wanted, until: float = math.inf, *, groups: bool = False
    ) -> list[Period]:
        """Return the hours or days that overlap the time from `since` to `until`, oldest first."""
        columns = table.c.start, *(table.c[name] for name in _LABELS), table.c.sums
        query = sa.select(*columns, table.c.groups if groups else sa.null())
        query = query.where(table.c.seconds == seconds, table.c.start > math.floor(since) - seconds)
        query = query.where(table.c.start < math.ceil(min(until, 2**62)))
        query = query.where(*matching(wanted))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(table.c.start, table.c.series_key)).all()
        return [
            Period(start, seconds, AgentKey(*agent), release, model, _SUMS.decode(sums), _groups(packed))
            for start, *agent, release, model, sums, packed in rows
        ]

    def covering(self, since: float, until: float, wanted: Wanted, now: float, *, groups: bool = False) -> list[Period]:
        """Return periods that cover the time once: whole days, and at its ends the hours, where those are kept."""
        first, last = since // DAY * DAY, math.inf if until >= now else math.ceil(until / DAY) * DAY
        hours_from = now - RETENTION_SECONDS[HOUR]
        first += DAY * (hours_from <= since != first)
        last -= DAY * (hours_from <= last - DAY < until < min(last, now))
        if first > last:
            return self.periods(HOUR, since, wanted, until, groups=groups)
        ranges = (HOUR, since, first), (DAY, first, last), (HOUR, last, until)
        return [
            period
            for seconds, start, end in ranges
            if start < end
            for period in self.periods(seconds, start, wanted, end, groups=groups)
        ]

    def names(self, label: str, wanted: Wanted) -> list[str | None]:
        """Return the values that a label has had, those with the latest traffic first."""
        column, start = table.c[label], table.c.start
        query = sa.select(column).where(table.c.seconds == DAY).group_by(column)
        query = query.where(*matching(wanted))
        query = query.order_by(sa.func.max(start).desc(), sa.func.min(start).desc(), column.desc())
        with self._database.reading() as connection:
            return list(connection.scalars(query))

    def starts(self, seconds: int, wanted: Wanted) -> list[int]:
        """Return the starts of the hours or days that had traffic."""
        query = sa.select(table.c.start).where(table.c.seconds == seconds).distinct()
        query = query.where(*matching(wanted))
        with self._database.reading() as connection:
            return list(connection.scalars(query))

    def read(self, seconds: int, since: float, wanted: Wanted) -> list[Rollup]:
        """Return each measure of each release in the periods that end after `since`. `name` chooses one measure."""
        parts = defaultdict(list)
        for each in self.periods(seconds, since, {key: wanted.get(key) for key in _LABELS}):
            parts[each.start, each.agent_key, each.release].append(each.sums)
        return [
            Rollup(*key, name, each.count, each.passed, max(0.0, each.total))
            for key, own in parts.items()
            for name, each in (own[0] if len(own) == 1 else total_of(own)).measures.items()
            if each.count > 0 and (wanted.get("name") or name) == name
        ]

    def _stored(self, keys: Iterable[tuple[int, int, int]]) -> dict[tuple[int, int, int], tuple[Sums, Groups]]:
        by_period = defaultdict(list)
        for seconds, start, series in keys:
            by_period[seconds, start].append(series)
        query = sa.select(table.c.series_key, table.c.sums, table.c.groups)
        with self._database.reading() as connection:
            return {
                (seconds, start, series): (_SUMS.decode(sums), _groups(packed))
                for (seconds, start), own in by_period.items()
                for some in in_slices(own)
                for series, sums, packed in connection.execute(
                    query.where(table.c.seconds == seconds, table.c.start == start, table.c.series_key.in_(some))
                )
            }


def matching(wanted: Wanted) -> list[sa.ColumnElement[bool]]:
    return [label_matches(table.c[name], value) for name, value in wanted.items() if value]


def _groups(packed: bytes | None) -> Groups:
    return _GROUPS.decode(unpack(packed)) if packed else {}


def _bounded(sums: Sums) -> Sums:
    """Keep only the commonest tools and failures, since senders choose their names."""
    sums.tools, sums.failures = _commonest(sums.tools), _commonest(sums.failures)
    return sums


def _commonest(counts: dict[K, int]) -> dict[K, int]:
    return dict(sorted([item for item in counts.items() if item[1]], key=lambda item: -item[1])[:_MAX_NAMES])
