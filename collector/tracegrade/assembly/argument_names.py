"""Names the arguments that a tool's span recorded by position, from the tool's declaration."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tracegrade.assembly.dialects.values import as_text
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.steps import ModelCall
from tracegrade_evals.invocation import Invocation, Need, ToolCall

_PYTHON_CALL = {"args", "kwargs"}


def with_argument_names(invocation: Invocation, tools: list[Node], steps: list[ModelCall]) -> Invocation:
    if not any(map(_is_positional, invocation.tool_calls)) or Need.TOOL_ARGS in invocation.incomplete:
        return invocation
    nodes: dict[str | None, Node] = {node.span.span_id: node for node in tools}
    # What a model wrote is kept as it is, so that malformed arguments stay visible.
    written = {(step.index, r.name) for step in steps for r in step.requests if r.arguments is not None}
    calls = []
    for call in invocation.tool_calls:
        node = nodes.get(call.span_id)
        if node and _is_positional(call) and (call.step, call.name) not in written:
            declared = (tool.parameters for tool in invocation.tools_of(call.agent) or () if tool.name == call.name)
            schema = next(declared, None) or node.try_parse(node.parsed.parameters)
            if schema and (named := _named(call.args, schema)):
                call = replace(call, args=named)
        calls.append(call)
    return replace(invocation, tool_calls=tuple(calls))


def _is_positional(call: ToolCall) -> bool:
    return call.args.keys() == _PYTHON_CALL if type(call.args) is dict else call.args is not None


def _named(args: Any, schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the arguments by name, or None if the declaration allows several readings or none."""
    properties = schema.get("properties")
    if type(properties) is not dict or not properties or _PYTHON_CALL & properties.keys():
        return None
    types = {name: each.get("type") if type(each) is dict else None for name, each in properties.items()}
    names, required, keywords = list(types), schema.get("required"), {}
    if type(args) is dict:
        values, keywords = args["args"], args["kwargs"]
    elif type(args) is list and len(names) > 1:
        # It is either several arguments or one list.
        values = None if types[names[0]] in ("array", None) else args
    else:
        values = [args]
        if type(required) is list and len(required) == 1 and required[0] in names:
            names = required
        elif len(names) > 1:
            return None
    if type(values) is not list or type(keywords) is not dict or len(values) > len(names):
        return None
    if type(args) in (int, float, bool) and types[names[0]] == "string":
        values = [as_text(args)]  # bare text that happened to read as JSON
    named = dict(zip(names, values, strict=False))
    return None if named.keys() & keywords.keys() else named | keywords
