"""Hourly and daily sums for each release, which outlive the traces."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from tracegrade.durations import DAY, HOUR
from tracegrade.store import schema
from tracegrade.store.behaviours import BEHAVIOURS
from tracegrade.store.database import Database
from tracegrade.store.regression_records import UNFINISHED, AgentKey
from tracegrade.store.schema import key_of
from tracegrade.store.score_queue import Observation
from tracegrade.store.search import label_matches
from tracegrade.text import OVERFLOW, Cap

_TABLE = schema.figures
RETENTION_SECONDS = {HOUR: 14 * DAY, DAY: 400 * DAY}
_MAX_RELEASES_PER_HOUR = 8
_READERS = {row.watch: row.read for row in BEHAVIOURS.values()}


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
    """Adds to, reads and expires the stored rollups."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._releases: dict[tuple[int, AgentKey], Cap] = {}
        insert = database.insert(_TABLE)
        sums = {name: _TABLE.c[name] + insert.excluded[name] for name in ("count", "passed", "total")}
        self._add = insert.on_conflict_do_update(index_elements=_TABLE.primary_key.columns, set_=sums)

    def rows(self, observations: Iterable[Observation]) -> list[dict[str, Any]]:
        """Sum the observations. This is apart from `add` so that it is not done while holding the write lock."""
        groups = defaultdict(list)
        for each in observations:
            groups[int(each.at // HOUR * HOUR), each.agent_key, each.release].append(each)
        rows: dict[tuple[int, int, int], dict[str, Any]] = {}
        for (hour, agent_key, release), group in groups.items():
            admitted = self._releases.setdefault((hour, agent_key), Cap(_MAX_RELEASES_PER_HOUR)).admits(release)
            labels = {**msgspec.structs.asdict(agent_key), "release": release if admitted else OVERFLOW}
            for name, sums in _sums(group).items():
                series = key_of(msgspec.json.encode([*labels.values(), name]))
                for seconds in (HOUR, DAY):
                    key = {"seconds": seconds, "start": hour // seconds * seconds, "series_key": series}
                    row = rows.setdefault((seconds, key["start"], series), {**key, **labels, "name": name})
                    for column, value in zip(("count", "passed", "total"), sums, strict=True):
                        row[column] = row.get(column, 0) + value
        return list(rows.values())

    def add(self, connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
        if rows:
            connection.execute(self._add, rows)

    def expire(self, connection: sa.Connection, now: float) -> None:
        self._releases = {key: cap for key, cap in self._releases.items() if key[0] > now - 2 * HOUR}
        for seconds, kept in RETENTION_SECONDS.items():
            connection.execute(_TABLE.delete().where(_TABLE.c.seconds == seconds, _TABLE.c.start < int(now - kept)))

    def read(self, seconds: int, since: float, wanted: Mapping[str, str | None]) -> list[Rollup]:
        """Return the periods that end after `since`, oldest first. `wanted` holds values for columns."""
        names = "start", "service", "environment", "agent", "release", "name", "count", "passed", "total"
        query = sa.select(*(_TABLE.c[name] for name in names))
        query = query.where(_TABLE.c.seconds == seconds, _TABLE.c.start > int(since - seconds))
        query = query.where(*(label_matches(_TABLE.c[column], value) for column, value in wanted.items() if value))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(_TABLE.c.start, _TABLE.c.series_key)).all()
        return [
            Rollup(row[0], AgentKey(*row[1:4]), row[4], row[5], row[6], row[7], max(0.0, row[8]))
            for row in rows
            if row[6]
        ]


def _sums(observations: Sequence[Observation]) -> dict[str, tuple[int, int, float]]:
    values: dict[str, list[float]] = defaultdict(list)
    failures: dict[str, int] = defaultdict(int)
    late_roots = 0
    for each in observations:
        for scored in each.scores:
            values[scored.evaluator].append(scored.score)
            if not scored.passed:
                failures[scored.evaluator] += 1
        for name, read in _READERS.items():
            if (value := read(each)) is not None:
                values[name].append(value)
        late_roots += each.behaviour.was_unfinished if each.behaviour else 0
    sums = {name: (len(seen), len(seen) - failures[name], float(sum(seen))) for name, seen in values.items()}
    for scored in (scored for each in observations for scored in each.withdrawn):
        count, passed, total = sums.get(scored.evaluator, (0, 0, 0.0))
        sums[scored.evaluator] = count - 1, passed - scored.passed, total - scored.score
    if late_roots:  # They are in the count already, as unfinished.
        count, passed, total = sums.get(UNFINISHED, (0, 0, 0.0))
        sums[UNFINISHED] = count, passed, total - late_roots
    return sums
