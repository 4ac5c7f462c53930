"""Google ADK: the GenAI conventions with its quirks, and its older `gcp.vertex.agent.*` attributes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from tracegrade.assembly.dialects import genai
from tracegrade.assembly.dialects.declarations import read_instructions, read_toolset
from tracegrade.assembly.dialects.messages import read_transcript
from tracegrade.assembly.dialects.model import Instructions, Outline, ParsedSpan, SpanKind, Toolset, Transcript
from tracegrade.assembly.dialects.tokens import Tokens, read_tokens
from tracegrade.assembly.dialects.values import label, parse, payload, token_count
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_SCOPE = "gcp.vertex.agent"
_KEYS = frozenset({"gcp.vertex.agent.event_id", "gcp.vertex.agent.invocation_id"})
_OLD_AGENT_PREFIX = "agent_run ["
_MERGED_CALLS = ("(merged tools)", "(merged)")
_HANDOFF_TOOL = "transfer_to_agent"
_ANSWER_TOOL = "set_model_response"
_RELAYED_PREFIX = "For context:"
_WITHHELD = ("{}", "N/A")
_REQUEST = "gcp.vertex.agent.llm_request"


class _WithoutHistory(Struct):
    config: dict[str, Any] = {}


_decode_without_history = Decoder(_WithoutHistory).decode


def recognises(span: Outline) -> bool:
    return span.scope == _SCOPE or not _KEYS.isdisjoint(span.keys)


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    kind: SpanKind | None
    if span.name == "invocation" or span.name.startswith(_OLD_AGENT_PREFIX):
        kind = "agent"
    elif span.name == "call_llm":
        kind = "model"
    else:
        kind = genai.kind_of(span)
    return None if kind is None else _ADKSpan(span, kind, logs)


def agent_in_name(span: Span) -> str | None:
    named = span.name.startswith(_OLD_AGENT_PREFIX)
    return label(span.name.removeprefix(_OLD_AGENT_PREFIX).removesuffix("]")) if named else None


def classify_tool(parsed: ParsedSpan) -> None:
    """Tell delegations, and tool spans that are no calls, from ordinary tools."""
    if parsed.tool in _MERGED_CALLS or parsed.tool == _ANSWER_TOOL:
        parsed.kind = "other"
        return
    tool_type = parsed.span.attributes.get("gen_ai.tool.type")
    parsed.handoff = parsed.tool == _HANDOFF_TOOL or tool_type == "TransferToAgentTool"
    parsed.delegation = tool_type == "AgentTool"


def mark_relayed(transcript: Transcript) -> None:
    """Give the context role to other agents' messages, which ADK replays as if the user had written them."""
    for message in transcript.messages:
        if message.role == "user" and message.text and message.text.startswith(_RELAYED_PREFIX):
            message.role = "context"


def mark_built_in_requests(transcript: Transcript) -> None:
    """Mark handoffs, and turn calls to ADK's answer tool into text."""
    transcript.convert_answer_calls(lambda name: name == _ANSWER_TOOL)
    for message in transcript.messages:
        for request in message.requests:
            request.handoff = request.name == _HANDOFF_TOOL


class _ADKSpan(genai.GenAISpan):
    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, kind, logs)
        self._request: tuple[dict[str, Any], bool] | None = None
        self._usage: dict[str, Any] | None = None
        self._configured: dict[str, Any] | None = None
        self.framework = "adk"
        self.session = label(span.attributes.get("gcp.vertex.agent.session_id"))
        self.agent = agent_in_name(span) or self.agent
        if kind == "tool":
            self._read_adk_tool()

    def _read_adk_tool(self) -> None:
        classify_tool(self)
        if self.kind != "tool":
            return
        get = self.span.attributes.get
        arguments, result = get("gcp.vertex.agent.tool_call_args"), get("gcp.vertex.agent.tool_response")
        if self.result is None and result not in _WITHHELD:
            self.result = payload(result)
        # Empty arguments are real only if the result shows that content is on.
        if self.arguments is None and (arguments not in _WITHHELD or (arguments == "{}" and self.result)):
            self.arguments = payload(arguments)
        returned = self.result and self.result.value
        if self.span.scope_version.startswith("1.") and type(returned) is dict and returned.get("error"):
            # 1.x leaves the span successful when a callback answers for a tool that raised.
            self.failed = self.failed or None

    def input(self) -> Transcript | None:
        request, truncated = self._llm_request()
        transcript = read_transcript(request.get("contents"), "user")
        if transcript is None:
            transcript = Transcript([]) if truncated else super().input()
        if transcript is None:
            return None
        if truncated:
            transcript.mark_truncated()
        transcript.continued |= bool(request.get("previous_interaction_id"))
        mark_relayed(transcript)
        return transcript

    def output(self) -> Transcript | None:
        transcript = self._llm_response() or super().output()
        if transcript:
            mark_built_in_requests(transcript)
        return transcript

    def instructions(self) -> Instructions | None:
        config, truncated = self._config()
        found = read_instructions(config.get("system_instruction"))
        if found is None:
            return super().instructions()
        return Instructions(found.text, truncated and next(reversed(config)) == "system_instruction")

    def toolset(self) -> Toolset | None:
        config, truncated = self._config()
        if not config:
            return super().toolset()
        found = read_toolset(config.get("tools", []))
        return found and Toolset(found.tools, truncated)

    def _llm_request(self) -> tuple[dict[str, Any], bool]:
        if self._request is None:
            value, truncated = parse(self.span.attributes.get(_REQUEST))
            self._request = (value if type(value) is dict else {}, truncated)
        return self._request

    def tokens(self) -> Tokens:
        """Early releases leave Gemini's thoughts out of the output, and record the cached tokens only as content."""
        attributes, usage = self.span.attributes, self._usage
        if usage and "gen_ai.usage.cache_read.input_tokens" not in attributes:
            used_tools = token_count(usage.get("tool_use_prompt_token_count")) or 0
            early = used_tools and self.input_tokens == usage.get("prompt_token_count")
            sent = (self.input_tokens or 0) + used_tools if early else self.input_tokens
            return read_tokens(sent, self.output_tokens, {**attributes, **usage})
        apart = "gen_ai.usage.experimental.reasoning_tokens" in attributes and "gemini" in (self.model or "")
        return read_tokens(self.input_tokens, self.output_tokens, attributes, reasoning_apart=apart)

    def _config(self) -> tuple[dict[str, Any], bool]:
        """Return the request's settings, and whether they are truncated. Most calls' history is never needed."""
        if self._request is None and self._configured is None:
            with suppress(ValueError, RecursionError, TypeError):
                self._configured = _decode_without_history(self.span.attributes.get(_REQUEST, "{}")).config
        if self._configured is not None:
            return self._configured, False
        request, truncated = self._llm_request()
        config = request.get("config")
        return config if type(config) is dict else {}, truncated and "contents" not in request

    def _llm_response(self) -> Transcript | None:
        response, truncated = parse(self.span.attributes.get("gcp.vertex.agent.llm_response"))
        if type(response) is not dict or not response:
            return None
        self.model = label(response.get("model_version")) or self.model
        self.finish_reason = self.finish_reason or label(response.get("finish_reason") or response.get("error_code"))
        usage = response.get("usage_metadata")
        if type(usage) is dict and not truncated:
            self._usage = usage
            if self.input_tokens is None:
                self.input_tokens = token_count(usage.get("prompt_token_count"))
                self.output_tokens = token_count(usage.get("candidates_token_count"))
        transcript = read_transcript(response.get("content"), "assistant") or Transcript([])
        # The content is whole if the truncated fell in a later key.
        if truncated and ("content" not in response or next(reversed(response)) == "content"):
            transcript.mark_truncated()
        return transcript
