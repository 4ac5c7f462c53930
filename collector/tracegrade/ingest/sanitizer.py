"""Prepares chunks for the store: masks them, truncates very long values, and compresses them."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from tracegrade.config import Config
from tracegrade.ingest.markers import has_agent_marker, has_turn_marker
from tracegrade.ingest.masking import Masker
from tracegrade.ingest.otlp.chunks import Chunk, Export, Signal
from tracegrade.ingest.otlp.rewriting import rewrite_chunk
from tracegrade.store.compression import pack
from tracegrade.store.inbox import Arrival
from tracegrade.store.schema import service_key

_MAX_CHARACTERS = 8 << 20
_TRUNCATION_MARK = "...[truncated]"


class Sanitizer:
    """Masks the kinds of sensitive value in the config's `mask`, and truncates values over the length limit."""

    def __init__(self, config: Config, key: bytes) -> None:
        self._masker = Masker(config.mask, key, _allowed(config)) if config.mask else None

    def mask(self, text: str, name: str) -> str:
        """Mask a text as if it were the value of the attribute `name`."""
        return self._masker.mask_value(text, name, {}) if self._masker else text

    def prepare(self, chunks: Sequence[Chunk], at: float, export: Export) -> list[Arrival]:
        """Return the chunks ready to be stored, and count their truncated values in `export`."""
        # Mask before truncating, since half of a sensitive value is no longer recognised.
        if self._masker:
            for chunk in chunks:
                self._masker.mask_chunk(chunk)
        return [self._packed(chunk, at, export) for chunk in chunks]

    def _packed(self, chunk: Chunk, at: float, export: Export) -> Arrival:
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


def _allowed(config: Config) -> list[str]:
    """Return `data_leak`'s patterns for values that may be shown. They could not match a placeholder."""
    entries = [entry for name, entry in config.evaluators.items() if (entry.type or name) == "data_leak"]
    return [pattern for entry in entries if entry.enabled for pattern in (entry.model_extra or {}).get("allow", ())]


def pack_chunk(chunk: Chunk, at: float) -> Arrival:
    """Encode and compress a chunk that was received at time `at`."""
    encoded = msgspec.msgpack.encode(chunk.groups)
    return Arrival(
        key=(chunk.trace_id, service_key(chunk.service)),
        at=at,
        body=pack(encoded, short_lived=True),
        size=len(encoded),
        is_logs=chunk.signal is Signal.LOGS,
        has_root=chunk.has_root,
        has_agent=has_agent_marker(encoded),
        items=sum([len(items) for _, _, items in chunk.groups]),
        truncated=chunk.truncated,
        ends_turn=not chunk.has_root and has_turn_marker(encoded),
    )
