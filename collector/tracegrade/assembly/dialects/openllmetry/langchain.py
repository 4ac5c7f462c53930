"""LangChain's and LangGraph's objects, as OpenLLMetry serialises them around a run's input and output."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from tracegrade.assembly.dialects.messages import add_message, result_in_blocks
from tracegrade.assembly.dialects.model import ChatMessage, Transcript
from tracegrade.assembly.dialects.values import ToolPayload, label, parse, payload

# The keys of LangChain's ready-made chains and agents.
_QUESTION_KEYS = ("input", "question", "query")
_ANSWER_KEYS = ("output", "answer", "generation", "result")


class ToolOutcome(Struct):
    """What LangChain's wrapper around a tool's output says of the call."""

    result: ToolPayload | None
    call_id: str | None = None
    failed: bool = False
    handoff: bool = False


def tool_outcome(recorded: ToolPayload | None) -> ToolOutcome:
    wrapper = recorded and recorded.value
    if recorded is None or type(wrapper) is not dict or "output" not in wrapper:
        return ToolOutcome(recorded)
    if wrapper.keys() != {"output", "kwargs"} and not (recorded.truncated and len(wrapper) == 1):
        return ToolOutcome(recorded)
    output, outcome = wrapper["output"], ToolOutcome(None)
    if type(output) is dict and {"goto", "update"} <= output.keys():
        # A command: it answers through the graph's state, and may pass the turn to a node of the graph above.
        outcome.handoff = bool(output["goto"] and output.get("graph"))
        replies = [fields for fields in map(_fields, _messages(output["update"])) if "tool_call_id" in fields]
        if not replies:
            return outcome
        output = replies[-1]
    truncated = recorded.truncated and "kwargs" not in wrapper
    fields = _fields(output)
    if "content" in fields and (fields is not output or "tool_call_id" in fields):
        outcome.call_id, outcome.failed = label(fields.get("tool_call_id")), fields.get("status") == "error"
        output = result_in_blocks(fields["content"])
    found = ToolPayload(None) if output is None else payload(output)
    outcome.result = found and ToolPayload(found.value, found.truncated or truncated)
    return outcome


def run_input(recorded: Any) -> Transcript | None:
    wrapper, truncated = parse(recorded)
    inputs = wrapper.get("inputs") if type(wrapper) is dict else None
    transcript = Transcript([])
    for item in _messages(inputs) or _texts(inputs, _QUESTION_KEYS):
        add_message(transcript, _chat_message(item), "user")
    if truncated and transcript.messages and len(wrapper) == 1:
        transcript.mark_truncated()
    return transcript if transcript.messages else None


def run_answer(recorded: Any) -> Transcript | None:
    ending = run_ending(recorded)
    return ending if ending and any(map(_is_answer, ending.messages)) else None


def run_ending(recorded: Any) -> Transcript | None:
    """Return the last message of a run's output."""
    wrapper, truncated = parse(recorded)
    if truncated or type(wrapper) is not dict:
        return None  # the state holds the whole conversation, so what is left ends in some earlier message
    outputs = wrapper.get("outputs")
    transcript = Transcript([])
    for item in _messages(outputs)[-1:] or _texts(outputs, _ANSWER_KEYS):
        add_message(transcript, _chat_message(item), "assistant")
    return transcript


def _is_answer(message: ChatMessage) -> bool:
    return message.role == "assistant" and bool(message.text) and not message.requests


def _messages(state: Any) -> list[Any]:
    messages = state.get("messages") if type(state) is dict else None
    return messages if type(messages) is list else [messages] if messages else []


def _texts(state: Any, keys: tuple[str, ...]) -> list[str]:
    values = [state.get(key) for key in keys] if type(state) is dict else [state]
    return [value for value in values if value and type(value) is str][:1]


def _fields(item: Any) -> dict[str, Any]:
    if type(item) is not dict:
        return {}
    return item["kwargs"] if "lc" in item and type(item.get("kwargs")) is dict else item


def _chat_message(item: Any) -> Any:
    if type(item) is list and len(item) == 2:
        return {"role": item[0], "content": item[1]}
    fields = _fields(item)
    return {"role": fields.get("type"), **fields} if fields else item
