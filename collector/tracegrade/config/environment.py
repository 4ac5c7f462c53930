"""Config keys from environment variables: `TRACEGRADE__JUDGE__MODEL` sets `judge.model`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml

from tracegrade.errors import InputError

PREFIX = "TRACEGRADE__"


def with_environment(document: Any, environment: Mapping[str, str]) -> Any:
    """Lay the variables over the file's content. Each value is read as YAML."""
    for name in sorted(name for name in environment if name.startswith(PREFIX)):
        try:
            value = yaml.safe_load(environment[name])
        except (yaml.YAMLError, ValueError):
            raise InputError(f"{name} is not YAML; put its value in quotes") from None
        document = _set(document, name.removeprefix(PREFIX).lower().split("__"), value)
    return document


def _set(section: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    if isinstance(section, bool):  # `NAME: false` is short for `NAME: {enabled: false}`.
        section = {"enabled": section}
    if not isinstance(section, dict | None):
        return section  # Validation names the fault.
    section = section or {}
    key = next((key for key in section if str(key).lower() == path[0]), path[0])
    return {**section, key: _set(section.get(key), path[1:], value)}
