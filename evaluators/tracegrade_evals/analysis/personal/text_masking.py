"""Replaces the sensitive values in a text with placeholders, keeping any JSON valid."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from tracegrade_evals.analysis.personal.finders import cookies
from tracegrade_evals.analysis.personal.placeholders import placeholder
from tracegrade_evals.analysis.personal.sensitive import (
    SensitiveSpan,
    find_in_field,
    hint_for,
    is_distinctive,
    occurrences,
)
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.analysis.text.patterns import ByteSearch, matches_whole

# An attribute's integer, as protobuf encodes one of 14 digits or more.
_LONG_INTEGER_HINT = r"[\x0a\x12\x2a][\x08-\x0a]\x18"
_MIN_VALUE_LENGTH = 3
_LABEL_LENGTH = 64
_MAX_JSON_DEPTH = 8
_MAX_SEARCHED, _MAX_KEPT_SPANS = 4096, 16
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')


class TextMasker:
    """Masks the given kinds of value, except those that match a pattern in `keep`."""

    def __init__(self, kinds: Collection[str], keep: Sequence[str] = ()) -> None:
        self._kinds, self._keep = kinds, keep
        self._searched: dict[int, list[SensitiveSpan]] = {}
        self._hints = ByteSearch(lambda: f"{hint_for(kinds)}|{_LONG_INTEGER_HINT}")

    def may_hold_value(self, encoded: bytes) -> bool:
        """Scan UTF-8 text or encoded attributes in native code. False means that there is nothing to mask."""
        return self._hints(encoded)

    def mask(self, text: str, name: str, key: bytes, found: dict[str, str]) -> str:
        """Return a field's text masked. Add to `found` each value whose repeats should be, with its placeholder."""

        def note(value: str, masked: str) -> str:
            if is_distinctive(value):
                found.setdefault(value, masked)
            return masked

        def mask_plain(text: str, label: str) -> str:
            spans = [
                (start, end, note(text[start:end], placeholder(kind, text[start:end], key)))
                for kind, start, end in self._values_in(text, label)
                if not any(matches_whole(pattern, text[start:end]) for pattern in self._keep)
            ]
            return replace_spans(text, spans)

        def is_wanted(text: str, label: str) -> bool:
            whole = label + text
            # The cookies of an object are too far from its name to be known one by one.
            if "ookies" in whole and "secret" in self._kinds:
                for start, end in cookies(whole):
                    note(whole[start:end], placeholder("secret", whole[start:end], key))
            return self.may_hold_value(whole.encode(errors="replace"))

        return _rewrite_text(text, f"{name[-_LABEL_LENGTH:]}: " if name else "", is_wanted, mask_plain)

    def _values_in(self, text: str, label: str) -> list[SensitiveSpan]:
        """Search a text once, though each later model call sends it again. Only its hash is kept."""
        key = hash((label, text))
        if (found := self._searched.get(key)) is None:
            if len(self._searched) >= _MAX_SEARCHED:
                self._searched.clear()
            found = find_in_field(text, label, self._kinds)
            if len(found) <= _MAX_KEPT_SPANS:
                self._searched[key] = found
        return found

    @staticmethod
    def mask_repeats(text: str, known: Mapping[str, str]) -> str:
        """Replace known values with their placeholders, whether they have a label or not."""

        def mask_plain(text: str, _: str) -> str:
            spans = [(*place, masked) for value, masked in known.items() for place in occurrences(value, text)]
            return replace_spans(text, sorted(spans, key=lambda span: (span[0], -span[1])))

        return _rewrite_text(text, "", lambda text, _: any(value in text for value in known), mask_plain)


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
