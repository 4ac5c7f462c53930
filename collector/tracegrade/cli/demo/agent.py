"""Sends simulated conversations through the OpenTelemetry SDK, in the GenAI conventions.

It knows the service only as an OTLP/HTTP address. Customers' thumbs go as events on the turns that they rate.
"""

from __future__ import annotations

import json
import os
import time
import uuid
from dataclasses import dataclass, field
from random import Random
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from tracegrade.cli.demo.conversations import TOOL_DEFINITIONS, Exchange, Release, SimulatedCall, conversation, thumb


@dataclass(frozen=True)
class Target:
    """The addresses and tokens of the service that the demo uses."""

    otlp_url: str
    web_url: str
    send_headers: dict[str, str] = field(default_factory=dict, repr=False)
    read_headers: dict[str, str] = field(default_factory=dict, repr=False)


SERVICE = "demo-shop"
_AGENT = "support_agent"
_TOOL_DEFINITIONS = json.dumps(TOOL_DEFINITIONS)
_CHARACTERS_PER_TOKEN = 4
# The maximum duration of each step, in nanoseconds.
_CUSTOMER_TIME, _MODEL_TIME, _TOOL_TIME = 1_500_000_000, 400_000_000, 80_000_000

_Message = dict[str, Any]


class SupportAgent:
    """One running release. The same seed gives the same conversations, under new trace and session ids."""

    def __init__(self, release: Release, target: Target, seed: int) -> None:
        self.invocations = 0
        self._release = release
        self._random = Random(f"{seed} {release.version}")
        self._customers = Random(f"{seed} {release.version} customers")
        resource = {"service.name": SERVICE, "service.version": release.version, "deployment.environment.name": "demo"}
        self._provider = TracerProvider(resource=Resource(resource), shutdown_on_exit=False)
        exporter = OTLPSpanExporter(
            f"{target.otlp_url}/v1/traces",
            certificate_file=os.environ.get("SSL_CERT_FILE"),
            headers=target.send_headers,
        )
        self._provider.add_span_processor(BatchSpanProcessor(exporter, 16_384, schedule_delay_millis=200))
        self._tracer = self._provider.get_tracer("tracegrade.demo")
        self._now = 0

    def work_until(self, invocations: int) -> None:
        """Hold whole conversations until at least that many invocations have been made in all."""
        while self.invocations < invocations:
            exchanges = conversation(self._release, self._random)
            # Nothing really waits for a model, so the conversation is dated back far enough to be over by now.
            calls = sum(len(exchange.calls) for exchange in exchanges)
            max_duration = len(exchanges) * (_CUSTOMER_TIME + _MODEL_TIME) + calls * (_MODEL_TIME + _TOOL_TIME)
            self._now = time.time_ns() - max_duration
            session = f"s-{uuid.uuid4().hex[:12]}"
            messages: list[_Message] = []
            for exchange in exchanges:
                self._invoke(exchange, session, messages)
            self.invocations += len(exchanges)

    def close(self) -> None:
        """Send what is still queued."""
        self._provider.shutdown()

    def _invoke(self, exchange: Exchange, session: str, messages: list[_Message]) -> None:
        self._advance_clock(_CUSTOMER_TIME)
        root = self._start("invoke_agent", _AGENT, None, {"agent.name": _AGENT, "conversation.id": session})
        messages.append(_message("user", type="text", content=exchange.question))
        for call in exchange.calls:
            call_id = f"call_{self._random.getrandbits(40):010x}"
            request = _message("assistant", type="tool_call", id=call_id, name=call.tool, arguments=call.arguments)
            self._chat(root, messages, request, "tool_call")
            self._execute(root, call, call_id)
            messages.append(_message("tool", type="tool_call_response", id=call_id, response=call.result))
        self._chat(root, messages, _message("assistant", type="text", content=exchange.answer), "stop")
        if given := thumb(exchange, self._customers):
            rating = {"name": "thumbs", "score.label": given[0], "explanation": given[1]}
            attributes = {f"gen_ai.evaluation.{key}": value for key, value in rating.items()}
            root.add_event("gen_ai.evaluation.result", attributes, self._now)
        root.end(self._now)

    def _chat(self, root: Span, messages: list[_Message], reply: _Message, finish_reason: str) -> None:
        model, instructions = self._release.model, self._release.instructions
        sent, received = json.dumps(messages), json.dumps([{**reply, "finish_reason": finish_reason}])
        attributes = {
            "provider.name": "simulated",
            "request.model": model,
            "response.model": model,
            "response.finish_reasons": [finish_reason],
            "system_instructions": json.dumps([{"type": "text", "content": instructions}]),
            "tool.definitions": _TOOL_DEFINITIONS,
            "input.messages": sent,
            "output.messages": received,
            "usage.input_tokens": len(instructions + _TOOL_DEFINITIONS + sent) // _CHARACTERS_PER_TOKEN,
            "usage.output_tokens": len(received) // _CHARACTERS_PER_TOKEN,
        }
        self._start("chat", model, root, attributes).end(self._advance_clock(_MODEL_TIME))
        messages.append(reply)

    def _execute(self, root: Span, call: SimulatedCall, call_id: str) -> None:
        attributes = {
            "tool.name": call.tool,
            "tool.type": "function",
            "tool.call.id": call_id,
            "tool.call.arguments": json.dumps(call.arguments),
            "tool.call.result": json.dumps(call.result),
        }
        span = self._start("execute_tool", call.tool, root, attributes)
        if call.error_type:
            span.set_attribute("error.type", call.error_type)
            span.set_status(StatusCode.ERROR)
        span.end(self._advance_clock(_TOOL_TIME))

    def _start(self, operation: str, subject: str, parent: Span | None, attributes: dict[str, Any]) -> Span:
        return self._tracer.start_span(
            f"{operation} {subject}",
            set_span_in_context(parent) if parent else Context(),
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            {f"gen_ai.{key}": value for key, value in {"operation.name": operation, **attributes}.items()},
            start_time=self._now,
        )

    def _advance_clock(self, limit: int) -> int:
        self._now += self._random.randint(limit // 2, limit)
        return self._now


def _message(role: str, **part: Any) -> _Message:
    return {"role": role, "parts": [part]}
