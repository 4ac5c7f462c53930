"""Recognises answers that a model delivers as the arguments of a tool call, whatever the application named the tool."""

from __future__ import annotations

from typing import Any

from tracegrade.assembly.dialects.endings import is_answer_name
from tracegrade.assembly.dialects.values import as_text, parse
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.overview import Overview
from tracegrade.assembly.steps import ModelCall


def convert_structured_answers(steps: list[ModelCall], overview: Overview) -> None:
    """Turn each request for an answer tool, rejected attempts included, into its step's text."""
    ran = overview.tool_names
    unrun = list({step: None for step in steps for request in step.requests if request.name not in ran})
    if not unrun:
        return
    names = {request.name for request in steps[-1].requests if is_answer_name(request.name)}
    for node in overview.nodes:
        if node.parsed.delivers_answer:
            names.add(node.parsed.tool)
        elif (value := node.try_parse(node.parsed.structured_output)) and type(value) is dict:
            names.update(_tool_that_gave(value, [s for s in unrun if s.node.span.start <= node.span.end], ran))
    names -= ran
    if names and (history := steps[0].input()):
        history.convert_answer_calls(names.__contains__)
    for step in unrun:
        answers = [request for request in step.requests if request.name in names]
        if answers:
            step.requests = tuple(request for request in step.requests if request.name not in names)
            arguments = answers[0].arguments
            value, truncated = parse(arguments)
            step.text = None if arguments is None else as_text(arguments if truncated else value)
            step.truncated |= truncated
            step.recorded, step.structured = arguments is not None, True


def computed_answers(nodes: list[Node]) -> list[str]:
    """Return what an application's own code made of a structured answer. Like a tool's result, it is evidence."""
    return [
        as_text(n.parsed.result.value) for n in nodes if n.parsed.delivers_answer and n.parsed.result and not n.children
    ]


def _tool_that_gave(value: dict[str, Any], steps: list[ModelCall], ran: set[str]) -> list[str]:
    """Return the tool whose arguments best match the value, to which validation may have added defaults."""
    best, names = 1, []
    for request in steps[-1].requests if steps else ():
        arguments = parse(request.arguments)[0]
        if request.name not in ran and type(arguments) is dict and arguments.keys() <= value.keys():
            equal = sum(value[key] == item for key, item in arguments.items())
            if equal >= best:
                best, names = equal, [request.name]
    return names
