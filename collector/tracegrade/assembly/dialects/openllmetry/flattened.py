"""OpenLLMetry's older form, with an attribute for each field of each message: `gen_ai.prompt.0.role`."""

from __future__ import annotations

from typing import Any

from tracegrade.assembly.dialects.declarations import read_toolset
from tracegrade.assembly.dialects.messages import add_flat_message
from tracegrade.assembly.dialects.model import Toolset, Transcript
from tracegrade.assembly.dialects.values import indexed_items, parse
from tracegrade.ingest.otlp.spans import Span


def prompt(span: Span) -> Transcript | None:
    items = indexed_items(span.attributes, "gen_ai.prompt.") or indexed_items(span.attributes, "llm.prompts.")
    if not items:
        return None
    # A full span loses its oldest attributes in Python and its newest in other SDKs.
    lost_start = 0 not in items
    if lost_start and len(items) > 1:
        del items[min(items)]  # it may have lost its role or its calls
    transcript = Transcript([], truncated=span.dropped_attributes > 0 and not lost_start, continued=lost_start)
    for fields in items.values():
        add_flat_message(transcript, _message(fields), "user")
    return transcript


def completion(span: Span) -> Transcript | None:
    items = indexed_items(span.attributes, "gen_ai.completion.") or indexed_items(span.attributes, "llm.completions.")
    choice = next((fields for fields in items.values() if fields.get("role") != "thinking"), None)
    if choice is None:
        return None
    # The completion is set last, so a full span that kept its start has lost some of it.
    transcript = Transcript([], truncated=span.dropped_attributes > 0 and "gen_ai.prompt.0.role" in span.attributes)
    # Koog writes each of a reply's calls as a further choice.
    for fields in (choice, *(other for other in items.values() if other is not choice and _calls_as_content(other))):
        add_flat_message(transcript, {**_message(fields), "role": "assistant"}, "assistant")
    return transcript


def functions(span: Span) -> Toolset | None:
    items = indexed_items(span.attributes, "llm.request.functions.")
    found = read_toolset([{"parameters": fields.get("arguments"), **fields} for fields in items.values()])
    return Toolset(found.tools, found.truncated or span.dropped_attributes > 0) if items and found else None


def _calls_as_content(fields: dict[str, Any]) -> list[Any]:
    """Return the tool calls that Koog writes in place of a message's text."""
    content = fields.get("content")
    calls = parse(content)[0] if type(content) is str and content.startswith('[{"function":') else None
    return calls if type(calls) is list and all(type(call) is dict and "id" in call for call in calls) else []


def _message(fields: dict[str, Any]) -> dict[str, Any]:
    if written := _calls_as_content(fields):
        return {**fields, "role": "assistant", "content": None, "tool_calls": written}
    calls = [
        {key.removeprefix("function."): value for key, value in call.items()}
        for call in indexed_items(fields, "tool_calls.").values()
    ]
    if "function_call.name" in fields:
        calls.append({"name": fields["function_call.name"], "arguments": fields.get("function_call.arguments")})
    content = fields.get("content", fields.get("user"))
    if calls and content in ("null", "None"):  # an absent text, as it was serialised
        content = None
    return {**fields, "content": content, "tool_calls": calls or fields.get("tool_calls")}
