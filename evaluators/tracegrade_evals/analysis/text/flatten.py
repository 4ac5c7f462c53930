"""Any JSON value as plain text."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import chain

_SCALARS = frozenset({int, float, bool})
_chained = chain.from_iterable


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
            if isinstance(node, str) and (
                ("{" not in node and "[" not in node) or isinstance(node := parsed_json(node), str)
            ):
                fields.append(node)
            elif type(node) in _SCALARS:
                fields.append(as_text(node))
            elif type(node) is not dict and isinstance(node, (list, tuple)):
                lists.append(node)
                pending.append(iter(node))
                break
            elif isinstance(node, (dict, Mapping)):
                pending.append(_chained(node.items()))
                break
            elif node is not None:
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
