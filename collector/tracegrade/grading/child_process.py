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

from tracegrade.importing import lasting_imports

_PR_SET_PDEATHSIG = 1
_PARENTS_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Child:
    """A process that waits to be told what to run. On Linux it also ends with the thread that made it."""

    def __init__(self, *, own_group: bool = False, forked: bool = False) -> None:
        """With `own_group`, ending it also ends the processes that it started."""
        self._own_group = own_group and os.name == "posix"
        context = multiprocessing.get_context("fork") if forked else multiprocessing.get_context("spawn")
        _fill_standard_descriptors()
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_run, args=(self._own_group, theirs))
        if os.name == "posix" and not forked:
            resource_tracker.ensure_running()  # Its own start would undo the signal mask.
        with _signals_held():
            self._process.start()
        theirs.close()

    def run(self, main: Callable[..., None], *args: Any) -> None:
        """Have it call `main(pipe, *args)`. If it has died, that shows when its pipe is read."""
        with contextlib.suppress(ConnectionError):
            self.pipe.send((main, args))

    def end(self, patience: float = 0) -> str:
        """Wait that long for it to exit, then kill it. Returns how it ended, in words."""
        self._process.join(patience)
        if self._own_group and self._process.pid:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self.pipe.close()
        code = self._process.exitcode or 0
        return f"signal {-code}" if code < 0 else f"exit code {code}"


@contextlib.contextmanager
def forked_children(count: int) -> Iterator[list[Child]]:
    """Yield copies of this process, which need import nothing again. Those left in the list end with the block.

    Forking is safe only before any thread or connection exists, and only on Linux. Elsewhere the list is empty.
    """
    children: list[Child] = []
    try:
        if sys.platform == "linux" and threading.active_count() == 1:
            # Ctrl-C waits until each is in the list, or this process would wait at its exit for one that is not.
            # After a failure, whoever needs a child starts one, and reports why it cannot.
            with _signals_held(), contextlib.suppress(OSError):
                children.extend(Child(forked=True) for _ in range(count))
        yield children
    finally:
        end_all(children)


def end_all(children: list[Child]) -> None:
    while children:
        children.pop().end()


def _fill_standard_descriptors() -> None:
    """A pipe would take the number of a closed standard stream, and be overwritten as that stream."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """The child inherits the mask, which protects it until it has imported enough to set its handlers."""
    if os.name != "posix":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PARENTS_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _run(own_group: bool, pipe: Connection) -> None:
    # Ctrl-C and service managers signal the whole group, and a fork has its parent's name. Only the parent is meant.
    for number in _PARENTS_SIGNALS:
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass on to the programs that it runs.
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _PARENTS_SIGNALS)
    if own_group:
        os.setsid()
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform == "linux":
        # Works even while a C loop holds the interpreter's lock, which a watching thread would need.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        with lasting_imports():
            main, args = pipe.recv()
        main(pipe, *args)
    except (EOFError, ConnectionError):
        os._exit(0)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
