"""Keeps the short form of a large turn in its invocation's row, so that whatever deletes the one deletes the other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import sqlalchemy as sa

from tracegrade.store.compression import pack, unpack
from tracegrade.store.database import Database
from tracegrade.store.record import Record, decode, split_id
from tracegrade.store.record_rows import BY_KEY, KEY_AND_RECORD, among_keys
from tracegrade.store.schema import invocations as table
from tracegrade_evals.abridging import VERSION, AbridgedTurn, Digest

_ROWS_PER_READ = 50


class Abridged(msgspec.Struct, frozen=True):
    """A large turn as it is stored for later ones. Its digest is stored apart, and read only if there is room."""

    turn: AbridgedTurn
    opens_session: bool
    whole_size: int
    digest_size: int
    version: int = VERSION


_ENCODER, _DECODER = msgspec.json.Encoder(enc_hook=dict), msgspec.json.Decoder(Abridged)
_DIGEST_DECODER = msgspec.msgpack.Decoder(Digest)


def columns_of(abridged: Abridged) -> dict[str, Any]:
    alone = msgspec.structs.replace(abridged, turn=replace(abridged.turn, digest=None))
    digest = abridged.turn.digest and msgspec.msgpack.encode(abridged.turn.digest)  # Hashes do not compress.
    return {"abridged": pack(_ENCODER.encode(alone)), "digest": digest}


class AbridgedTurns:
    """Reads earlier turns without their large records, where that is possible."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def shortest(self, ids: Sequence[str]) -> Iterator[Abridged | Record | None]:
        """Yield each turn's short form, or else its record, or None if it is gone. They are read as they are needed."""
        for start in range(0, len(ids), _ROWS_PER_READ):
            keys = [split_id(each) for each in ids[start : start + _ROWS_PER_READ]]
            with self._database.reading() as connection:
                found = connection.execute(sa.select(*KEY_AND_RECORD, table.c.abridged).where(*among_keys(keys)))
                rows = {(row.trace_id, row.span_id): row for row in found}
            for key in keys:
                if (row := rows.get(key)) is None:
                    yield None
                elif row.abridged and (abridged := _current(row.abridged)):
                    yield abridged
                else:
                    stored = row.record or self._column(table.c.record, key)
                    yield decode(stored) if stored else None

    def record(self, invocation_id: str) -> Record | None:
        stored = self._column(table.c.record, split_id(invocation_id))
        return decode(stored) if stored else None

    def digest(self, invocation_id: str) -> Digest | None:
        stored = self._column(table.c.digest, split_id(invocation_id))
        return _DIGEST_DECODER.decode(stored) if stored else None

    def save(self, invocation_id: str, revision: int, abridged: Abridged) -> None:
        """Add the short form to a stored turn, unless that has changed or gone since it was read."""
        trace_id, span_id = split_id(invocation_id)
        update = table.update().where(BY_KEY, table.c.revision == revision).values(columns_of(abridged))
        with self._database.writing() as connection:
            connection.execute(update, {"trace": trace_id, "span": span_id})

    def _column(self, column: sa.Column[bytes], key: tuple[bytes, bytes]) -> bytes | None:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(column).where(BY_KEY), {"trace": key[0], "span": key[1]})


def _current(stored: bytes) -> Abridged | None:
    """Decode a short form, unless another version made it."""
    try:
        abridged = _DECODER.decode(unpack(stored))
    except msgspec.ValidationError:
        return None
    return abridged if abridged.version == VERSION else None
