"""Checks a call's arguments against its tool's schema."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any

from tracegrade_evals.analysis.personal.placeholders import is_masked, stands_for
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text import patterns as _patterns
from tracegrade_evals.text_cache import text_cache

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


_ANNOTATIONS = frozenset({"description", "title", "default", "examples", "format", "nullable", "$schema"})
_CLASSES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}
_MAX_ERRORS_COMPARED = 10
# References that branch can make validation exponential, so each check may follow only so many.
_MAX_REFERENCES = 2000
_references_left: ContextVar[Iterator[int]] = ContextVar("references_left")

_Keyword = Callable[[Any, Any, Any, Any], Any]


class UncheckableError(Exception):
    """The schema is broken, or too costly to run on these arguments."""


def schema_violation(args: Mapping[str, Any], schema: Mapping[str, Any]) -> str | None:
    """Describe how the arguments break the schema, or return None if they keep to it."""
    try:
        if _is_plainly_valid(args, schema):
            return None
        from jsonschema.exceptions import best_match

        _references_left.set(iter(range(_MAX_REFERENCES)))
        errors = _validator(json.dumps(schema, default=dict)).iter_errors(args)
        error = best_match(islice(errors, _MAX_ERRORS_COMPARED))
    except Exception as cause:
        # The schema comes from telemetry, and jsonschema promises nothing about how a broken one fails.
        raise UncheckableError from cause
    return None if error is None else _described(error)


def coerced(args: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments as a lenient tool reads them: a lone value as a list of one, and "3" as 3."""
    properties = schema.get("properties")
    read = dict(args)
    for name, value in args.items():
        declared = properties.get(name) if isinstance(properties, Mapping) else None
        wanted = str(declared.get("type")).lower() if isinstance(declared, Mapping) else None
        if wanted == "array" and not isinstance(value, list):
            read[name] = [value]
        elif wanted in ("integer", "number", "boolean") and isinstance(value, str):
            with suppress(ValueError, RecursionError):
                read[name] = json.loads(value)
    return read


def _is_plainly_valid(value: Any, schema: Any) -> bool:
    """Accept the common valid call without a validator. False means only that a full check is needed."""
    if type(schema) is not dict:
        return False
    kind = type(value)
    for keyword, rule in schema.items():
        if keyword in _ANNOTATIONS:
            continue
        if keyword == "type":
            wanted = _CLASSES.get(rule.lower()) if type(rule) is str else None
            holds = wanted is kind or (wanted is float and kind is int)
        elif keyword == "properties" and kind is dict and type(rule) is dict:
            holds = all(_is_plainly_valid(item, rule[name]) for name, item in value.items() if name in rule)
        elif keyword == "required" and kind is dict and type(rule) is list:
            holds = all(name in value for name in rule)
        elif keyword == "additionalProperties" and kind is dict:
            holds = rule is True or value.keys() <= (schema.get("properties") or {}).keys()
        elif keyword == "items" and kind is list:
            holds = all(_is_plainly_valid(item, rule) for item in value)
        elif keyword == "anyOf" and type(rule) is list:
            holds = any(_is_plainly_valid(value, choice) for choice in rule)
        else:
            holds = keyword == "enum" and kind is str and type(rule) is list and value in rule
        if not holds:
            return False
    return True


@text_cache(256)
def _validator(schema: str) -> Any:
    from referencing import Registry

    # Pass an empty registry, so that no remote reference is ever fetched.
    return _validator_class()(_standardised(json.loads(schema)), registry=Registry())


@cache
def _validator_class() -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators

    standard: Mapping[str, _Keyword] = Draft202012Validator.VALIDATORS

    def pattern(_: Any, rule: str, value: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not _may_match(rule, value):
            yield ValidationError("does not match")

    def reference(validator: Any, rule: str, value: Any, schema: Any) -> Any:
        if next(_references_left.get(), None) is None:
            raise UncheckableError
        return standard["$ref"](validator, rule, value, schema)

    def properties(validator: Any, rule: Any, value: Any, schema: Any) -> Any:
        if isinstance(value, dict):
            # Models and frameworks write null for an optional argument that was left out.
            required = schema.get("required", ())
            value = {name: item for name, item in value.items() if item is not None or name in required}
        return standard["properties"](validator, rule, value, schema)

    keywords = {**standard, "pattern": pattern, "$ref": reference, "properties": properties}
    extend: Callable[..., Any] = validators.extend
    return extend(Draft202012Validator, {name: _unless_excused(name, check) for name, check in keywords.items()})


def _unless_excused(keyword: str, check: _Keyword) -> _Keyword:
    def checked(validator: Any, rule: Any, value: Any, schema: Any) -> Any:
        if (value is None and "nullable" in schema) or (is_masked(value) and _may_have_met(keyword, rule, value)):
            return ()
        return check(validator, rule, value, schema)

    return checked


def _may_have_met(keyword: str, rule: Any, masked: str) -> bool:
    """Say whether a value could have met the rule before it was masked, which turns a number into text too."""
    if keyword == "enum":
        return any(stands_for(masked, choice) for choice in rule)
    if keyword == "type":
        return "integer" in rule or "number" in rule
    return keyword in ("pattern", "minLength", "maxLength")


def _may_match(pattern: str, text: str) -> bool:
    # To RE2 these classes are ASCII, while a tool written in Python takes any script.
    if not text.isascii() and any(shorthand in pattern for shorthand in (r"\w", r"\d", r"\s", r"\b")):
        return True
    try:
        return _patterns.search(pattern, text) is not None
    except ValueError:
        return True


def _described(error: Any) -> str:
    path = ".".join(map(str, error.absolute_path))
    if error.validator in ("required", "additionalProperties"):
        return quote(f"in {path}, {error.message}" if path else error.message, 160)
    rule = f"{error.validator} {quote(error.validator_value, 80)}" if error.validator else "the schema"
    if error.validator == "type":
        rule = f"type {' or '.join(error.validator_value)}"
    # Quote the value with its name, because masking recognises a password by its name.
    return f"{quote({path: error.instance} if path else error.instance)} does not meet {rule}"


def _standardised(schema: Any) -> Any:
    """Rewrite a declared schema as JSON Schema 2020-12 that is safe to run.

    Whatever is malformed, remote or not known to take linear time is left out. The result is never stricter than the
    original, which is why `oneOf` becomes `anyOf`, and `not` and `if` are left out too.
    """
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
        return {name: _standardised(each) for name, each in value.items()}
    if keyword in ("anyOf", "allOf", "prefixItems") and isinstance(value, list):
        return [_standardised(each) for each in value] or None
    if keyword in ("items", "additionalProperties"):
        return _standardised(value)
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
