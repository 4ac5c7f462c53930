"""Any JSON value as plain text."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import chain


def flatten(value: object) -> str:
    """Return the keys and the plain values, one to a line, in their order and free of JSON's escapes."""
    return "\n".join(fields_and_lists(value)[0])


def fields_and_lists(value: object) -> tuple[list[str], list[Sequence[object]]]:
    """Return the keys and the plain values as text, and the lists within the value. JSON in a string is parsed."""
    fields: list[str] = []
    lists: list[Sequence[object]] = []
    # No recursion, because a result may be nested to any depth.
    pending = [iter((value,))]
    while pending:
        for node in pending[-1]:
            if isinstance(node, str) and ("{" in node or "[" in node):
                node = parsed_json(node)
            if isinstance(node, str):
                fields.append(node)
            elif node is None:
                continue
            elif isinstance(node, (int, float)):
                fields.append(as_text(node))
            elif isinstance(node, (list, tuple)):
                lists.append(node)
                pending.append(iter(node))
                break
            elif isinstance(node, (dict, Mapping)):
                pending.append(chain.from_iterable(node.items()))
                break
            else:
                fields.append(as_text(node))
        else:
            pending.pop()
    return fields, lists


def as_text(value: object) -> str:
    """Like `str`, which refuses an integer of over 4,300 digits."""
    try:
        return str(value)
    except ValueError:
        return str(Decimal(value)) if isinstance(value, int) else f"<{type(value).__name__}>"


def parsed_json(text: str) -> object:
    """Return the object or array that the text encodes, or else the text."""
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
