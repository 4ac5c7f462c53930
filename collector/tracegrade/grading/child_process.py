"""Child processes that talk over a pipe and never outlive their parent."""

from __future__ import annotations

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

_PR_SET_PDEATHSIG = 1
_PARENT_ONLY_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Child:
    """A process that waits to be told what to run. On Linux it also ends with the thread that made it."""

    def __init__(self, *, own_group: bool = False, forked: bool = False) -> None:
        """With `own_group`, ending it also ends the processes that it started."""
        self._own_group = own_group and os.name == "posix"
        context = multiprocessing.get_context("fork") if forked else multiprocessing.get_context("spawn")
        _fill_standard_descriptors()
        self.pipe, child_end = context.Pipe()
        self._process = context.Process(target=_run, args=(self._own_group, child_end))
        if os.name == "posix" and not forked:
            resource_tracker.ensure_running()  # Start it first, because starting it unblocks signals.
        with _signals_blocked():
            self._process.start()
        child_end.close()

    def run(self, main: Callable[..., None], *args: Any) -> None:
        """Have it call `main(pipe, *args)`. If it has died, that shows when its pipe is read."""
        with contextlib.suppress(ConnectionError):
            self.pipe.send((main, args))

    def end(self, timeout: float = 0) -> str:
        """Wait up to `timeout` seconds for it to exit, then kill it. Returns how it ended, in words."""
        self._process.join(timeout)
        if self._own_group and self._process.pid:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self.pipe.close()
        code = self._process.exitcode or 0
        return f"signal {-code}" if code < 0 else f"exit code {code}"


_preforked: list[Child] = []


@contextlib.contextmanager
def preforked(count: int) -> Iterator[None]:
    """Fork children for `take_child` to hand out, and end those left over after the block.

    A fork shares its parent's imports; without this, the service takes twice as long to start and half as much memory
    again. Forking is safe only on Linux, before any thread or connection exists.
    """
    try:
        if sys.platform == "linux" and threading.active_count() == 1:
            with _signals_blocked(), contextlib.suppress(OSError):
                _preforked.extend(Child(forked=True) for _ in range(count))
        yield
    finally:
        end_preforked()


def take_child() -> Child:
    """Return a preforked child if one is left, or else a new one."""
    try:
        return _preforked.pop()
    except IndexError:
        return Child()


def end_preforked() -> None:
    with contextlib.suppress(IndexError):
        while True:
            _preforked.pop().end()


def _fill_standard_descriptors() -> None:
    """Open the null device on closed standard streams, so that a pipe cannot take one's number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


@contextlib.contextmanager
def _signals_blocked() -> Iterator[None]:
    """Block the parent's signals. A child inherits the mask, which protects it until it has set its handlers."""
    if os.name != "posix":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PARENT_ONLY_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _run(own_group: bool, pipe: Connection) -> None:
    # Ignore the signals that Ctrl-C and service managers send to the whole group. The parent decides when this ends.
    for number in _PARENT_ONLY_SIGNALS:
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass on to the programs that it runs.
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _PARENT_ONLY_SIGNALS)
    if own_group:
        os.setsid()
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform == "linux":
        # Have the kernel kill this process with its parent. Unlike the thread below, this works while C holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        main, args = pipe.recv()
        main(pipe, *args)
    except (EOFError, ConnectionError):
        os._exit(0)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
