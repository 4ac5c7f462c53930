"""Passes results on to the user's tracing backend, if the config asks for that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from tracegrade.config import Config
from tracegrade_evals import Invocation, Result

Announce = Callable[[Invocation, Sequence[Result]], None]


@contextmanager
def announcing(config: Config) -> Iterator[Announce | None]:
    if config.emit is None:
        yield None
        return
    from tracegrade.otlp.emitter import Emitter  # The SDK is slow to import.

    with closing(Emitter(config.emit)) as emitter:
        yield emitter.emit
