"""Picks the plain attributes by which invocations are filtered and compared."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from tracegrade.assembly.dialects.openinference.metadata import metadata_fields, tag_fields
from tracegrade.assembly.grouping import SpanGroup
from tracegrade_evals.safety import is_masked

_OWN_PREFIX = "tracegrade."
_MAX_ATTRIBUTES = 64
_MAX_KEY = 128
_MAX_VALUE = 256
_NUMBERS = (int, float)
# A key that ends in one of these words is taken to hold what somebody said.
_CONTENT_KEY = re.compile(
    r"(?:^|[._])(?:messages?|msg|prompts?|completions?|contents?|text|body|inputs?|outputs?|instructions?"
    r"|arguments|args|results?|request|response|query|question|answer|statement|task|description|stacktrace)"
    r"(?:\.(?:value|\d+))?$|^url\.full$|^http\.(?:url|target)$|\.header\.",
    re.IGNORECASE,
)

Plain = str | int | float | bool


def plain_attributes(group: SpanGroup, keys: set[str], resource: Mapping[str, Any]) -> dict[str, Plain]:
    """Return short scalar attributes. `tracegrade.*` keys take priority, then the resource's, then inner spans'.

    `keys` are those that the group's spans and their ancestors have.
    """
    found: dict[str, Plain] = {}
    above = group.ancestors[::-1]
    if _OWN_PREFIX in "".join(keys):
        for node in (*group.nodes, *above):
            _add(found, [item for item in node.span.attributes.items() if item[0].startswith(_OWN_PREFIX)])
    _add(found, resource.items())
    # Inner spans repeat these, so the outermost span that has them is enough.
    for key, read in (("metadata", metadata_fields), ("tag.tags", tag_fields)):
        if key in keys:
            holder = next(node for node in (*group.nodes, *above) if key in node.span.attributes)
            _add(found, read(holder.span.attributes[key]))
    for outer in (group.head, *above):
        if outer is not None:
            _add(found, outer.span.attributes.items())
    return found


def _add(found: dict[str, Plain], items: Iterable[tuple[str, Any]]) -> None:
    for key, value in items:
        if len(found) >= _MAX_ATTRIBUTES:
            return
        if len(key) > _MAX_KEY or key in found:
            continue
        if type(value) is str:
            if 0 < len(value) <= _MAX_VALUE and _may_be_kept(key, value[0] in "[{" and not _is_placeholder(value)):
                found[key] = value
        elif isinstance(value, _NUMBERS):
            found[key] = value


def _is_placeholder(value: str) -> bool:
    """Say whether a bracket opens a masked value, and not a JSON list."""
    return value[1:2].islower() and is_masked(value)


@lru_cache(maxsize=4096)
def _may_be_kept(key: str, looks_like_json: bool) -> bool:
    return key.startswith(_OWN_PREFIX) or not (looks_like_json or _CONTENT_KEY.search(key))
