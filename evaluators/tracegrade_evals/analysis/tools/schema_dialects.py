"""Rewrites a declared schema as standard JSON Schema that is safe to run.

Whatever is malformed, remote or not known to take linear time is left out. The result is never stricter than the
original, which is why `oneOf` becomes `anyOf`, and `not` and `if` are left out too.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_TYPES = frozenset({"string", "integer", "number", "boolean", "array", "object", "null"})
_BOUNDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    | {end + what for end in ("min", "max") for what in ("Length", "Items", "Properties")}
)
# Google's SDK writes its fields in snake case.
_SPELLINGS = {
    "any_of": "anyOf",
    "oneOf": "anyOf",
    "additional_properties": "additionalProperties",
    **{f"{end}_{what}": end + what.title() for end in ("min", "max") for what in ("length", "items", "properties")},
}


def standardised(schema: Any) -> Any:
    """Return the schema in the terms of draft 2020-12."""
    if not isinstance(schema, Mapping):
        return schema is not False
    rules: dict[str, Any] = {}
    for spelling, value in schema.items():
        keyword = _SPELLINGS.get(spelling) or spelling
        if keyword == "items" and isinstance(value, list):
            keyword = "prefixItems"
        if (rule := _rule(keyword, value)) is not None:
            rules[keyword] = rule
    if "const" in schema:
        rules["enum"] = [schema["const"]]
    if "patternProperties" in schema:
        rules.pop("additionalProperties", None)
    if "enum" in rules and {"integer", "number"} & set(rules.get("type", ())):
        # Gemini spells the choices for a number as strings.
        rules["enum"] += [int(each) for each in rules["enum"] if isinstance(each, str) and each.isdecimal()]
    if schema.get("nullable") is True:
        rules["nullable"] = True
    return rules


def _rule(keyword: str, value: Any) -> Any:
    if keyword in ("properties", "$defs", "definitions") and isinstance(value, Mapping):
        return {name: standardised(each) for name, each in value.items()}
    if keyword in ("anyOf", "allOf", "prefixItems") and isinstance(value, list):
        return [standardised(each) for each in value] or None
    if keyword in ("items", "additionalProperties"):
        return standardised(value)
    if keyword == "type":
        names = [str(name).lower() for name in (value if isinstance(value, list) else [value])]
        return names if names and _TYPES.issuperset(names) else None
    if keyword in ("required", "enum") and isinstance(value, list):
        return list(value) or None
    if keyword in _BOUNDS:
        # Protobuf's JSON has 64-bit integers as strings.
        bound = int(value) if isinstance(value, str) and value.isdecimal() else value
        return bound if type(bound) in (int, float) else None
    if isinstance(value, str) and (keyword == "pattern" or (keyword == "$ref" and value.startswith("#"))):
        return value
    return None
