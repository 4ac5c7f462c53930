"""LangSmith's OpenTelemetry export, in which a run's inputs and outputs are `gen_ai.prompt` and `gen_ai.completion`."""

from __future__ import annotations

from typing import Any

from tracegrade.assembly.dialects.emitters.span import Emitter, EmitterSpan
from tracegrade.assembly.dialects.endings import langchain_object, last_reply
from tracegrade.assembly.dialects.genai import document_text
from tracegrade.assembly.dialects.langchain_runs import CONTROL_FLOW, LangChainRun
from tracegrade.assembly.dialects.model import ChatMessage, ToolReply, Transcript, exception_message
from tracegrade.assembly.dialects.openinference.messages import plain_message, raw_messages
from tracegrade.assembly.dialects.openinference.values import fields_of, recorded_value
from tracegrade.assembly.dialects.openllmetry import langchain
from tracegrade.assembly.dialects.values import ToolPayload, label, parse

_METADATA = "langsmith.metadata."


class LangSmithSpan(EmitterSpan, LangChainRun):
    """A LangSmith run, exported as a span."""

    emitter = Emitter(
        "langsmith",
        scopes=("langsmith",),
        keys=("langsmith.span.kind",),
        kind_key="langsmith.span.kind",
        kinds={
            "llm": "model",
            "tool": "tool",
            "retriever": "retrieval",
            "chain": "other",
            "prompt": "other",
            "parser": "other",
            "embedding": "other",
        },
        names={
            "tool": {
                "gen_ai.tool.name": "langsmith.trace.name",
                "gen_ai.tool.call.arguments": "gen_ai.prompt",
                "gen_ai.tool.call.result": "gen_ai.completion",
            }
        },
        metadata=(_METADATA,),
    )

    def adapt(self) -> None:
        get = self.span.attributes.get
        self.agent = label(get(_METADATA + "lc_agent_name")) or self.agent
        self.chain = get("langsmith.span.kind") == "chain"
        self.is_agent_step = self.chain and get(_METADATA + "langgraph_node") == self.span.name
        if _METADATA + "langgraph_node" in self.span.attributes:
            self.framework = "langgraph"
        if self.failed and (exception_message(self.span) or "").startswith(CONTROL_FLOW):
            self.failed = False
        if self.kind == "tool":
            self._unwrap_tool()

    def _unwrap_tool(self) -> None:
        """Take out arguments and a result that were put under `input` and `output` for not being objects."""
        given, returned = fields_of(self.arguments), fields_of(self.result)
        if self.arguments and not self.arguments.truncated and given.keys() == {"input"}:
            inner = recorded_value(given["input"])
            if type(given["input"]) is str and (self.call_id or fields_of(inner)):
                self.arguments = inner
        if self.result and returned.keys() == {"output"}:
            truncated = self.result.truncated
            outcome = langchain.tool_outcome(
                ToolPayload(returned if truncated else {**returned, "kwargs": {}}, truncated)
            )
            self.result, self.call_id = outcome.result, self.call_id or outcome.call_id
            self.failed, self.handoff = self.failed or outcome.failed, outcome.handoff
        if self.span.failed and self.result and not self.result.value:
            self.result = None  # a run that raised has empty outputs

    def _oldest_form(self, key: str, role: str) -> Transcript | None:
        recorded = self.span.attributes.get(key)
        value, truncated = parse(recorded)
        if type(value) is not dict:
            return super()._oldest_form(key, role)
        if role == "assistant" and self.kind != "model":
            return None if truncated else langchain.run_answer({"outputs": value})
        messages = _generation(value) if role == "assistant" else _first_of_batch(value.get("messages"))
        found = langchain.run_input({"inputs": {"messages": messages}}) if messages else None
        if found and truncated:
            found.mark_truncated()
        return found or raw_messages(recorded, role) or plain_message(recorded, role)

    def structured_output(self) -> Any:
        recorded = self.span.attributes.get("gen_ai.completion")
        return langchain_object(self.span.name, recorded, "output") or langchain_object(self.span.name, recorded)

    def returned_result(self) -> ToolReply | None:
        value, truncated = parse(self.span.attributes.get("gen_ai.completion"))
        return None if truncated else last_reply(langchain.run_ending({"outputs": value}))

    def documents(self) -> Transcript | None:
        value, truncated = parse(self.span.attributes.get("gen_ai.completion"))
        found = value.get("documents", value.get("output")) if type(value) is dict else None
        if type(found) is not list:
            return None
        return Transcript([ChatMessage("context", document_text(document)) for document in found], truncated)


def _first_of_batch(items: Any) -> Any:
    """Return the first list of a batch, in which LangChain records a model's prompts and replies."""
    first = items[0] if items and type(items) is list else None
    return first if type(first) is list and first and type(first[0]) is dict else items


def _generation(outputs: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a LangChain model's reply as a list of one chat message, or an empty list."""
    generations = _first_of_batch(outputs.get("generations"))
    if not generations or type(generations) is not list or type(first := generations[0]) is not dict:
        return []
    message, info = first.get("message"), first.get("generation_info")
    fields = message.get("kwargs", message) if type(message) is dict else {"content": first.get("text")}
    return [{**fields, "role": "assistant", "finish_reason": info.get("finish_reason") if type(info) is dict else None}]
