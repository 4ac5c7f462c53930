"""Reads chat messages. Conventions pass on their providers' shapes, so all of those are known here.

The shapes: GenAI parts, OpenAI chat messages, Gemini contents, and Anthropic and Bedrock content blocks.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from tracegrade.assembly.dialects.model import ChatMessage, ToolReply, ToolRequest, Transcript
from tracegrade.assembly.dialects.prefixes import MIN_CHARS, Prefixes
from tracegrade.assembly.dialects.templates import CREWAI_TASK, split_crewai_task
from tracegrade.assembly.dialects.values import PLACEHOLDERS, as_text, label, parse
from tracegrade_evals.invocation import Attachment

_ROLES = {
    **{role: role for role in ("system", "user", "assistant", "tool")},
    "developer": "system",
    "human": "user",
    "model": "assistant",
    "ai": "assistant",
    "function": "tool",
}
_TEXT_TYPES = frozenset({"text", "input_text", "output_text", "refusal"})
_REQUEST_TYPES = frozenset({"tool_call", "server_tool_call", "tool_use", "function_call"})
_REPLY_TYPES = frozenset({"tool_call_response", "server_tool_call_response", "tool_result", "function_call_output"})
_MEDIA_WORDS = ("image", "audio", "video", "document", "file", "blob", "uri", "binary")
_REQUEST_KEYS = ("function_call", "functionCall", "toolUse")
_REPLY_KEYS = ("function_response", "functionResponse", "toolResult")
_MEDIA_KEYS = ("inline_data", "inlineData", "file_data", "fileData", "image", "audio", "video", "document")
# Bedrock's blocks have no type: their one key says what they are.
_BLOCK_KEYS = frozenset(
    {
        "text",
        "toolUse",
        "toolResult",
        "reasoningContent",
        "cachePoint",
        "guardContent",
        "citationsContent",
        *_MEDIA_KEYS,
    }
)
_BLOCK_TYPES = _TEXT_TYPES | _REQUEST_TYPES | _REPLY_TYPES | {"image_url", "input_image", "input_audio", "thinking"}


class _Part(Struct, forbid_unknown_fields=True, gc=False):
    """A part of a message, exactly as the GenAI conventions define it."""


class _Text(_Part, tag="text"):
    content: str


class _Request(_Part, tag="tool_call"):
    name: str
    id: str | None = None
    arguments: Any = None


class _Reply(_Part, tag="tool_call_response"):
    id: str | None = None
    name: str | None = None
    response: Any = None


class _Message(Struct, forbid_unknown_fields=True, gc=False):
    role: str
    parts: list[_Text | _Request | _Reply]
    name: str | None = None
    finish_reason: str | None = None


_decode_standard = Decoder(list[_Message]).decode
_prefixes = Prefixes()


def read_standard_transcript(recorded: Any, role: str) -> Transcript | None:
    """Return what `read_transcript` does, at less cost where the messages keep to the GenAI conventions."""
    if type(recorded) is not str:
        return read_transcript(recorded, role)
    is_long = len(recorded) >= MIN_CHARS
    messages, rest = _prefixes.take(recorded) if is_long else ([], recorded)
    try:
        items = _decode_standard(rest)
    except (ValueError, RecursionError):
        return read_transcript(recorded, role)
    transcript = Transcript(messages)
    for item in items:
        message = ChatMessage(_ROLES.get(item.role) or _ROLES.get(item.role.lower(), "context"))
        messages.append(message)
        for part in item.parts:
            if type(part) is _Text:
                message = _add_text(transcript, message, part.content)
            elif type(part) is _Request:
                if name := label(part.name):
                    message.requests += (ToolRequest(name, label(part.id), part.arguments),)
            elif type(part) is _Reply:
                message.replies += (ToolReply(label(part.name), label(part.id), part.response),)
        if item.finish_reason:
            message.finish_reason = label(item.finish_reason)
    if is_long:
        transcript.messages = _prefixes.keep(recorded, messages)
    return transcript


def read_transcript(recorded: Any, role: str) -> Transcript | None:
    """Read a list of messages, or JSON text of one. `role` is that of whatever names none."""
    if recorded is None or recorded == "":
        return None
    value, truncated = parse(recorded)
    if type(value) is not list:
        if type(value) is str:
            if value in PLACEHOLDERS:
                return None
            if value.startswith("[{"):
                return Transcript([], truncated=True)
        elif not (type(value) is dict and value):
            return Transcript([], truncated=True) if truncated else None
        value = (value,)
    transcript = Transcript([])
    for item in value:
        add_message(transcript, item, role)
    if truncated:
        transcript.mark_truncated()
    return transcript


def add_message(transcript: Transcript, item: Any, role: str) -> None:
    if type(item) is not dict:
        item = {"content": item}
    named = item.get("role")
    if type(named) is str:
        role = _ROLES.get(named) or _ROLES.get(named.lower(), "context")
    message = ChatMessage(role)
    transcript.messages.append(message)
    parts = item.get("parts")
    if parts is None:
        parts = _chat_parts(item, message)
    for part in parts if type(parts) is list else (parts,):
        if type(part) is not dict:
            message = _add_text(transcript, message, part)
        elif type(kind := part.get("type")) is not str:
            message = _add_untyped_part(transcript, message, part)
        elif kind in _TEXT_TYPES:
            text = part.get("content")
            message = _add_text(transcript, message, part.get("text", part.get("refusal")) if text is None else text)
        elif kind in _REQUEST_TYPES:
            _add_request(message, part)
        elif kind in _REPLY_TYPES:
            message.replies += (_reply(part),)
        elif kind == "compaction":
            _add_summary(transcript, part.get("content"))
        elif any(word in kind for word in _MEDIA_WORDS):
            _add_attachment(message, kind, part)
    if "finish_reason" in item:
        message.finish_reason = label(item["finish_reason"])


def add_flat_message(transcript: Transcript, fields: Mapping[str, Any], role: str) -> None:
    """Add a message from attributes. They cannot hold structure, so content blocks arrive as JSON text."""
    content = fields.get("content")
    if type(content) is str and content.startswith("[{"):
        blocks, truncated = parse(content)
        # An answer or a tool's result may be JSON too.
        if type(blocks) is list and all(map(_is_block, blocks)):
            content = blocks
            transcript.truncated |= truncated
    elif type(content) is dict and "role" in content:
        add_message(transcript, content, role)
        return
    add_message(transcript, {**fields, "content": content}, role)


def result_in_blocks(content: Any) -> Any:
    """Return the result that a list of content blocks holds, with media only noted. Anything else is kept."""
    if type(content) is not list or not content:
        return content
    values = []
    for block in content:
        if type(block) is not dict:
            return content
        kind = block.get("type") or (next(iter(block)) if len(block) == 1 else None)
        if kind in ("text", "json") and kind in block:
            values.append("null" if block[kind] is None else block[kind])
        elif _is_block(block) and kind in ("image_url", *_MEDIA_KEYS):
            values.append({"type": kind})
        else:
            return content
    return values[0] if len(values) == 1 else [parse(value)[0] for value in values]


def _is_block(block: Any) -> bool:
    if type(block) is not dict:
        return False
    kind = block.get("type")
    if type(kind) is not str:
        return block.keys() <= _BLOCK_KEYS
    return kind in _BLOCK_TYPES or (kind in _MEDIA_KEYS and ("source" in block or "data" in block))


def _chat_parts(item: dict[str, Any], message: ChatMessage) -> list[Any]:
    content = item.get("content")
    if content is None:
        content = item.get("refusal")
    blocks = type(content) is list and all(type(block) is dict for block in content)
    if message.role == "tool" and not (blocks and any("toolResult" in block for block in content or ())):
        reply = {"id": item.get("tool_call_id") or item.get("id"), "name": item.get("name"), "content": content}
        message.replies = (_reply(reply),)
        return []
    if type(content) is dict:
        content = content.get("parts", content)
    parts = [] if content is None else list(content) if type(content) is list else [content]
    calls = parse(item.get("tool_calls"))[0]
    for recorded in calls if type(calls) is list else ():
        call = parse(recorded)[0]  # an attribute's list can hold only text
        if type(call) is dict:
            function = call.get("function")
            parts.append({**call, **(function if type(function) is dict else {}), "type": "tool_call"})
    if type(item.get("function_call")) is dict:
        parts.append({"function_call": item["function_call"]})
    # With content off, a reply that only calls tools and one whose text is withheld look alike.
    message.withheld = not parts
    return parts


def _add_summary(transcript: Transcript, summary: Any) -> None:
    transcript.continued = True
    if summary and type(summary) is str:
        transcript.messages.insert(-1, ChatMessage("context", summary))


def _add_untyped_part(transcript: Transcript, message: ChatMessage, part: dict[str, Any]) -> ChatMessage:
    if part.get("text") is not None:
        return message if part.get("thought") else _add_text(transcript, message, part["text"])
    for key, value in part.items():
        if type(value) is not dict:
            continue
        if key in _REQUEST_KEYS:
            _add_request(message, value)
        elif key in _REPLY_KEYS:
            message.replies += (_reply(value),)
        elif key in _MEDIA_KEYS:
            _add_attachment(message, key, value)
    return message


def _add_text(transcript: Transcript, message: ChatMessage, value: Any) -> ChatMessage:
    """Add a text, and return the message that takes the next part."""
    if message.replies and message.role == "assistant":
        # Some emitters write a whole turn as one message. Text after a result is a new reply.
        message = ChatMessage("assistant")
        transcript.messages.append(message)
    text = value if type(value) is str or value is None else as_text(value)
    if text is None or (len(text) < 20 and text in PLACEHOLDERS):
        message.withheld = True
    elif message.role == "assistant":
        message.text = joined(message.text, text) if message.text else text
    elif text.startswith(CREWAI_TASK) and message.role == "user" and not message.text:
        message.text, added = split_crewai_task(text)
        if added:  # of several user messages in a row, the last is the request and the others are context
            transcript.messages.insert(-1, ChatMessage("user", added))
    else:
        message.text = f"{message.text}\n{text}" if message.text else text
    return message


def joined(first: str | None, second: str) -> str:
    """Join two pieces of a model's text: streamed ones break anywhere, whole ones between sentences."""
    if not first:
        return second
    return f"{first}\n{second}" if first[-1] in ".!?:" and second[:1].isupper() else first + second


def _add_request(message: ChatMessage, part: dict[str, Any]) -> None:
    name = label(part.get("name"))
    if name:
        arguments = part.get("arguments")
        if arguments is None:
            arguments = _first(part, "args", "input", "server_tool_call")
        call_id = label(part.get("call_id") or part.get("id") or part.get("toolUseId"))
        message.requests += (ToolRequest(name, call_id, arguments),)


def _reply(part: dict[str, Any]) -> ToolReply:
    call_id = label(_first(part, "call_id", "id", "tool_use_id", "toolUseId"))
    result = part.get("response")
    if result is None and (result := _first(part, "result", "output", "server_tool_call_response")) is None:
        result = result_in_blocks(part.get("content"))
    return ToolReply(label(part.get("name")), call_id, result)


def _add_attachment(message: ChatMessage, kind: str, part: dict[str, Any]) -> None:
    mime_type = label(_first(part, "mime_type", "mimeType", "media_type", "mediaType"))
    hint = f"{kind} {mime_type}"
    guess = next((word for word in ("image", "audio", "video", "document") if word in hint), "file")
    message.attachments += (Attachment(message.role, label(part.get("modality")) or guess, mime_type),)


def _first(part: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        value = part.get(key)
        if value is not None:
            return value
    return None
