"""Words a validation error for the person who wrote the file."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

from pydantic import ValidationError


def describe(error: ValidationError, known_keys: Iterable[str], prefix: str = "") -> str:
    """Return one line for each fault, starting with its key. Values are left out, as they may be secrets."""
    known = list(known_keys)
    lines = []
    for fault in error.errors():
        path = ".".join(map(str, [prefix, *fault["loc"]] if prefix else fault["loc"]))
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            key = str(fault["loc"][-1])
            close = difflib.get_close_matches(key, [other for other in known if other != key], 1)
            message = "unknown key" + (f"; did you mean {close[0]}?" if close else "")
        elif fault["type"] in ("model_type", "dict_type"):
            message = "expected keys and values"
        lines.append(f"{path}: {message}" if path else message)
    return "\n".join(lines)
