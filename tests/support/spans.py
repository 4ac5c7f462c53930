"""Builds the spans of one trace in the GenAI conventions. Times are seconds from a fixed moment."""

import json

from tracegrade.ingest.otlp.spans import Span, SpanEvent

TRACE_ID = "ab" * 16
# In the future, so that a running service never takes these spans for backfill.
EPOCH = 3_062_304_000 * 10**9
RESOURCE = {"service.name": "support"}


def span_id(number):
    return f"{number:016x}"


def span(number, parent=None, name="work", *, at=None, until=None, attributes=None, **fields):
    """Return span `number`, which by default starts at that second and takes half of one."""
    at = number if at is None else at
    until = at + 0.5 if until is None else until
    values = {key: value for key, value in (attributes or {}).items() if value is not None}
    defaults = {
        "start": EPOCH + int(at * 1e9),
        "end": EPOCH + int(until * 1e9),
        "attributes": {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in values.items()},
        "resource": RESOURCE,
        "local_root": parent is None,
    }
    return Span(TRACE_ID, span_id(number), None if parent is None else span_id(parent), name, **defaults | fields)


def agent(number, parent=None, name="helper", *, until=100, attributes=None, **fields):
    values = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **(attributes or {})}
    return span(number, parent, f"invoke_agent {name}", until=until, attributes=values, **fields)


def chat(number, parent=None, sent=None, received=None, *, tokens=(None, None), attributes=None, **fields):
    values = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "model",
        "gen_ai.input.messages": sent,
        "gen_ai.output.messages": [received] if isinstance(received, dict) else received,
        "gen_ai.usage.input_tokens": tokens[0],
        "gen_ai.usage.output_tokens": tokens[1],
        **(attributes or {}),
    }
    return span(number, parent, "chat model", attributes=values, **fields)


def tool(number, parent, name, args=None, result=None, *, call_id=None, attributes=None, **fields):
    values = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": args,
        "gen_ai.tool.call.result": result,
        **(attributes or {}),
    }
    return span(number, parent, f"execute_tool {name}", attributes=values, **fields)


def log(number, name, body=None, *, at=0, attributes=None):
    return SpanEvent(name, EPOCH + int(at * 1e9), attributes or {}, body, span_id(number))


def user(text):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def says(text):
    return {"role": "assistant", "parts": [{"type": "text", "content": text}]}


def asks(*calls):
    """Return a model's request for tool calls, each given as (id, name, arguments)."""
    parts = [{"type": "tool_call", "id": call_id, "name": name, "arguments": args} for call_id, name, args in calls]
    return {"role": "assistant", "parts": parts}


def shown(call_id, result):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]}


def lookup_turn():
    """Return a whole turn: an agent, a model call that asks for a tool, the tool, and the answer."""
    question, request = user("Where is order 7?"), asks(("c1", "lookup", {"id": 7}))
    return [
        agent(1, attributes={"gen_ai.conversation.id": "s-1"}),
        chat(2, 1, [question], request, tokens=(10, 1)),
        tool(3, 1, "lookup", {"id": 7}, {"city": "Oslo"}, call_id="c1"),
        chat(4, 1, [question, request, shown("c1", {"city": "Oslo"})], says("In Oslo."), tokens=(20, 2)),
    ]
