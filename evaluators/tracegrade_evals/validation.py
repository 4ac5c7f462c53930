"""Turns pydantic's validation errors into messages for the person who wrote the input."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Mapping

from pydantic import ValidationError

_WORDING = dict.fromkeys(("model_type", "dict_type"), "expected keys and values")


def field_errors(
    error: ValidationError, wording: Mapping[str, str], known_keys: Iterable[str] = ()
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Yield the path and the message of each error. Values are left out, as they may be secrets.

    `wording` replaces pydantic's message for the error types that it names. An unknown key is answered with the
    closest of `known_keys`.
    """
    known = list(known_keys)
    for each in error.errors():
        message = wording.get(each["type"]) or each["msg"].removeprefix("Value error, ")
        if each["type"] == "extra_forbidden":
            key = str(each["loc"][-1])
            close = difflib.get_close_matches(key, [other for other in known if other != key], 1)
            message = "unknown key" + (f"; did you mean {close[0]}?" if close else "")
        yield each["loc"], message


def describe_errors(error: ValidationError, known_keys: Iterable[str] = (), prefix: str = "") -> str:
    """Return one line for each error, starting with its dotted key under `prefix`."""
    lines = []
    for steps, message in field_errors(error, _WORDING, known_keys):
        path = ".".join(map(str, [prefix, *steps] if prefix else steps))
        lines.append(f"{path}: {message}" if path else message)
    return "\n".join(lines)
