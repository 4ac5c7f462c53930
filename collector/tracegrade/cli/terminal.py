"""Puts progress, and text from traces, on a terminal."""

from __future__ import annotations

import sys
import time

import click
from rich.console import Console
from rich.text import Text

from tracegrade.text import printable

OUTCOME_STYLES = {"pass": "green", "fail": "bold red", "skipped": "dim", "error": "yellow"}


def console() -> Console:
    """Return standard output. When piped, it is wide enough that a reason stays on one line for grep."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


def plain(value: str | None, max_chars: int = 200, style: str = "") -> Text:
    """Return one line with no markup or control codes, cut to `max_chars` characters."""
    if value is None:
        return Text("-", style="dim")
    line = " ".join(value[: max_chars * 4].split())
    line = printable(line[: max_chars + 1])
    return Text(line if len(line) <= max_chars else f"{line[: max_chars - 1]}…", style=style)


class ProgressLine:
    """A count of work done, on standard error. On a terminal it is rewritten; a log gets a line now and then."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._shown_at = time.monotonic()

    def update(self, line: str) -> None:
        if time.monotonic() - self._shown_at >= (0.2 if self._live else 10):
            click.echo(line + ("\r" if self._live else "\n"), err=True, nl=False)
            self._shown_at = time.monotonic()

    def finish(self, line: str) -> None:
        click.echo(f"{line}.", err=True)
