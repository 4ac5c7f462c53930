"""LlamaIndex under OpenInference."""

from __future__ import annotations

import re

from tracegrade.assembly.dialects.model import ToolReply, Transcript
from tracegrade.assembly.dialects.openinference.span import OpenInferenceSpan
from tracegrade.assembly.dialects.openinference.values import fields_of, keyword_arguments, unwrapped_value
from tracegrade.assembly.dialects.values import ToolPayload, label

_HANDOFF_TOOL = "handoff"
# A ReAct agent shows the user only what follows its reasoning.
_REACT_THOUGHT, _REACT_ANSWER = "Thought:", "\nAnswer:"
_AGENT_NAME = re.compile(r"current_agent_name='([^'\\]+)'")
_RETURNED_TEXT = re.compile(r"""StopEvent\(.{0,300}?\btext=['"]([^'"\\]+?)(?:['"\\]|\.\.\.$)""")
_INJECTED_CONTEXT = re.compile(r"<[\w.]+\.Context object at 0x")


class LlamaIndexSpan(OpenInferenceSpan):
    """A span from OpenInference's LlamaIndex instrumentation."""

    def adapt(self) -> None:
        method = self.span.name.rpartition(".")[2]
        if self.kind == "model" and method.startswith("_prepare"):
            self.kind = "other"
        elif self.kind == "tool":
            self._unwrap_tool()
        elif method == "run_agent_step":
            self.is_agent_step = True
            event = self.span.attributes.get("input.value")
            names = _AGENT_NAME.findall(event) if type(event) is str else []
            self.agent = label(names[-1]) if names else None

    def _unwrap_tool(self) -> None:
        self.handoff = self.tool == _HANDOFF_TOOL
        self.arguments = keyword_arguments(self.arguments)
        if self.arguments and (named := fields_of(self.arguments)):
            own = {k: v for k, v in named.items() if not (type(v) is str and _INJECTED_CONTEXT.match(v))}
            self.arguments = ToolPayload(own, self.arguments.truncated)
        output = fields_of(self.result)
        if self.result and "raw_output" in output:
            self.failed = self.failed or output.get("is_error") is True
            self.result = unwrapped_value(self.result, output["raw_output"])

    def returned_result(self) -> ToolReply | None:
        found = _RETURNED_TEXT.match(str(self.span.attributes.get("output.value")))
        return ToolReply(None, None, found[1]) if found else None

    def output(self) -> Transcript | None:
        if self.kind != "model":
            return None  # a shortened repr of an event or a response
        transcript = super().output()
        for message in transcript.messages if transcript else ():
            if message.text and message.text.startswith(_REACT_THOUGHT):
                message.text = message.text.partition(_REACT_ANSWER)[2].strip() or message.text
            for request in message.requests:
                request.handoff = request.name == _HANDOFF_TOOL
        return transcript
