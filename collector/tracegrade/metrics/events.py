"""Sends results to the user's backend as `gen_ai.evaluation.result` events, which are OTLP logs."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from urllib.parse import urlsplit

from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor, LogRecordExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags, set_span_in_context

from tracegrade.config import Config
from tracegrade.config.model import Emit
from tracegrade.ingest.otlp.chunks import EVALUATION_EVENT
from tracegrade_evals import Invocation, Outcome, Result

_MAX_QUEUED = 20_000
_TIMEOUT_SECONDS = 5


class Emitter:
    """Sends evaluation events in the background, and drops them rather than delay grading."""

    def __init__(self, settings: Emit) -> None:
        self._settings = settings
        # Silence this logger, which would print a malformed header with its API key.
        logging.getLogger("opentelemetry.util.re").disabled = True
        # Hide OTEL_SDK_DISABLED from the provider: it is meant for other software, and would override our config.
        disabled = os.environ.pop("OTEL_SDK_DISABLED", None)
        resource = Resource({"service.name": "tracegrade", "service.version": version("tracegrade")})
        self._provider = LoggerProvider(resource, shutdown_on_exit=False)
        if disabled is not None:
            os.environ["OTEL_SDK_DISABLED"] = disabled
        batches = BatchLogRecordProcessor(_exporter(settings), max_queue_size=_MAX_QUEUED, schedule_delay_millis=500)
        self._provider.add_log_record_processor(batches)
        self._logger = self._provider.get_logger("tracegrade")

    def emit(self, invocation: Invocation, results: Iterable[Result]) -> None:
        ids = int(invocation.trace_id or "0", 16), int(invocation.span_id or "0", 16)
        context = set_span_in_context(NonRecordingSpan(SpanContext(*ids, True, TraceFlags(TraceFlags.SAMPLED))))
        for result in results:
            if result.outcome in self._settings.outcomes:
                attributes = self._attributes(invocation, result)
                self._logger.emit(
                    event_name=EVALUATION_EVENT, timestamp=time.time_ns(), context=context, attributes=attributes
                )

    def close(self) -> None:
        self._provider.shutdown()

    def _attributes(self, invocation: Invocation, result: Result) -> dict[str, str | float]:
        in_error = result.outcome is Outcome.ERROR
        attributes = {
            "gen_ai.evaluation.name": result.evaluator,
            "gen_ai.evaluation.score.value": result.score,
            "gen_ai.evaluation.score.label": None if in_error else result.outcome.value,
            "gen_ai.evaluation.explanation": result.reason if self._settings.reasons else None,
            "error.type": (result.code or "_OTHER") if in_error else None,
            "gen_ai.agent.name": invocation.agent,
            "gen_ai.response.id": invocation.response_id,
            "gen_ai.conversation.id": invocation.session_id,
            "tracegrade.service": invocation.service,
            "tracegrade.invocation.id": invocation.id,
            "tracegrade.code": result.code,
            "tracegrade.mute": result.dismissed.mute if result.dismissed else None,
            "tracegrade.trigger": result.trigger.value,
        }
        return {key: value for key, value in attributes.items() if value is not None}


def _exporter(settings: Emit) -> LogRecordExporter:
    if settings.protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc._log_exporter import OTLPLogExporter as OverGrpc

        return OverGrpc(settings.endpoint, timeout=_TIMEOUT_SECONDS)
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter as OverHttp

    base = settings.endpoint.rstrip("/")
    return OverHttp(base if urlsplit(base).path.endswith("/v1/logs") else f"{base}/v1/logs", timeout=_TIMEOUT_SECONDS)


EmitEvents = Callable[[Invocation, Sequence[Result]], None]


@contextmanager
def open_emitter(config: Config) -> Iterator[EmitEvents | None]:
    """Yield a function that sends an invocation's results, or None if the config sends none."""
    if config.emit is None:
        yield None
        return
    with closing(Emitter(config.emit)) as emitter:
        yield emitter.emit
