"""Keeps a SQLite store's files readable by their owner alone."""

from __future__ import annotations

import logging
import os
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

PRIVATE = 0o600
_SUFFIXES = ("", "-wal", "-shm", "-journal", ".lock", ".mask-key")


def create_private(store: Path) -> None:
    """Create the file if it is missing. SQLite gives the files that it adds the same mode."""
    # Never open an existing file, as closing it would drop this process's locks on it. SQLite reports other failures.
    with suppress(OSError):
        os.close(os.open(store.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, PRIVATE))


def tighten(store: Path) -> None:
    """Take from the group and from others their access to the store's existing files."""
    for path in {Path(f"{base}{suffix}") for base in (store, store.resolve()) for suffix in _SUFFIXES}:
        try:
            if path.is_file() and (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)
        except FileNotFoundError:
            continue  # SQLite removes its log when the last connection closes.
        except OSError as error:
            log.warning("other users can open %s, and its mode cannot be changed: %s", path, error.strerror)
