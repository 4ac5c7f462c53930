"""A count of work done, on standard error."""

from __future__ import annotations

import sys
import time

import click


class ProgressLine:
    """A terminal's line is rewritten. A log gets a new one now and then."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._shown_at = time.monotonic()

    def update(self, line: str) -> None:
        if time.monotonic() - self._shown_at >= (0.2 if self._live else 10):
            click.echo(line + ("\r" if self._live else "\n"), err=True, nl=False)
            self._shown_at = time.monotonic()

    def finish(self, line: str) -> None:
        click.echo(f"{line}.", err=True)
