"""Sets up the receiving process's memory management for a steady flow of requests."""

from __future__ import annotations

import ctypes
import gc
import sys

# Parameters of glibc's mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_REUSED_BYTES = 4 << 20
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def tune_memory() -> None:
    """Call this once the service has started, as the garbage collector then skips all that exists."""
    gc.freeze()
    # A request's objects are freed with it, so collecting while it is handled finds nothing.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # By default each request's buffers go back to the kernel, and the next request faults them in again.
        mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _REUSED_BYTES)
