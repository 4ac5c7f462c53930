"""Replaces the sensitive values in a chunk with placeholders, keeping any JSON valid."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import islice

from tracegrade.ingest.otlp.chunks import Chunk
from tracegrade.ingest.otlp.rewriting import rewrite_chunk
from tracegrade_evals.analysis.personal.finders import cookies
from tracegrade_evals.analysis.personal.placeholders import placeholder
from tracegrade_evals.analysis.personal.sensitive import find_in_field, hint_for, is_distinctive, occurrences
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.analysis.text.patterns import matches_whole, occurs_in

# Never masked: these decide which service and release a span belongs to.
_UNMASKED_KEYS = frozenset({"service.name", "service.version"})
# These attributes tell conversations and users apart, so they get the long hash even where there is no key.
_IDENTITY = re.compile(r"(?:session|conversation|thread|user)[._]?id$", re.IGNORECASE)
_PUBLIC_KEY = b"identity"
# An attribute's integer, as protobuf encodes one of 13 digits or more.
_LONG_INTEGER_HINT = r"[\x0a\x12\x2a][\x08-\x0a]\x18"
_MIN_VALUE_LENGTH = 3
_LABEL_LENGTH = 64
_MAX_JSON_DEPTH = 8
# Each value whose repeats are sought costs a pass over the chunk.
_MAX_REPEATED_VALUES = 64
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')


class Masker:
    """Masks the given kinds of value, except those that match a pattern in `keep`. Equal values are masked alike."""

    def __init__(self, kinds: Collection[str], key: bytes, keep: Sequence[str] = ()) -> None:
        self._kinds, self._key, self._keep = kinds, key, keep
        self._may_hold_value = partial(occurs_in, f"{hint_for(kinds)}|{_LONG_INTEGER_HINT}")

    def mask_chunk(self, chunk: Chunk) -> None:
        """Mask the chunk in place. Only the items that a scan of their bytes cannot clear are decoded."""
        if not self._may_hold_value(_joined(chunk)):
            return
        found: dict[str, str] = {}
        done: dict[tuple[str, str], str] = {}

        def mask_once(text: str, key: str) -> str:
            # Spans repeat each other's names and messages.
            if (text, key) not in done:
                done[text, key] = self._mask_attribute(text, key, found)
            return done[text, key]

        rewrite_chunk(chunk, mask_once, self._may_hold_value)
        # A password is recognised only where it has a label, so look for it in the other places too.
        masked = _joined(chunk)
        sought = islice(filter(is_distinctive, found), _MAX_REPEATED_VALUES)
        if repeats := {value: found[value] for value in sought if value.encode(errors="replace") in masked}:
            rewrite_chunk(chunk, partial(_mask_repeats, repeats))

    def _mask_attribute(self, text: str, key: str, found: dict[str, str]) -> str:
        """Return the text masked, and add each value in it to `found`, with its placeholder."""

        def mask(text: str, label: str) -> str:
            secret = self._key or (_PUBLIC_KEY if _IDENTITY.search(key) else b"")
            spans = []
            for kind, start, end in find_in_field(text, label, self._kinds):
                value = text[start:end]
                if not any(matches_whole(pattern, value) for pattern in self._keep):
                    spans.append((start, end, placeholder(kind, value, secret)))
                    found.setdefault(value, spans[-1][2])
            return replace_spans(text, spans)

        def is_wanted(text: str, label: str) -> bool:
            if not self._may_hold_value(f"{label}{text}".encode(errors="replace")):
                return False
            if "ookies" in label or "ookies" in text:
                # The cookies of an object are too far from its name to be known one by one.
                found.update(self._cookies(f"{label}{text}"))
            return True

        if key in _UNMASKED_KEYS:
            return text
        return _rewrite_text(text, f"{key[-_LABEL_LENGTH:]}: " if key else "", is_wanted, mask)

    def _cookies(self, text: str) -> dict[str, str]:
        values = [text[start:end] for start, end in cookies(text)] if "secret" in self._kinds else []
        return {value: placeholder("secret", value, self._key) for value in values}


def _joined(chunk: Chunk) -> bytes:
    return b"\n".join([encoded for resource, scope, items in chunk.groups for encoded in (resource, scope, *items)])


def _mask_repeats(repeats: dict[str, str], text: str, key: str) -> str:
    def mask(text: str, _: str) -> str:
        spans = [(start, end, masked) for value, masked in repeats.items() for start, end in occurrences(value, text)]
        return replace_spans(text, sorted(spans, key=lambda span: (span[0], -span[1])))

    if key in _UNMASKED_KEYS:
        return text
    return _rewrite_text(text, "", lambda text, _: any(value in text for value in repeats), mask)


def _rewrite_text(
    text: str, label: str, is_wanted: Callable[[str, str], bool], rewrite: Callable[[str, str], str], depth: int = 0
) -> str:
    """Rewrite plain text, or each string and number of JSON. Both functions take a text and the label before it."""
    if len(text) < _MIN_VALUE_LENGTH or not is_wanted(text, label):
        return text
    if depth == _MAX_JSON_DEPTH or not _is_json(text):
        return rewrite(text, label)

    def rewrite_token(token: re.Match[str]) -> str:
        raw, start = token[0], token.start()
        if text.startswith(":", token.end()) and raw[1:-1].isidentifier() and len(raw) < 20:
            return raw  # The name of a field.
        value = raw if raw[0] != '"' else json.loads(raw, strict=False) if "\\" in raw else raw[1:-1]
        before = (label + text[max(0, start - _LABEL_LENGTH) : start])[-_LABEL_LENGTH:]
        new = _rewrite_text(value, before, is_wanted, rewrite, depth + 1)
        return raw if new == value else json.dumps(new, ensure_ascii=raw.isascii() or "\\ud" in raw.lower())

    return _TOKEN.sub(rewrite_token, text)


def _is_json(text: str) -> bool:
    if text.lstrip()[:1] not in ("{", "[", '"'):
        return False
    try:
        json.loads(text, strict=False, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True
