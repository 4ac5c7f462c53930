"""Hourly and daily sums for each release, which outlive the traces."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from tracegrade.regression.model import STEPS, TOKENS
from tracegrade.regression.observation import Observation, Subject
from tracegrade.store.database import Database
from tracegrade.store.schema import figures, key_of
from tracegrade.store.search import label_matches
from tracegrade.text import OVERFLOW, Cap

HOUR, DAY = 3600, 86_400
KEPT_SECONDS = {HOUR: 14 * DAY, DAY: 400 * DAY}
_MOST_RELEASES_AN_HOUR = 8


@dataclass(frozen=True)
class Figure:
    start: int
    subject: Subject
    release: str | None
    name: str
    """An evaluator, or a kind of behaviour."""
    count: int
    passed: int
    total: float


class Figures:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._releases: dict[tuple[int, Subject], Cap] = {}
        insert = database.insert(figures)
        sums = {name: figures.c[name] + insert.excluded[name] for name in ("count", "passed", "total")}
        self._add = insert.on_conflict_do_update(index_elements=figures.primary_key.columns, set_=sums)

    def rows(self, observations: Iterable[Observation]) -> list[dict[str, Any]]:
        """Sum the observations. This is apart from `add` so that it is not done while holding the write lock."""
        groups = defaultdict(list)
        for each in observations:
            groups[int(each.at // HOUR * HOUR), each.subject, each.release].append(each)
        rows: dict[tuple[int, int, int], dict[str, Any]] = {}
        for (hour, subject, release), group in groups.items():
            admitted = self._releases.setdefault((hour, subject), Cap(_MOST_RELEASES_AN_HOUR)).admits(release)
            labels = {**msgspec.structs.asdict(subject), "release": release if admitted else OVERFLOW}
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
        for seconds, kept in KEPT_SECONDS.items():
            connection.execute(figures.delete().where(figures.c.seconds == seconds, figures.c.start < int(now - kept)))

    def read(self, seconds: int, since: float, wanted: Mapping[str, str | None]) -> list[Figure]:
        """Return the periods that end after `since`, oldest first. `wanted` holds values for columns."""
        names = "start", "service", "environment", "agent", "release", "name", "count", "passed", "total"
        query = sa.select(*(figures.c[name] for name in names))
        query = query.where(figures.c.seconds == seconds, figures.c.start > int(since - seconds))
        query = query.where(*(label_matches(figures.c[column], value) for column, value in wanted.items() if value))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(figures.c.start, figures.c.series_key)).all()
        return [Figure(row[0], Subject(*row[1:4]), *row[4:]) for row in rows]


def _sums(observations: Iterable[Observation]) -> dict[str, tuple[int, int, float]]:
    values: dict[str, list[float]] = defaultdict(list)
    failures: dict[str, int] = defaultdict(int)
    for each in observations:
        for scored in each.scores:
            values[scored.evaluator].append(scored.score)
            if not scored.passed:
                failures[scored.evaluator] += 1
        if each.behaviour:
            values[STEPS].append(each.behaviour.steps)
            if each.behaviour.tokens is not None:
                values[TOKENS].append(each.behaviour.tokens)
    return {name: (len(seen), len(seen) - failures[name], float(sum(seen))) for name, seen in values.items()}
