"""Puts placeholders in text, and keeps any JSON in it valid."""

from __future__ import annotations

import json
import os
import re
import secrets
import tempfile
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from tracegrade.errors import InputError
from tracegrade_evals.safety import find_sensitive, placeholder, replace_spans

# These choose the part and the release that a span belongs to.
_KEPT = frozenset({"service.name", "service.version"})
_SHORTEST_VALUE = 6
_LONGEST_REMEMBERED = 4096
_LEAD = 64
_MOST_LAYERS = 8
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')
_HIDING_ESCAPES = ("\\u", "\\/", "\\\\")


class Masker:
    def __init__(self, kinds: Collection[str], key: bytes) -> None:
        self._kinds, self._key = kinds, key
        # Keys, names and resent messages come again and again.
        self._remembered = lru_cache(maxsize=4096)(self._masked)

    def mask_attribute(self, text: str, key: str) -> str:
        return text if key in _KEPT else self._mask(text, f'{key[-_LEAD:]}: "' if key else "", 0)

    def _mask(self, text: str, lead: str, layer: int) -> str:
        """`lead` is what stands before the text, as a password is known only by its name."""
        if len(text) < _SHORTEST_VALUE:
            return text
        return (self._remembered if len(text) <= _LONGEST_REMEMBERED else self._masked)(text, lead, layer)

    def _masked(self, text: str, lead: str, layer: int) -> str:
        masked = self._in_prose(text, lead)
        if masked == text and not any(escape in text for escape in _HIDING_ESCAPES):
            return text
        if layer < _MOST_LAYERS and _is_json(text):
            return _TOKEN.sub(lambda token: self._in_token(token, lead, layer), text)
        return masked

    def _in_token(self, token: re.Match[str], outer_lead: str, layer: int) -> str:
        raw, start = token[0], token.start()
        if len(raw) < _SHORTEST_VALUE:
            return raw
        lead = (outer_lead + token.string[max(0, start - _LEAD) : start])[-_LEAD:] + '"'
        value = json.loads(raw, strict=False) if raw[0] == '"' else raw
        masked = self._mask(value, lead, layer + 1)
        return raw if masked == value else json.dumps(masked, ensure_ascii=raw.isascii() or "\\ud" in raw.lower())

    def _in_prose(self, text: str, lead: str) -> str:
        whole, offset = lead + text, len(lead)
        spans = [
            (start, end, placeholder(kind, whole[max(start, offset) : end], self._key))
            for kind, start, end in find_sensitive(whole, self._kinds)
        ]
        return replace_spans(whole, spans, offset)


def _is_json(text: str) -> bool:
    if text.lstrip()[:1] not in ("{", "[", '"'):
        return False
    try:
        json.loads(text, strict=False, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


_VARIABLE = "TRACEGRADE_MASK_KEY"
_SHORTEST = 16


def temporary_key() -> bytes:
    """Return a key for one run over files."""
    return _given() or secrets.token_bytes()


def persistent_key(store_file: Path | None) -> bytes:
    """Return a key that restarts and replicas share, so that a request delivered again is masked alike."""
    if key := _given():
        return key
    if store_file is None:
        raise InputError(f"mask needs {_VARIABLE} with PostgreSQL: one random text, the same on every replica")
    path = Path(f"{store_file}.mask-key")
    try:
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                file.write(secrets.token_hex())
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)
        return _checked(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot keep the masking key in {path}: {error.strerror}; set {_VARIABLE}") from None


def _given() -> bytes | None:
    text = os.environ.get(_VARIABLE)
    return _checked(os.fsencode(text), _VARIABLE) if text else None


def _checked(key: bytes, source: str) -> bytes:
    if len(key.strip()) < _SHORTEST:
        raise InputError(f"{source} must hold at least {_SHORTEST} characters")
    return key.strip()
