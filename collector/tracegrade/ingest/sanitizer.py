"""Prepares chunks for the store: masks them, truncates very long values, and compresses them."""

from __future__ import annotations

from collections.abc import Collection

import msgspec

from tracegrade.ingest.markers import has_agent_marker, has_turn_marker
from tracegrade.ingest.otlp.chunks import Chunk, Export, Signal
from tracegrade.ingest.otlp.rewriting import Rewrite, rewrite_chunk
from tracegrade.store.compression import pack
from tracegrade.store.inbox import Arrival
from tracegrade.store.schema import service_key

_MAX_CHARACTERS = 8 << 20
_TRUNCATION_MARK = "...[truncated]"


class Sanitizer:
    """Masks the kinds of sensitive value in `mask`, and truncates values that are over the length limit."""

    def __init__(self, mask: Collection[str], key: bytes) -> None:
        self._mask: Rewrite | None = None
        if mask:
            from tracegrade.ingest.masking import Masker

            self._mask = Masker(mask, key).mask_attribute

    def prepare(self, chunk: Chunk, at: float, export: Export) -> Arrival:
        # Mask before truncating, since half of a sensitive value is no longer recognised.
        """Return the chunk ready to be stored, and count its truncated values in `export`."""
        if self._mask:
            rewrite_chunk(chunk, self._mask)
        arrival = pack_chunk(chunk, at)
        if arrival.size <= _MAX_CHARACTERS or all(
            len(encoded) <= _MAX_CHARACTERS for *origin, items in chunk.groups for encoded in (*origin, *items)
        ):
            return arrival

        def truncate(text: str, key: str) -> str:
            if len(text) <= _MAX_CHARACTERS or key == "service.name":
                return text
            export.values_cut += 1
            chunk.truncated = True
            return text[: _MAX_CHARACTERS - len(_TRUNCATION_MARK)] + _TRUNCATION_MARK

        rewrite_chunk(chunk, truncate)
        return pack_chunk(chunk, at)


def pack_chunk(chunk: Chunk, at: float) -> Arrival:
    """Encode and compress a chunk that was received at time `at`."""
    encoded = msgspec.msgpack.encode(chunk.groups)
    return Arrival(
        key=(chunk.trace_id, service_key(chunk.service)),
        at=at,
        body=pack(encoded),
        size=len(encoded),
        is_logs=chunk.signal is Signal.LOGS,
        has_root=chunk.has_root,
        has_agent=has_agent_marker(encoded),
        items=sum([len(items) for _, _, items in chunk.groups]),
        truncated=chunk.truncated,
        ends_turn=not chunk.has_root and has_turn_marker(encoded),
    )
