"""An application's metadata and tags, which OpenInference keeps as one JSON object and one list."""

from __future__ import annotations

import re
from itertools import islice
from typing import Any

from tracegrade.assembly.dialects.values import parse

_MAX_FIELDS = 24
_MAX_TAGS = 8
# LangChain and LangGraph add these to every run.
_FRAMEWORK_KEYS = ("langgraph_", "ls_", "lc_", "checkpoint_", "_")
# LangChain copies a run's whole configuration into its metadata, credentials included.
_SECRET_KEY = re.compile(r"key$|token$|secret|passw|credential|authoriz|auth$|cookie|jwt|bearer|dsn$", re.IGNORECASE)


def metadata_fields(recorded: Any) -> list[tuple[str, Any]]:
    """Return `metadata.KEY` and the value for each of the application's own plain fields."""
    fields, truncated = parse(recorded)
    if type(fields) is not dict:
        return []
    own = (
        (f"metadata.{key}", value)
        for key, value in islice(fields.items(), max(0, len(fields) - truncated))
        if isinstance(value, str | int | float) and not (key.startswith(_FRAMEWORK_KEYS) or _SECRET_KEY.search(key))
    )
    return list(islice(own, _MAX_FIELDS))


def tag_fields(recorded: Any) -> list[tuple[str, Any]]:
    """Return all the tags as `tag.tags`, to compare by, and each as `tag.NAME`, to filter by."""
    listed = parse(recorded)[0]
    tags = sorted({tag for tag in listed if tag and type(tag) is str})[:_MAX_TAGS] if type(listed) is list else []
    return [("tag.tags", ",".join(tags)), *((f"tag.{tag}", True) for tag in tags)]
