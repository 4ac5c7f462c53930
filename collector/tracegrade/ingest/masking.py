"""Replaces sensitive values with placeholders, keeping any JSON valid, and supplies the key that derives them."""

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

# Never masked: these decide which service and release a span belongs to.
_UNMASKED_KEYS = frozenset({"service.name", "service.version"})
_MIN_VALUE_LENGTH = 6
_MAX_CACHED_LENGTH = 4096
_PREFIX_LENGTH = 64
_MAX_JSON_DEPTH = 8
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')
# JSON escapes that can hide a value from the patterns until the string is decoded.
_HIDING_ESCAPES = ("\\u", "\\/", "\\\\")
_KEY_VARIABLE = "TRACEGRADE_MASK_KEY"
_MIN_KEY_LENGTH = 16


class Masker:
    """Masks the given kinds of value in text, also inside nested JSON. Equal values get equal placeholders."""

    def __init__(self, kinds: Collection[str], key: bytes) -> None:
        self._kinds, self._key = kinds, key
        # Short texts are cached, because keys, names and resent messages repeat.
        self._cached = lru_cache(maxsize=4096)(self._mask_uncached)

    def mask_attribute(self, text: str, key: str) -> str:
        return text if key in _UNMASKED_KEYS else self._mask(text, f'{key[-_PREFIX_LENGTH:]}: "' if key else "", 0)

    def _mask(self, text: str, prefix: str, depth: int) -> str:
        """Mask `text`. `prefix` is what precedes it, since a password is recognised only by the name before it."""
        if len(text) < _MIN_VALUE_LENGTH:
            return text
        return (self._cached if len(text) <= _MAX_CACHED_LENGTH else self._mask_uncached)(text, prefix, depth)

    def _mask_uncached(self, text: str, prefix: str, depth: int) -> str:
        masked = self._mask_plain_text(text, prefix)
        if masked == text and not any(escape in text for escape in _HIDING_ESCAPES):
            return text
        if depth < _MAX_JSON_DEPTH and _is_json(text):
            return _TOKEN.sub(lambda token: self._mask_json_token(token, prefix, depth), text)
        return masked

    def _mask_json_token(self, token: re.Match[str], outer_prefix: str, depth: int) -> str:
        raw, start = token[0], token.start()
        if len(raw) < _MIN_VALUE_LENGTH:
            return raw
        prefix = (outer_prefix + token.string[max(0, start - _PREFIX_LENGTH) : start])[-_PREFIX_LENGTH:] + '"'
        value = json.loads(raw, strict=False) if raw[0] == '"' else raw
        masked = self._mask(value, prefix, depth + 1)
        return raw if masked == value else json.dumps(masked, ensure_ascii=raw.isascii() or "\\ud" in raw.lower())

    def _mask_plain_text(self, text: str, prefix: str) -> str:
        whole, offset = prefix + text, len(prefix)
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


def temporary_key() -> bytes:
    """Return a key for one run over files."""
    return _key_from_environment() or secrets.token_bytes()


def persistent_key(store_file: Path | None) -> bytes:
    """Return a key that restarts and replicas share, so that a request delivered again is masked alike."""
    if key := _key_from_environment():
        return key
    if store_file is None:
        raise InputError(f"mask needs {_KEY_VARIABLE} with PostgreSQL: one random text, the same on every replica")
    path = Path(f"{store_file}.mask-key")
    try:
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                file.write(secrets.token_hex())
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)
        return _checked_key(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot keep the masking key in {path}: {error.strerror}; set {_KEY_VARIABLE}") from None


def _key_from_environment() -> bytes | None:
    text = os.environ.get(_KEY_VARIABLE)
    return _checked_key(os.fsencode(text), _KEY_VARIABLE) if text else None


def _checked_key(key: bytes, source: str) -> bytes:
    if len(key.strip()) < _MIN_KEY_LENGTH:
        raise InputError(f"{source} must hold at least {_MIN_KEY_LENGTH} characters")
    return key.strip()
