"""Replaces the sensitive values in a chunk with placeholders."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cache, partial
from itertools import islice

import msgspec

from tracegrade.ingest.otlp.chunks import Chunk
from tracegrade.ingest.otlp.rewriting import Rewrite, rewrite_chunk
from tracegrade.store.mask_key import IDENTITY_KEY
from tracegrade.store.user_ids import USER_KEYS
from tracegrade_evals.safety import TextMasker

# Never masked: these decide which service and release a span belongs to.
_UNMASKED = frozenset({"service.name", "service.version"})
# These attributes tell conversations and users apart, so they get the long hash even where there is no key.
_IDENTITY = re.compile(r"(?:session|conversation|thread|user)[._]?id$", re.IGNORECASE)
# Each value whose repeats are sought costs a pass over the chunk.
_MAX_REPEATED_VALUES = 64
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


class Masker:
    """Masks the given kinds of value, except those that match a pattern in `keep`. Equal values are masked alike."""

    def __init__(self, kinds: Collection[str], key: bytes, keep: Sequence[str] = ()) -> None:
        self._texts, self._key = TextMasker(kinds, keep), key

    def mask_value(self, text: str, name: str, found: dict[str, str]) -> str:
        """Mask the value of the attribute `name`, and note in `found` what was replaced."""
        key = self._key or (IDENTITY_KEY if name in USER_KEYS or _IDENTITY.search(name) else b"")
        return text if name in _UNMASKED else self._texts.mask(text, name, key, found)

    def mask_chunk(self, chunk: Chunk) -> None:
        """Mask the chunk in place. Only the items that a scan of their bytes cannot clear are decoded."""
        if not self._texts.may_hold_value(_joined(chunk)):
            return
        found: dict[str, str] = {}
        mask = cache(_once_per_message(partial(self.mask_value, found=found)))  # Spans repeat each other's texts.
        rewrite_chunk(chunk, mask, self._texts.may_hold_value)
        # A password is recognised only where it has a label, so look for it in the other places too.
        masked, sought = _joined(chunk), islice(found, _MAX_REPEATED_VALUES)
        if left := {value: found[value] for value in sought if value.encode(errors="replace") in masked}:
            rewrite_chunk(chunk, lambda text, name: text if name in _UNMASKED else self._texts.mask_repeats(text, left))


def _once_per_message(mask: Rewrite) -> Rewrite:
    """Mask only what is new in a JSON list that continues the last one of its name, as a model's input does."""
    latest: dict[str, tuple[str, str]] = {}

    def mask_new(text: str, name: str) -> str:
        opening, masked_opening = latest.get(name, ("", ""))
        continues = opening and text.startswith((",{", ", {"), len(opening)) and text.startswith(opening)
        new = f"[{text[len(opening) + 1 :]}" if continues else text
        if not _is_list_of_objects(new):
            return mask(text, name)
        masked = f"{masked_opening},{mask(new, name)[1:]}" if continues else mask(text, name)
        latest[name] = text[:-1], masked[:-1]
        return masked

    return mask_new


def _is_list_of_objects(text: str) -> bool:
    try:
        return text.startswith(("[{", "[ {")) and text.endswith("}]") and bool(_check_json(text))
    except (ValueError, RecursionError):
        return False


def _joined(chunk: Chunk) -> bytes:
    # Leave out a span's start, up to its id. With its tag, one id in 256 would pass for a long integer.
    start = b"\n\x10" + chunk.trace_id + b"\x12\x08"
    return b"\n".join([each.removeprefix(start) for *origin, items in chunk.groups for each in (*origin, *items)])
