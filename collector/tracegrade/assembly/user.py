"""Finds the id of a turn's end user."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tracegrade.assembly.dialects.values import label, parse
from tracegrade.assembly.grouping import SpanGroup
from tracegrade.assembly.nodes import Node
from tracegrade.store.user_ids import USER_FIELDS, USER_KEYS

_ANY_KEY = frozenset(USER_KEYS)


def user_of(group: SpanGroup, keys: set[str], outer_tool: Node | None, resource: Mapping[str, Any]) -> str | None:
    """Return the user that the outermost span names, else the resource's.

    Spans of a tool come last, as they may name the account that the tool acted on.
    `keys` are those that the group's spans and their ancestors have.
    """
    if "metadata" not in keys and _ANY_KEY.isdisjoint(keys):
        return user_named_in(resource)
    own = (None, outer_tool)
    inner_last = sorted(group.nodes, key=lambda node: node.kind == "tool" or node.enclosing_tool not in own)
    for node in (*group.ancestors, *inner_last):
        if user := user_named_in(node.span.attributes):
            return user
    return user_named_in(resource)


def user_named_in(attributes: Mapping[str, Any]) -> str | None:
    if not _ANY_KEY.isdisjoint(attributes):
        return next((user for key in USER_KEYS if (user := label(attributes.get(key)))), None)
    # OpenInference keeps an application's metadata as one JSON object.
    text = attributes.get("metadata")
    if isinstance(text, str) and '"user' in text and isinstance(metadata := parse(text)[0], dict):
        return next((user for name in USER_FIELDS if (user := label(metadata.get(name)))), None)
    return None
