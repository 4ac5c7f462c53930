"""Finds the files that a command line names."""

from __future__ import annotations

import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tracegrade.errors import InputError
from tracegrade.ingest.files.notes import Notes
from tracegrade.text import printable

_STDIN = Path("-")
# Skipped in folders by name, since documents and code may quote a trace and be mistaken for one.
_PROSE_AND_CODE = frozenset({".md", ".rst", ".html", ".ipynb", ".py", ".js", ".ts", ".go", ".sh", ".yaml", ".yml"})


@dataclass(frozen=True, slots=True)
class InputFile:
    """An input file, or standard input."""

    path: Path
    size: int | None
    """None for a pipe."""
    named: bool
    """The user named it, rather than its folder."""

    def open(self) -> AbstractContextManager[BinaryIO]:
        return nullcontext(sys.stdin.buffer) if self.path == _STDIN else self.path.open("rb")

    def at(self, place: str) -> str:
        return f"{self}, {place}" if place else str(self)

    def __str__(self) -> str:
        return "standard input" if self.path == _STDIN else printable(str(self.path))


def find_sources(paths: Iterable[Path], notes: Notes) -> list[InputFile]:
    """Return the files in the order given, with each folder's in sorted order."""
    sources: list[InputFile] = []
    for path in paths:
        try:
            if path == _STDIN:
                sources.append(InputFile(path, None, named=True))
            elif stat.S_ISDIR((status := path.stat()).st_mode):
                found = list(_walk(path, notes, set()))
                if not found:
                    raise InputError(f"{path}: no trace files were found in this folder")
                sources += found
            else:
                sources.append(InputFile(path, status.st_size if stat.S_ISREG(status.st_mode) else None, named=True))
        except OSError as error:
            raise InputError(printable(f"{error.filename or path}: {error.strerror}")) from None
    return sources


def _walk(folder: Path, notes: Notes, seen: set[Path]) -> Iterator[InputFile]:
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            notes.add("skips", f"Passed over {path}: hidden")
        elif path.is_dir():
            yield from _walk(path, notes, seen)
        elif not path.is_file() or path.suffix.lower() in _PROSE_AND_CODE or path.stem.upper() == "README":
            notes.add("skips", f"Passed over {path}: not a trace file")
        else:
            yield InputFile(path, path.stat().st_size, named=False)
