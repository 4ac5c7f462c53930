"""Any JSON value as plain text."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping


def flatten(value: object) -> str:
    """Return the keys and the plain values, one to a line, in their order and free of JSON's escapes."""
    return "\n".join([str(node) for node in walk(value) if isinstance(node, str) or _is_scalar(node)])


def walk(value: object) -> Iterator[object]:
    """Yield every container, key and plain value, depth first. JSON held in a string is opened."""
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            node = opened(node)
        yield node
        if isinstance(node, list | tuple):
            pending += reversed(node)
        elif not isinstance(node, str) and isinstance(node, Mapping):
            for key, item in reversed(list(node.items())):
                pending += (item, key)


def opened(text: str) -> object:
    """Return the object or array that the text spells, or else the text."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _is_scalar(node: object) -> bool:
    return node is not None and not isinstance(node, list | tuple | Mapping)
