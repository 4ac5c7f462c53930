"""LangGraph and LangChain under OpenInference."""

from __future__ import annotations

from typing import Any

from tracegrade.assembly.dialects.endings import langchain_object, last_reply
from tracegrade.assembly.dialects.langchain_runs import LangChainRun
from tracegrade.assembly.dialects.model import SpanKind, ToolReply, Transcript
from tracegrade.assembly.dialects.openinference.messages import plain_message, raw_messages
from tracegrade.assembly.dialects.openinference.span import OpenInferenceSpan
from tracegrade.assembly.dialects.openinference.values import fields_of, unwrapped_value
from tracegrade.assembly.dialects.values import label, parse
from tracegrade.ingest.otlp.spans import Span

_EXECUTOR = "AgentExecutor"
_CLASS_ROLES = {"HumanMessage": "user", "AIMessage": "assistant", "SystemMessage": "system", "ToolMessage": "tool"}


class LangGraphSpan(OpenInferenceSpan, LangChainRun):
    """A span from OpenInference's LangChain instrumentation."""

    def adapt(self) -> None:
        metadata = parse(self.span.attributes.get("metadata"))[0]
        if type(metadata) is not dict:
            metadata = {}
        graph_node = metadata.get("langgraph_node")
        self.session = label(metadata.get("thread_id"))
        if self.kind == "agent" and (graph_node is not None or not self.span.name.endswith(_EXECUTOR)):
            # The kind only says that the run has "agent" in its name. A graph is known by its nodes.
            self.kind, self.agent = _kind_by_content(self.span), None
            self.chain = self.kind == "other"
            self.named_agent = self.chain and graph_node is None
        self.agent = label(metadata.get("lc_agent_name")) or self.agent
        self.is_agent_step = self.chain and graph_node == self.span.name
        if self.kind == "tool":
            self._read_tool_message(metadata)

    def _read_tool_message(self, metadata: dict[str, Any]) -> None:
        returned = fields_of(self.result)
        self.call_id = label(metadata.get("lc_tool_call_id")) or self.call_id
        self.handoff = "__handoff_destination" in metadata or (
            returned.get("graph") == "__parent__" and bool(returned.get("goto"))
        )
        if returned.keys() >= {"graph", "update", "goto"}:
            self.result = None  # a command to the graph; the model is shown a message from within it
            return
        message = _message(returned)
        if self.result and message.get("role") == "tool" and "content" in message:
            self.call_id = label(message.get("tool_call_id")) or self.call_id
            self.failed = self.failed or message.get("status") == "error"
            self.result = unwrapped_value(self.result, message["content"])

    def input(self) -> Transcript | None:
        return super().input() if self.kind == "model" else self._state("input.value", "user")

    def output(self) -> Transcript | None:
        if self.kind == "model":
            return super().output()
        state = self._state("output.value", "assistant")
        if state is None or state.truncated:
            return None
        # The state holds the whole conversation, so an earlier turn's answer must not pass for this one's.
        last = state.messages[-1]
        return Transcript([last]) if last.role == "assistant" and not last.requests else None

    def structured_output(self) -> Any:
        return langchain_object(self.span.name, self.span.attributes.get("output.value"))

    def returned_result(self) -> ToolReply | None:
        return last_reply(self._state("output.value", "assistant"))

    def _state(self, attribute: str, role: str) -> Transcript | None:
        recorded = self.span.attributes.get(attribute)
        state, truncated = parse(recorded)
        messages = state.get("messages") if type(state) is dict else None
        if type(messages) is not list:
            return plain_message(recorded, role)
        transcript = raw_messages([_message(item) for item in messages], role)
        if transcript and truncated:
            transcript.mark_truncated()
        return transcript


def _kind_by_content(span: Span) -> SpanKind:
    if "llm.invocation_parameters" in span.attributes or "llm.model_name" in span.attributes:
        return "model"
    return "retrieval" if "retrieval.documents.0.document.content" in span.attributes else "other"


def _message(item: Any) -> dict[str, Any]:
    """Rewrite any of LangChain's forms of a message as a chat message."""
    if type(item) is list and len(item) == 2:
        return {"role": item[0], "content": item[1]}
    if type(item) is not dict:
        return {}
    if "lc" in item and type(item.get("kwargs")) is dict and type(item.get("id")) is list and item["id"]:
        return {**item["kwargs"], "role": _CLASS_ROLES.get(str(item["id"][-1]).removesuffix("Chunk"))}
    fields = item["data"] if type(item.get("data")) is dict else item
    role = item.get("role") or item.get("type")
    if role == "tool" and "tool_call_id" not in fields:
        return {}
    return {**fields, "role": "assistant" if role == "AIMessageChunk" else role}
