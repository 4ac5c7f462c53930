"""The error that a command reports without a traceback, and how to log an unexpected one."""

from __future__ import annotations

import traceback


class InputError(Exception):
    """Bad usage, config or input. The message names the cause, and the command exits 2."""


PROGRAMMING_ERRORS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
"""What a bug in our own code raises, as opposed to a failing database or network."""


def describe_error(error: BaseException) -> str:
    """Return the error's type and source line for a log. Its message is left out, as it may quote a trace."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
