"""Decides which invocations are graded."""

from __future__ import annotations

import hashlib

from tracegrade_evals import Invocation


def draw(invocation: Invocation) -> float:
    """Return a number in [0, 1); the invocation is in every sample whose rate is above it.

    Replicas and replays therefore agree, small samples nest in large ones, and conversations stay whole.
    """
    unit = invocation.session_id or invocation.trace_id or ""
    return int.from_bytes(hashlib.blake2b(unit.encode(errors="replace"), digest_size=6).digest()) / 2**48
