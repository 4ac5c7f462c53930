"""Mozilla's any-agent, which writes the same spans whichever framework it runs."""

from __future__ import annotations

from tracegrade.assembly.dialects.emitters.span import Emitter, EmitterSpan
from tracegrade.assembly.dialects.model import ChatMessage, ToolRequest, Transcript
from tracegrade.assembly.dialects.values import as_text, label, parse

_ANSWER_TOOLS = ("final_answer", "final_output")


class AnyAgentSpan(EmitterSpan):
    """A span from any-agent."""

    emitter = Emitter(
        "any-agent",
        scopes=("any_agent",),
        keys=("gen_ai.tool.args", "gen_ai.output"),
        kinds={"call_llm": "model"},
        names={"tool": {"gen_ai.tool.call.arguments": "gen_ai.tool.args", "gen_ai.tool.call.result": "gen_ai.output"}},
    )

    def adapt(self) -> None:
        if self.tool in _ANSWER_TOOLS:
            self.kind = "other"

    def output(self) -> Transcript | None:
        recorded = self.span.attributes.get("gen_ai.output")
        if recorded is None:
            return super().output()
        value, truncated = parse(recorded)
        message = ChatMessage("assistant")
        for call in value if type(value) is list else ():
            if type(call) is not dict or not (name := label(call.get("tool.name"))):
                continue
            if name in _ANSWER_TOOLS:
                answer = parse(call.get("tool.args"))[0]
                message.text = as_text(answer.get("answer", answer) if type(answer) is dict else answer)
            else:
                message.requests += (ToolRequest(name, None, call.get("tool.args")),)
        if not (message.requests or message.text):
            message.text = as_text(recorded)
        transcript = Transcript([message])
        if truncated:
            transcript.mark_truncated()
        return transcript
