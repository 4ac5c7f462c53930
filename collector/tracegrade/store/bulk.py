"""Statements that run for every trace. SQLAlchemy writes them, but its work on a row costs more than SQLite's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

Row = Mapping[str, Any]


class BulkStatement:
    """Values go to the driver as they are, so they must be bytes, text, numbers, truth values or None."""

    def __init__(self, dialect: sa.Dialect, statement: sa.UpdateBase) -> None:
        compiled = statement.compile(dialect=dialect)
        self._sql = str(compiled)
        self._constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
        self._in_driver_form: Callable[[Row], Any] = (
            itemgetter(*compiled.positiontup) if compiled.positiontup else lambda row: row
        )

    def run(self, connection: sa.Connection, rows: Sequence[Row]) -> int:
        """Return how many rows of the table were changed."""
        return connection.exec_driver_sql(self._sql, self._parameters(rows)).rowcount if rows else 0

    def _parameters(self, rows: Iterable[Row]) -> list[Any]:
        if self._constants:
            rows = [{**self._constants, **row} for row in rows]
        return list(map(self._in_driver_form, rows))
