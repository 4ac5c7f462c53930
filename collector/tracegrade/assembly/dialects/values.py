"""Turns attribute values, which may hold anything, into values of a known type that are safe to store."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder, encode
from pydantic_core import from_json

MAX_DEPTH = 64
PLACEHOLDERS = frozenset(
    {"<elided>", "__REDACTED__", "[REDACTED]", "<not specified>", "<not serializable>", "HIDDEN:non-empty"}
    | {"redacted-by-litellm"}
)
MAX_LABEL = 512
_MAX_TOKENS = 10**10
_TRUNCATION_MARK = re.compile(r"(?:(?:\.\.\.|…)\s*)?[\[(<](?:\.\.\.)?truncated[^\])>]{0,40}[\])>]$", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]{1,30})?")
_CONTAINERS = frozenset({dict, list})
_WORDS = {"true": True, "false": False, "null": None}
_SESSION_NAMES = ("sessionid", "conversationid", "threadid", "chatid")
_decode = Decoder().decode


class ToolPayload(Struct, frozen=True, gc=False):
    """A recorded JSON value, which may be null."""

    value: Any
    truncated: bool = False


def label(value: Any) -> str | None:
    """Return a name or an id as text of a sane length."""
    if type(value) is str:
        return value[:MAX_LABEL] if value and value not in PLACEHOLDERS else None
    return str(value)[:MAX_LABEL] if type(value) is int else None


def session_under(attributes: Mapping[str, Any], *prefixes: str) -> str | None:
    """Return the session from metadata whose keys the application chose, however it spelt the usual names."""
    named = {
        key[len(prefix) :].replace("_", "").replace(".", "").replace("-", "").lower(): value
        for prefix in prefixes
        for key, value in attributes.items()
        if prefix in key and key.startswith(prefix)
    }
    return next((session for name in _SESSION_NAMES if (session := label(named.get(name)))), None)


def token_count(value: Any) -> int | None:
    if type(value) is not int:
        if isinstance(value, str) and len(value) < 12 and value.isdecimal():
            return token_count(int(value))
        return token_count(int(value)) if isinstance(value, float) and value.is_integer() else None
    return value if 0 <= value <= _MAX_TOKENS else None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else encode(_repaired(value, MAX_DEPTH)).decode()


def parse(value: Any) -> tuple[Any, bool]:
    """Return the value that JSON text holds, and whether it was truncated. Anything else comes back as it is."""
    if type(value) is not str:
        return value, False
    if value[:1] not in '[{"' and value.lstrip()[:1] not in "[{":
        return value, _truncation_mark(value) is not None
    try:
        return _decode(value), False
    except (ValueError, RecursionError):
        return _parse_leniently(value)


def payload(recorded: Any) -> ToolPayload | None:
    """Read a tool's arguments or result. None means that it was not recorded."""
    if recorded is None:
        return None
    is_text = type(recorded) is str
    if is_text and recorded[:1] != "{":
        if recorded in PLACEHOLDERS:
            return None
        if recorded in _WORDS:
            return ToolPayload(_WORDS[recorded])
        if _NUMBER.fullmatch(recorded):
            number = _decode(recorded)
            # "1.10" may be a version or a price, and must keep its digits.
            return ToolPayload(number if str(number) == recorded else recorded)
    value, truncated = parse(recorded)
    if type(value) is str:
        return None if value in PLACEHOLDERS else ToolPayload(value, truncated)
    if (is_text and len(recorded) <= MAX_DEPTH) or not _deeper_than(value, MAX_DEPTH):
        return ToolPayload(value, truncated)
    return ToolPayload(_repaired(value, MAX_DEPTH), True)


def _truncation_mark(text: str) -> int | None:
    """Return where a suffix such as `...[truncated]` starts, if the text has one."""
    found = _TRUNCATION_MARK.search(text, max(0, len(text) - 64)) if text[-1:] in "])>" else None
    return found.start() if found else None


def _parse_leniently(text: str) -> tuple[Any, bool]:
    """Parse JSON that the strict parser refused, keeping what precedes a break. Returns the text if it is no JSON."""
    try:
        # Python's own encoder writes NaN and lone surrogates, which strict parsers refuse.
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        pass
    else:
        return _repaired(value, 2 * MAX_DEPTH), False
    mark = _truncation_mark(text)
    left = text[:mark].removesuffix("...")
    try:
        from_json(left)
    except ValueError as error:
        # Prose may open with a quotation mark and never close it.
        if str(error).startswith("EOF") and left.lstrip()[:1] in ("[", "{"):
            try:
                return _repaired(from_json(left, allow_partial="trailing-strings"), 2 * MAX_DEPTH), True
            except ValueError:
                return text, True
    return text, mark is not None


def _deeper_than(value: Any, depth: int) -> bool:
    if type(value) is dict:
        value = value.values()
    elif type(value) is not list:
        return False
    if depth == 0:
        return True
    for item in value:  # noqa: SIM110 - a generator costs twice as much, and this runs for every tool call
        if type(item) in _CONTAINERS and _deeper_than(item, depth - 1):
            return True
    return False


def _repaired(value: Any, depth: int) -> Any:
    """Copy a value without what JSON and UTF-8 cannot hold, and without what lies below `depth`."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {_repaired(key, 0): _repaired(item, depth - 1) for key, item in value.items()} if depth else None
    if isinstance(value, list):
        return [_repaired(item, depth - 1) for item in value] if depth else None
    return value


def indexed_items(attributes: Mapping[str, Any], prefix: str) -> dict[int, dict[str, Any]]:
    """Gather the keys `prefix` + `N.field` into the fields of each item, in the order of N."""
    items: dict[int, dict[str, Any]] = {}
    start = len(prefix)
    for key in attributes:
        if prefix in key and key.startswith(prefix):  # `in` costs a third of `startswith`
            index, _, field = key[start:].partition(".")
            if index.isdecimal() and len(index) < 10:
                items.setdefault(int(index), {})[field] = attributes[key]
    return dict(sorted(items.items())) if len(items) > 1 else items
