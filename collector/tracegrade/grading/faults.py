"""The results that stand in for an evaluator that did not finish."""

from __future__ import annotations

from tracegrade.grading.checks import Check
from tracegrade_evals import JudgeError, Outcome, Result


def error_result(check: Check, code: str, reason: str) -> Result:
    storable = reason[:500].encode(errors="replace").decode()
    return Result(check.name, Outcome.ERROR, None, storable, code, version=check.version)


def raised(check: Check, error: BaseException) -> Result:
    if isinstance(error, JudgeError):
        return error_result(check, error.code, str(error))
    return error_result(check, "raised", f"{type(error).__name__}: {error}")


def timed_out(check: Check) -> Result:
    return error_result(check, "timed_out", f"it did not finish within {check.entry.timeout_seconds:g} s")
