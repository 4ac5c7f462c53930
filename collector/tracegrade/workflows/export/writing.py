"""Writes an export into a folder. A reader sees each file as it was or as it will be, never half of it."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tracegrade.errors import InputError
from tracegrade.workflows.export.build import Export

LOCK_FILE = ".tracegrade.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make other exports wait, as each would otherwise drop the cases that the other adds."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The empty lock file stays, so it is writable by all: the next export may be another user's.
        lock = FileLock(folder.resolve() / LOCK_FILE, mode=0o666).acquire()
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    with lock:
        yield


def write(export: Export, folder: Path) -> None:
    """No file is replaced until all are on disk, so a full disk changes nothing."""
    staged: dict[Path, Path] = {}
    try:
        for name, content in export.files.items():
            target = (folder / name).resolve()
            staged[target] = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
            with staged[target].open("xb") as file:
                if target.exists():
                    shutil.copymode(target, staged[target])
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for target, temporary in staged.items():
            temporary.replace(target)
        for name in export.emptied:
            (folder / name).unlink()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()
