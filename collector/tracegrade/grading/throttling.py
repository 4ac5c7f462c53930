"""Waits out a judge's rate limit, for commands. Otherwise one pause would fail all their remaining work at once."""

from __future__ import annotations

import time

from tracegrade.grading.checks import Check
from tracegrade_evals import Invocation, JudgeError, Reference, Result

_PATIENCE_SECONDS = 120
_SHORTEST_WAIT_SECONDS = 0.1

# By lane, so that a spent quota is waited for once, and not once for each invocation.
_throttled_since: dict[str, float] = {}


def judge_patiently(check: Check, invocation: Invocation, reference: Reference | None) -> Result:
    while True:
        try:
            result = check.evaluator(invocation, reference)
        except JudgeError as error:
            if error.code != "rate_limited" or check.judge is None:
                raise
            now, wait = time.monotonic(), max(check.judge.paused_for, _SHORTEST_WAIT_SECONDS)
            if now + wait - _throttled_since.setdefault(check.lane, now) > _PATIENCE_SECONDS:
                raise
            time.sleep(wait)
        else:
            if result.score is not None:
                _throttled_since.pop(check.lane, None)
            return result
