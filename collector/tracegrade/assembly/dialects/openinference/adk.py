"""Google ADK under OpenInference, whose spans keep some of ADK's own attributes."""

from __future__ import annotations

from tracegrade.assembly.dialects import adk
from tracegrade.assembly.dialects.messages import read_transcript
from tracegrade.assembly.dialects.model import Transcript
from tracegrade.assembly.dialects.openinference.span import OpenInferenceSpan
from tracegrade.assembly.dialects.openinference.values import fields_of, unwrapped_value
from tracegrade.assembly.dialects.values import label, parse, payload


class ADKSpan(OpenInferenceSpan):
    """A span from OpenInference's Google ADK instrumentation."""

    def adapt(self) -> None:
        get = self.span.attributes.get
        if self.chain and self.span.name.startswith("invocation"):
            self.kind = "agent"
        elif self.kind == "agent":
            self.agent = adk.agent_in_name(self.span) or self.agent
        elif self.kind == "model":
            self.model = label(get("gen_ai.response.model")) or self.model
            reasons = get("gen_ai.response.finish_reasons")
            if reasons and type(reasons) is list:
                self.finish_reason = label(reasons[0])
        elif self.kind == "tool":
            self.tool = label(get("tool.name")) or label(get("gen_ai.tool.name")) or self.tool
            self.call_id = self.call_id or label(get("gen_ai.tool.call.id"))
            # Elsewhere this attribute is a schema.
            self.arguments = self.arguments or payload(get("tool.parameters"))
            if self.result and "response" in fields_of(self.result):
                self.result = unwrapped_value(self.result, self.result.value["response"])
            adk.classify_tool(self)

    def input(self) -> Transcript | None:
        if self.kind != "model":
            return self._content("input.value", "new_message", "user")
        transcript = super().input()
        if transcript:
            adk.mark_relayed(transcript)
        return transcript

    def output(self) -> Transcript | None:
        # The flattened messages do not tell thoughts from the answer, and keep pieces of a stream.
        transcript = self._content("output.value", "content", "assistant")
        if self.kind == "model" and (transcript is None or transcript.truncated):
            transcript = super().output() or transcript
        if transcript:
            adk.mark_built_in_requests(transcript)
        return transcript

    def _content(self, attribute: str, key: str, role: str) -> Transcript | None:
        value, truncated = parse(self.span.attributes.get(attribute))
        transcript = read_transcript(value.get(key), role) if type(value) is dict else None
        if transcript and truncated and next(reversed(value)) == key:
            transcript.mark_truncated()
        return transcript
