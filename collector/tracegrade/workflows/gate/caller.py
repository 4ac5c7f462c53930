"""Calls users' functions, sync or async, with a time limit."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from tracegrade.errors import InputError
from tracegrade_evals.loading import LoadError, load_object

call_timed_out = threading.Event()
"""Set once a call has timed out. Its threads may keep the process from exiting."""


class CallError(Exception):
    """A function raised or timed out. The message continues a sentence that starts with its name."""


def find_function(name: str, folder: Path, origin: str) -> Callable[..., Any]:
    source, _, attribute = name.rpartition(":")
    if not (source and attribute):
        raise InputError(f"{origin}: {name!r} should be MODULE:FUNCTION or FILE.py:FUNCTION")
    try:
        found: Callable[..., Any] = load_object(name, folder)
    except LoadError as error:
        raise InputError(f"{origin}: {error}") from error
    if not callable(found):
        raise InputError(f"{origin}: {name} is not a function")
    return found


class Caller:
    """Calls functions with a timeout, all on one thread and event loop, as clients are often bound to theirs."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._thread: _Thread | None = None

    def call(self, function: Callable[[], Any]) -> Any:
        self._thread = self._thread or _Thread()
        future: Future[Any] = Future()
        self._thread.jobs.put((function, future))
        if not wait([future], min(self._seconds, threading.TIMEOUT_MAX)).done:
            call_timed_out.set()
            self.close()
            raise CallError(f"did not finish within {self._seconds:g} s")
        if (error := future.exception()) is not None:
            raise CallError(f"raised {type(error).__name__}: {error}") from error
        return future.result()

    def close(self) -> None:
        if self._thread:
            self._thread.stop()
        self._thread = None


class _Thread:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._task: asyncio.Future[Any] | None = None
        threading.Thread(target=self._serve, daemon=True).start()

    def stop(self) -> None:
        if self._task:
            with contextlib.suppress(RuntimeError):  # The function may have closed the loop.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        self.jobs.put(None)

    def _serve(self) -> None:
        with asyncio.Runner() as runner:
            loop = runner.get_loop()
            while job := self.jobs.get():
                function, future = job
                try:
                    value = function()
                    if inspect.isawaitable(value):
                        self._task = asyncio.ensure_future(value, loop=loop)
                        value = loop.run_until_complete(self._task)
                    future.set_result(value)
                except BaseException as error:
                    future.set_exception(error)
