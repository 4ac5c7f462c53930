"""The setting that mends each gap, for each instrumentation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

CONNECT = (
    "Give the agent a TracerProvider with an OTLP exporter, and set OTEL_EXPORTER_OTLP_ENDPOINT to the OTLP/HTTP "
    "address that `tracegrade serve` printed."
)
INSTRUMENT = "If this service runs an agent, turn on its framework's instrumentation: see docs/frameworks.md."
CUT_SHORT = (
    "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT, and set "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000."
)


@dataclass(frozen=True)
class Settings:
    content: str = f"Set {_CAPTURE}=SPAN_ONLY and OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental."
    tool_results: str = "Record gen_ai.tool.call.arguments and gen_ai.tool.call.result on each execute_tool span."
    tool_definitions: str = "Record gen_ai.tool.definitions on each model span."
    session: str = "Set gen_ai.conversation.id or session.id on the agent's span, or on a span above it."
    version: str = "Set OTEL_RESOURCE_ATTRIBUTES=service.version=1.4.0,deployment.environment.name=production."
    lost_spans: str = (
        "Set OTEL_BSP_MAX_QUEUE_SIZE=20000, call the TracerProvider's shutdown() before exit, and let no Collector "
        "filter drop single spans."
    )
    roots: str = (
        "Export the span that the agent runs under, from the same service. Call the TracerProvider's shutdown() before "
        "exit. If the parent is in another service and the SDK cannot flag that, lower `traces.idle_seconds`."
    )


_OPENINFERENCE_CONTENT = (
    "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_* variables."
)
_OPENINFERENCE = Settings(
    content=_OPENINFERENCE_CONTENT,
    tool_results=_OPENINFERENCE_CONTENT,
    session="Run each turn inside `with openinference.instrumentation.using_session(SESSION_ID):`.",
)
_THREAD_ID = 'Pass config={"configurable": {"thread_id": SESSION_ID}} to invoke().'
_TRACELOOP_CONTENT = "Set TRACELOOP_TRACE_CONTENT=true."

# An instrumentation's own switches come before those of the framework that it wraps.
_BY_SCOPE = {
    "openinference.instrumentation.langchain": Settings(
        _OPENINFERENCE_CONTENT, _OPENINFERENCE_CONTENT, session=_THREAD_ID
    ),
    "openinference.": _OPENINFERENCE,
    "opentelemetry.instrumentation.langchain": Settings(_TRACELOOP_CONTENT, _TRACELOOP_CONTENT, session=_THREAD_ID),
    "traceloop.": Settings(_TRACELOOP_CONTENT, _TRACELOOP_CONTENT),
}
_BY_FRAMEWORK: dict[str, Settings] = {}


def settings_for(frameworks: Sequence[str], scopes: Sequence[str]) -> Settings:
    for prefix, settings in _BY_SCOPE.items():
        if any(scope.startswith(prefix) for scope in scopes):
            return settings
    return next((_BY_FRAMEWORK[name] for name in frameworks if name in _BY_FRAMEWORK), Settings())
