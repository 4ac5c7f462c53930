"""Supplies the key of the placeholders. It is never kept in the store, where it would be stolen with them."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from tracegrade.errors import InputError

IDENTITY_KEY = b"identity"
"""Where there is no key, the ids of users and conversations are masked with this one, to tell them apart."""
_KEY_VARIABLE = "TRACEGRADE_MASK_KEY"
_MIN_KEY_LENGTH = 16
# A conversation can hold many of these, and they often name its user, so a short check cannot tell them apart.
_NEED_A_KEY = frozenset({"email", "phone"})


def temporary_key() -> bytes:
    """Return a key for one run over files."""
    return _key_from_environment() or secrets.token_bytes()


def persistent_key(store_file: Path | None, kinds: Set[str]) -> bytes:
    """Return a key that restarts and replicas share, so that they mask alike. It is empty if they can share none."""
    if not kinds:
        return b""
    if key := _key_from_environment():
        return key
    if store_file is None:
        if kinds.isdisjoint(_NEED_A_KEY):
            return b""
        raise InputError(
            f"masking email or phone needs {_KEY_VARIABLE} with PostgreSQL: one random text, the same on every replica"
        )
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


def existing_keys(store_file: Path | None) -> list[bytes]:
    """Return the keys at hand that may have masked a store's values. None is made."""
    keys = [_key_from_environment()]
    if store_file:
        with suppress(OSError):
            keys.append(Path(f"{store_file}.mask-key").read_bytes().strip())
    return [key for key in keys if key]


def _key_from_environment() -> bytes | None:
    text = os.environ.get(_KEY_VARIABLE)
    return _checked_key(os.fsencode(text), _KEY_VARIABLE) if text else None


def _checked_key(key: bytes, source: str) -> bytes:
    if len(key.strip()) < _MIN_KEY_LENGTH:
        raise InputError(f"{source} must hold at least {_MIN_KEY_LENGTH} characters")
    return key.strip()
