"""How each framework records a pause for approval, and the decision that ends it."""

from __future__ import annotations

import re
from typing import Any

from msgspec import Struct

from tracegrade.assembly.dialects.model import ParsedSpan, exception_message
from tracegrade.assembly.dialects.values import label, parse

# These run a call of an earlier run only once it has been approved.
RUN_ONLY_IF_GRANTED = ("adk", "openai-agents", "strands", "vercel-ai")
# These end a run on a call that they did not execute only to wait for the application.
STOP_ONLY_TO_WAIT = ("langgraph", "vercel-ai")
# In these, only content tells a waiting call from one that ended the run.
PAUSE_ONLY_IN_CONTENT = ("adk", "openai-agents", "pydantic-ai")

_PAUSE_EXCEPTIONS = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred", "WaitingForEvent")
_ASKS = "This tool call requires confirmation"
_DENIALS = (
    "This tool call is rejected.",  # ADK
    "User rejected the tool call for",  # LangChain
    "Tool execution was not approved.",  # OpenAI Agents
    "The tool call was denied.",  # Pydantic AI
    "Tool cancelled by hook",  # Strands
    "tool cancelled by user",
    "Tool execution denied.",  # Vercel AI SDK
    "Tool call execution denied.",
)
_YES = re.compile(r"y|yes|true|ok|okay|approved?|accept(ed)?|confirm(ed)?|allow|continue|proceed|edit", re.IGNORECASE)
_NO = re.compile(r"n|no|false|reject(ed)?|deny|denied|declined?|ignore", re.IGNORECASE)
_DECISION_KEYS = ("type", "action", "decision", "approved", "approve", "confirmed")
_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_INPUT_KEYS = ("input.value", "traceloop.entity.input", "gen_ai.task.input", "gen_ai.prompt")


class Decisions(Struct):
    """What a resumed run was told: True for a grant, False for a denial, None for any other reply."""

    by_call_id: dict[str | None, bool]
    in_order: list[bool | None]


def pauses(parsed: ParsedSpan) -> bool:
    """Say whether the run stopped at this span to wait for a person or the application."""
    span, attributes = parsed.span, parsed.span.attributes
    raised = [event.attributes.get("exception.type") for event in span.events if event.name == "exception"]
    raised += [attributes.get("error.type"), attributes.get("pydantic_ai.tool.deferral.name")]
    if "Exception" in raised:  # LangSmith records the real exception's repr as the message of a plain one
        raised.append((exception_message(span) or "").partition("(")[0])
    if any(type(name) is str and name.partition("[")[0].endswith(_PAUSE_EXCEPTIONS) for name in raised):
        return True
    if parsed.kind == "tool":
        if parsed.framework == "openai-agents" and "openinference.span.kind" in attributes:
            return "input.value" in attributes and "output.value" not in attributes and not parsed.failed
        return parsed.result is not None and _text(parsed.result.value).startswith(_ASKS)
    if parsed.kind == "agent" and parsed.framework == "pydantic-ai":
        result = attributes.get("final_result")
        return type(result) is str and result.startswith('{"calls":[') and '"tool_call_id"' in result
    if parsed.kind == "agent" and parsed.framework == "strands":
        output = parsed.output()
        reasons = [parsed.finish_reason, *(message.finish_reason for message in (output.messages if output else ()))]
        return "interrupt" in reasons
    return False


def is_denial(result: Any) -> bool:
    """Say whether this is what a framework tells the model in place of a denied call's result."""
    return _text(result).startswith(_DENIALS) or (type(result) is dict and result.get("type") == "execution-denied")


def read_decisions(spans: list[ParsedSpan]) -> Decisions:
    found = Decisions({}, [])
    for parsed in spans:
        for event in parsed.span.events:
            if event.name == "pydantic_ai.approval.decision":
                get = event.attributes.get
                found.by_call_id[label(get("gen_ai.tool.call.id"))] = get("pydantic_ai.approval.approved") is True
        if parsed.kind not in ("model", "tool") and (reply := _resume_value(parsed)) is not None:
            found.in_order = _verdicts(reply)
    return found


def _resume_value(parsed: ParsedSpan) -> Any:
    """Return the value of the LangGraph `Command(resume=...)` that the span was started with."""
    for recorded in map(parsed.span.attributes.get, _INPUT_KEYS):
        if type(recorded) is str and '"resume"' in recorded[:200]:
            given = parse(recorded)[0]
            command = given.get("inputs", given.get("input", given)) if type(given) is dict else None
            if type(command) is dict and "goto" in command:
                return command.get("resume")
    return None


def _verdicts(reply: Any) -> list[bool | None]:
    if type(reply) is list:
        return [verdict for each in reply for verdict in _verdicts(each)]
    if type(reply) is dict:
        if reply and all(map(_INTERRUPT_ID.fullmatch, reply)):
            verdicts = _verdicts(list(reply.values()))
            # They are not in the calls' order, so they tell something only if they agree.
            return verdicts if len(set(verdicts)) == 1 else [None]
        return _verdicts(next((reply[key] for key in ("decisions", *_DECISION_KEYS) if key in reply), None))
    word = str(reply).strip(" .!")
    return [True if _YES.fullmatch(word) else False if _NO.fullmatch(word) else None]


def _text(result: Any) -> str:
    text = result.get("error") if type(result) is dict else result
    return text if type(text) is str else ""
