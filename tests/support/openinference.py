"""Builds the spans of one trace in OpenInference."""

from tests.support.spans import span


def step(kind, number, parent=None, name="work", given=None, returned=None, *, by=None, attributes=None, **fields):
    """Return a span of that kind, written by the instrumentor `by`, or else by hand."""
    values = {"openinference.span.kind": kind, "input.value": given, "output.value": returned, **(attributes or {})}
    scope = f"openinference.instrumentation.{by}" if by else "app"
    return span(number, parent, name, attributes=values, scope=scope, **fields)


def llm(number, parent, sent, received, *, attributes=None, **fields):
    """Return a model call. A message is (role, content), or a dictionary of its flattened fields."""
    values = {"llm.model_name": "model"}
    for side, messages in (("input", sent), ("output", [received] if received else [])):
        for index, message in enumerate(messages):
            flat = message if isinstance(message, dict) else {"role": message[0], "content": message[1]}
            values |= {f"llm.{side}_messages.{index}.message.{key}": value for key, value in flat.items()}
    return step("LLM", number, parent, "llm", attributes=values | (attributes or {}), **fields)


def asks(call_id, name, arguments):
    call = {"id": call_id, "function.name": name, "function.arguments": arguments}
    return {"role": "assistant"} | {f"tool_calls.0.tool_call.{key}": value for key, value in call.items()}


def shown(call_id, result):
    return {"role": "tool", "tool_call_id": call_id, "content": result}


def lookup_turn():
    question, request = ("user", "Where is order 7?"), asks("c1", "lookup", {"id": 7})
    return [
        step("AGENT", 1, None, "helper", question[1], "In Oslo.", until=100),
        llm(2, 1, [question], request),
        step("TOOL", 3, 1, "lookup", {"id": 7}, "{'city': 'Oslo', 'late': False}"),
        step("RETRIEVER", 4, 1, attributes={"retrieval.documents.0.document.content": "Oslo is a depot."}),
        llm(5, 1, [question, request, shown("c1", "Oslo")], ("assistant", "In Oslo.")),
    ]
