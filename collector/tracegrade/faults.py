"""Failures of our own code, which would recur on the same data."""

from __future__ import annotations

import traceback

OWN_FAULTS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


def place_of(error: BaseException) -> str:
    """Describe it for the log. Its own message may quote a trace."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
