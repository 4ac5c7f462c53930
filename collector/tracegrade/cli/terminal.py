"""Puts text from traces on a terminal, as text."""

from __future__ import annotations

import sys

from rich.console import Console
from rich.text import Text

from tracegrade.text import printable

OUTCOME_STYLES = {"pass": "green", "fail": "bold red", "skipped": "dim", "error": "yellow"}


def console() -> Console:
    """Standard output. Piped, it is wide enough that a reason stays on one line for grep."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


def plain(value: str | None, most: int = 200, style: str = "") -> Text:
    """Return one line with no markup or control codes, cut to `most` characters."""
    if value is None:
        return Text("-", style="dim")
    line = " ".join(value[: most * 4].split())
    line = printable(line[: most + 1])
    return Text(line if len(line) <= most else f"{line[: most - 1]}…", style=style)
