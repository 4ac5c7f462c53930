"""Child processes that talk over a pipe and never outlive their parent."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any

_PR_SET_PDEATHSIG = 1


class Child:
    """Runs `main(pipe, *args)` in a fresh interpreter. On Linux it also ends with the thread that made it."""

    def __init__(self, main: Callable[..., None], *args: Any) -> None:
        # Forking is unsafe once gRPC's threads exist.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_run, args=(main, theirs, *args))
        self._process.start()
        theirs.close()

    def end(self, patience: float = 0) -> str:
        """Wait that long for it to exit, then kill it. Returns how it ended, in words."""
        self._process.join(patience)
        self._process.kill()
        self._process.join()
        self.pipe.close()
        code = self._process.exitcode or 0
        return f"signal {-code}" if code < 0 else f"exit code {code}"


def _run(main: Callable[..., None], pipe: Connection, *args: Any) -> None:
    # Ctrl-C and service managers signal the whole group. The parent decides when its children stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform == "linux":
        # Works even while a C loop holds the interpreter's lock, which a watching thread would need.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        main(pipe, *args)
    except (EOFError, ConnectionError):
        os._exit(0)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
