"""Makes a request's chunks fit to be stored: masked, and with no endless value."""

from __future__ import annotations

from collections.abc import Collection

from tracegrade.assembly.dialects import MARKERS
from tracegrade.ingest.otlp.chunks import Chunk, Export
from tracegrade.ingest.otlp.rewriting import Rewrite, rewrite_chunk
from tracegrade.store.inbox import Arrival

MOST_CHARACTERS = 8 << 20
_CUT_MARK = "...[truncated]"


class Admission:
    def __init__(self, mask: Collection[str], key: bytes) -> None:
        self._mask: Rewrite | None = None
        if mask:
            from tracegrade.ingest.masking import Masker

            self._mask = Masker(mask, key).mask_attribute

    def admit(self, chunk: Chunk, at: float, export: Export) -> Arrival:
        # Masking comes before the cut, since half a value is no longer recognised.
        if self._mask:
            rewrite_chunk(chunk, self._mask)
        arrival = Arrival.of(chunk, at, MARKERS)
        if arrival.size <= MOST_CHARACTERS or all(
            len(encoded) <= MOST_CHARACTERS for *origin, items in chunk.groups for encoded in (*origin, *items)
        ):
            return arrival

        def shorten(text: str, key: str) -> str:
            if len(text) <= MOST_CHARACTERS or key == "service.name":
                return text
            export.values_cut += 1
            chunk.cut = True
            return text[: MOST_CHARACTERS - len(_CUT_MARK)] + _CUT_MARK

        rewrite_chunk(chunk, shorten)
        return Arrival.of(chunk, at, MARKERS)
