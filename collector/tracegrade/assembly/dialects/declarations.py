"""Reads instructions and tool definitions. They repeat on every model call, so each text is read once."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from msgspec.json import encode

from tracegrade.assembly.dialects.messages import add_message
from tracegrade.assembly.dialects.model import Instructions, Toolset, Transcript
from tracegrade.assembly.dialects.values import PLACEHOLDERS, as_text, label, parse, payload
from tracegrade_evals.invocation import ToolDefinition

_MAX_CACHED_CHARACTERS = 100_000
_SCHEMA_KEYS = ("parameters", "parameters_json_schema", "parametersJsonSchema", "input_schema", "inputSchema")
_GEMINI_KEYWORDS = {
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "defs": "$defs",
    **{f"{end}_{what}": end + what.title() for end in ("min", "max") for what in ("items", "length", "properties")},
}
_HOLDS_SCHEMAS = frozenset({"items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties"})
_NAMES_SCHEMAS = frozenset({"properties", "patternProperties", "$defs", "definitions"})


def read_instructions(recorded: Any) -> Instructions | None:
    if type(recorded) is str and len(recorded) <= _MAX_CACHED_CHARACTERS:
        return _cached_instructions(recorded)
    return _instructions(recorded) if recorded else None


def read_toolset(recorded: Any) -> Toolset | None:
    if type(recorded) is list:
        recorded = encode(recorded).decode()  # far cheaper than reading its schemas again
    if type(recorded) is str and len(recorded) <= _MAX_CACHED_CHARACTERS:
        return _cached_toolset(recorded)
    return None if recorded is None else _toolset(recorded)


def _instructions(recorded: Any) -> Instructions | None:
    value, truncated = parse(recorded)
    parts = value.get("parts") if type(value) is dict else value
    transcript = Transcript([])
    add_message(transcript, {"parts": parts if type(parts) is list else [as_text(recorded)]}, "system")
    text = transcript.messages[-1].text
    return Instructions(text or None, truncated) if truncated or (text and text not in PLACEHOLDERS) else None


def _toolset(recorded: Any) -> Toolset | None:
    value, truncated = parse(recorded)
    if type(value) is not list:
        return Toolset((), truncated=True) if truncated else None
    tools = []
    for item in value:
        entry, entry_truncated = parse(item)
        truncated |= entry_truncated
        if type(entry) is not dict:
            entry = {"name": entry}
        group = entry.get("function_declarations") or entry.get("functionDeclarations")
        tools += [_definition(member) for member in (group if type(group) is list else (entry,))]
    return Toolset(tuple(tool for tool in tools if tool), truncated)


_cached_instructions = lru_cache(maxsize=128)(_instructions)
_cached_toolset = lru_cache(maxsize=128)(_toolset)


def _definition(entry: Any) -> ToolDefinition | None:
    if type(entry) is not dict:
        return None
    read_only = _read_only(entry)
    if type(entry.get("function")) is dict:
        entry = entry["function"]
        read_only = _read_only(entry) if read_only is None else read_only
    name, description = label(entry.get("name")), entry.get("description")
    if name is None:
        return None
    schema = payload(next((entry[key] for key in _SCHEMA_KEYS if entry.get(key) is not None), None))
    parameters = _json_schema(schema.value) if schema and not schema.truncated and type(schema.value) is dict else None
    return ToolDefinition(
        name, description if description and type(description) is str else None, parameters, read_only
    )


def _read_only(entry: dict[str, Any]) -> bool | None:
    """Read MCP's hints, which stand under `annotations`, or wherever a framework's adapter has put them."""
    metadata = entry.get("metadata")
    for hints in (entry.get("annotations"), metadata, type(metadata) is dict and metadata.get("annotations"), entry):
        if type(hints) is dict:
            read_only = hints.get("readOnlyHint", hints.get("read_only_hint"))
            if type(read_only) is bool:
                return read_only
            if hints.get("destructiveHint", hints.get("destructive_hint")) is True:
                return False
    return None


def _json_schema(schema: Any) -> Any:
    """Rewrite Gemini's schema dialect: upper-case types, snake-case keywords, `nullable`, and nulls for unset."""
    if type(schema) is list:
        return [_json_schema(item) for item in schema]
    if type(schema) is not dict:
        return schema
    plain: dict[str, Any] = {}
    for written, value in schema.items():
        key = _GEMINI_KEYWORDS.get(written) or written
        if key in _HOLDS_SCHEMAS:
            value = _json_schema(value)
        elif key in _NAMES_SCHEMAS and type(value) is dict:
            value = {name: _json_schema(item) for name, item in value.items()}
        if value is not None or key in ("const", "default"):
            plain[key] = value
    nullable = plain.pop("nullable", None) is True
    if type(plain.get("type")) is str:
        name = plain.pop("type").lower().removeprefix("type.")
        if name != "type_unspecified":
            plain["type"] = [name, "null"] if nullable and name != "null" else name
    if nullable:
        for key, null in (("enum", None), ("anyOf", {"type": "null"})):
            if type(plain.get(key)) is list and null not in plain[key]:
                plain[key] = [*plain[key], null]
    return plain
