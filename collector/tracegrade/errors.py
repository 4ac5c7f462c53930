"""The error that a command reports without a traceback."""

from __future__ import annotations

import traceback


class InputError(Exception):
    """Bad usage, config or input. The message names the cause, and the command exits 2."""


PROGRAMMING_ERRORS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


def describe_error(error: BaseException) -> str:
    """Describe it for the log. Its own message may quote a trace."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
