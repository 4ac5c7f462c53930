"""Reads OpenInference's flattened messages, and the raw `input.value` and `output.value` that stand beside them."""

from __future__ import annotations

import re
from typing import Any

from tracegrade.assembly.dialects.messages import add_message
from tracegrade.assembly.dialects.model import ChatMessage, Transcript
from tracegrade.assembly.dialects.openinference.values import without_repr
from tracegrade.assembly.dialects.values import PLACEHOLDERS, indexed_items, parse
from tracegrade.ingest.otlp.spans import Span

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)")
_OBJECT_REPR = re.compile(r"[A-Za-z_][\w.]*\(\w+=|<[\w.<> ]+ at 0x")
# Where libraries' requests and responses keep their messages.
_MESSAGE_LISTS = ("messages", "contents", "choices", "output", "input")
_TOOL_ROLES = ("tool", "function")
_TEXT_KEYS = {
    "user": ("input", "question", "query", "query_str", "task", "message", "user_input", "prompt"),
    "assistant": ("output", "final_output", "answer", "generation", "response", "result", "raw", "content", "text"),
}


def flattened_messages(span: Span, prefix: str, role: str, roles: dict[str, str]) -> Transcript | None:
    """Read the messages under `prefix`. `roles` translates a framework's own names for them."""
    items = indexed_items(span.attributes, prefix)
    if not items:
        return None
    transcript = Transcript([])
    if span.dropped_attributes and role == "user":
        # Some SDKs drop a full span's first attributes, and some its last.
        items = {index: fields for index, fields in items.items() if "message.role" in fields}
        transcript.continued = list(items) != list(range(len(items)))
        transcript.truncated = not transcript.continued
    for fields in items.values():
        named = str(fields.get("message.role", role))
        add_message(transcript, _message(fields, roles.get(named, named)), role)
    for message in transcript.messages:
        for reply in message.replies:
            reply.result = without_repr(reply.result)
    return transcript


def _message(fields: dict[str, Any], role: str) -> dict[str, Any]:
    content, call_id = fields.get("message.content"), fields.get("message.tool_call_id")
    if len(fields) == 2 and "message.role" in fields and type(content) is str and role.lower() not in _TOOL_ROLES:
        return {"role": role, "parts": content}  # only text, as most are
    parts = [_part(part) for part in indexed_items(fields, "message.contents.").values()]
    texts = [part["text"] for part in parts if part["type"] == "text" and type(part["text"]) is str]
    if call_id is not None or role in _TOOL_ROLES:
        result = "\n".join(texts) if content is None and texts else content
        return {"role": "tool", "tool_call_id": call_id, "name": fields.get("message.name"), "content": result}
    if content is not None and not any(texts):  # some emitters write the text both ways
        parts.insert(0, {"type": "text", "text": content})
    calls = [
        (call.get("tool_call.id"), call.get("tool_call.function.name"), call.get("tool_call.function.arguments"))
        for call in indexed_items(fields, "message.tool_calls.").values()
    ]
    if not calls and "message.function_call_name" in fields:
        calls = [(None, fields["message.function_call_name"], fields.get("message.function_call_arguments_json"))]
    parts += [{"type": "tool_call", "id": id_, "name": name, "arguments": args} for id_, name, args in calls]
    return {"role": role, "content": parts}


def _part(fields: dict[str, Any]) -> dict[str, Any]:
    kind = fields.get("message_content.type")
    if kind in ("text", "input_text", "output_text") or (kind is None and "message_content.text" in fields):
        return {"type": "text", "text": fields.get("message_content.text")}
    part = {"type": kind if type(kind) is str else " ".join(fields), "text": None}
    for key, value in fields.items():
        if key.endswith(".mime_type"):
            part["mime_type"] = value
        elif key.endswith(".url") and type(value) is str and (found := _DATA_URL.match(value)):
            part["mime_type"] = found[1]
    return part


def raw_messages(recorded: Any, role: str) -> Transcript | None:
    """Read the messages in a library's own request or response. None if it is in no known shape."""
    value, truncated = parse(recorded)
    if type(value) is list and len(value) == 1 and type(value[0]) is dict and "output" in value[0]:
        value = value[0]
    if type(value) is dict:
        value = next((value[key] for key in _MESSAGE_LISTS if type(value.get(key)) is list), [value])
    if type(value) is not list:
        return None
    transcript = Transcript([])
    for item in value:
        message = _chat_message(item)
        if message is not None:
            add_message(transcript, message, role)
    if not transcript.messages:
        return None
    for read in transcript.messages:
        for reply in read.replies:
            reply.result = without_repr(reply.result)
    if truncated:
        transcript.mark_truncated()
    return transcript


def _chat_message(item: Any) -> dict[str, Any] | None:
    if type(item) is not dict:
        return None
    if type(item.get("message")) is dict:  # one of a completion's choices
        return None if item.get("index") else {**item["message"], "finish_reason": item.get("finish_reason")}
    kind = item.get("type")
    if kind in ("function_call", "function_call_output"):
        return {"role": "assistant" if kind == "function_call" else "tool", "parts": [item]}
    return item if "role" in item else None


def plain_message(recorded: Any, role: str) -> Transcript | None:
    """Read what an agent or a chain was given or returned, if that is text or holds text under a usual name."""
    value, truncated = parse(without_repr(recorded))
    if type(value) is dict:
        value = next((value[key] for key in _TEXT_KEYS[role] if type(value.get(key)) is str), None)
    if type(value) is not str or not value or value in PLACEHOLDERS or _OBJECT_REPR.match(value):
        return None
    return Transcript([ChatMessage(role, value)], truncated)
