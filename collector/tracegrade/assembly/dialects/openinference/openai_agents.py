"""The OpenAI Agents SDK under OpenInference."""

from __future__ import annotations

import re

from tracegrade.assembly.dialects.model import ToolRequest, Transcript
from tracegrade.assembly.dialects.openai_handoffs import read_handoff
from tracegrade.assembly.dialects.openinference.span import OpenInferenceSpan

_HANDOFF_SPAN = "handoff to "
_TRIPWIRE = "Guardrail tripwire triggered"
_HANDOFF_RESULT = re.compile(r'\{"assistant": "[^"]*"\}')


class OpenAIAgentsSpan(OpenInferenceSpan):
    """A span from OpenInference's OpenAI Agents instrumentation."""

    def adapt(self) -> None:
        attributes, name = self.span.attributes, self.span.name
        if self.failed and (self.span.status_message or "").startswith(_TRIPWIRE):
            self.failed, self.blocked = False, True
        if self.kind == "agent" and "agent.name" not in attributes and "graph.node.id" not in attributes:
            self.agent = None  # the workflow, which is named apart from its agents
        elif self.kind == "tool" and "tool.name" not in attributes and name.startswith(_HANDOFF_SPAN):
            read_handoff(self, self.tool.removeprefix(_HANDOFF_SPAN))

    def input(self) -> Transcript | None:
        transcript = super().input()
        messages = transcript.messages if transcript else []
        replies = [reply for message in messages for reply in message.replies]
        handoffs = {r.id for r in replies if type(r.result) is str and _HANDOFF_RESULT.fullmatch(r.result)}
        for request in self._requests(transcript):
            request.handoff = request.id in handoffs
        return transcript

    def output(self) -> Transcript | None:
        transcript = super().output()
        self._requests(transcript)
        return transcript

    def _requests(self, transcript: Transcript | None) -> list[ToolRequest]:
        """Return the requests, after giving back the empty arguments that the instrumentation leaves out."""
        requests = [request for message in transcript.messages for request in message.requests] if transcript else []
        for request in requests:
            if request.arguments is None and not (request.truncated or self.span.dropped_attributes):
                request.arguments = "{}"
        return requests
