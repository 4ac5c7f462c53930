"""The key of the placeholders. It is kept out of the store, since with it a card can be found by trying them all."""

from __future__ import annotations

import os
import secrets
import tempfile
from pathlib import Path

from tracegrade.errors import InputError

_VARIABLE = "TRACEGRADE_MASK_KEY"
_SHORTEST = 16


def passing_key() -> bytes:
    """Return a key for one run over files."""
    return _given() or secrets.token_bytes()


def lasting_key(store_file: Path | None) -> bytes:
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
