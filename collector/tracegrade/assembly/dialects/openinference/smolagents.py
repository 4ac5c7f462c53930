"""smolagents under OpenInference."""

from __future__ import annotations

from typing import ClassVar

from tracegrade.assembly.dialects.messages import read_transcript
from tracegrade.assembly.dialects.model import ChatMessage, ToolReply, ToolRequest, Transcript
from tracegrade.assembly.dialects.openinference.span import OpenInferenceSpan
from tracegrade.assembly.dialects.openinference.values import fields_of, keyword_arguments, recorded_value, without_repr
from tracegrade.assembly.dialects.values import as_text, parse, payload

_ANSWER_TOOL = "final_answer"
_TASK = "New task:\n"
_CALLS = "Calling tools:\n"
_OBSERVATION = "Observation:\n"


class SmolagentsSpan(OpenInferenceSpan):
    """A span from OpenInference's smolagents instrumentation."""

    roles: ClassVar[dict[str, str]] = {"tool-call": "assistant", "tool-response": "context"}

    def adapt(self) -> None:
        if self.kind == "agent":
            self.input_tokens = self.output_tokens = None  # they run on across turns
            # A managed agent is called as a tool, and has no tool span.
            self.tool, self.delegation = self.agent or "", self.agent is not None
            self.result = recorded_value(self.span.attributes.get("output.value"))
        elif self.kind == "tool" and self.tool == _ANSWER_TOOL:
            self.kind = "other"
        elif self.kind == "tool":
            self.arguments = keyword_arguments(self.arguments)

    def input(self) -> Transcript | None:
        transcript = super().input()
        if transcript and self.kind == "model":
            transcript.messages = _steps_from_prose(transcript.messages)
        return transcript

    def output(self) -> Transcript | None:
        if self.kind == "agent":
            # What a run returns is its answer, of whatever type.
            text = self.result and self.result.value is not None and as_text(self.result.value)
            return Transcript([ChatMessage("assistant", text)], self.result.truncated) if self.result and text else None
        transcript = super().output()
        for message in transcript.messages if transcript else ():
            _read_answer(message)
        return transcript


def _steps_from_prose(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Recover the earlier tool calls and results, which smolagents replays as text."""
    read = []
    asked: tuple[ToolRequest, ...] = ()
    for message in messages:
        text = message.text or ""
        if message.role == "assistant" and _CALLS in text:
            said, _, calls = text.rpartition(_CALLS)
            found = read_transcript({"tool_calls": parse(without_repr(calls))[0]}, "assistant")
            asked = found.messages[0].requests if found else ()
            message = ChatMessage("assistant", said.strip() or None, asked) if asked else message
            _read_answer(message)
        elif asked and text.startswith(_OBSERVATION):
            observed, task = text.removeprefix(_OBSERVATION), ""
            if message.role == "user":  # results were given the user's role, and merged with the next task
                observed, _, task = observed.partition(f"\n{_TASK}")
            if replies := _replies(asked, observed):
                read.append(ChatMessage("tool", replies=replies))
            asked = ()
            if not task:
                continue
            message = ChatMessage("user", task, attachments=message.attachments)
        elif message.role == "user" and message.text:
            message.text = text.removeprefix(_TASK)
        read.append(message)
    return read


def _replies(asked: tuple[ToolRequest, ...], observed: str) -> tuple[ToolReply, ...]:
    """Split an observation among parallel calls: a line each if the counts agree, else all of it to each."""
    lines = observed.split("\n")
    results = lines if len(lines) == len(asked) else [observed] * len(asked)
    pairs = zip(asked, results, strict=True)
    return tuple(ToolReply(call.name, call.id, without_repr(text)) for call, text in pairs if call.name != _ANSWER_TOOL)


def _read_answer(message: ChatMessage) -> None:
    for request in message.requests:
        if request.name == _ANSWER_TOOL:
            found = payload(request.arguments)
            answer = fields_of(found).get("answer", found and found.value)
            message.text, message.withheld = (None, True) if answer is None else (as_text(answer), False)
    message.requests = tuple(request for request in message.requests if request.name != _ANSWER_TOOL)
