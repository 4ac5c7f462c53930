"""The setting that fixes each gap, for each instrumentation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

CONNECT = (
    "Give the agent a TracerProvider with an OTLP exporter, and set OTEL_EXPORTER_OTLP_ENDPOINT to the OTLP/HTTP "
    "address that tracegrade serve printed."
)
INSTRUMENT = "If this service runs an agent, turn on its framework's instrumentation: see docs/connecting.md."
INLINE_CONTENT = "Record the content in the telemetry as well as uploading it."
CUT_SHORT = (
    "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT, and set "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000."
)
# For each of an invocation's `doubts`: what is wrong, and the fix.
DOUBTS = {
    "unclear_turns": (
        "do not show which user message they answer",
        "Give each user turn an agent span of its own. No fix is needed where a voice agent speaks unasked.",
    ),
    "unclear_answer": (
        "end in a tool call, and do not say which result or which agent's text the user got",
        "Record the final answer on a span around the turn, as gen_ai.output.messages of an invoke_agent span, or "
        "output.value of an AGENT span in OpenInference.",
    ),
    "unclear_pause": (
        "end in a tool call that may have run, or may be waiting for approval",
        "Turn content capture on: only the tool's result shows a pause.",
    ),
    "joined_prompt": (
        "have a prompt in which the user's text cannot be told from the other messages",
        "Record gen_ai.prompt as a list with one text for each message.",
    ),
    "interrupted": ("have an answer that the user interrupted", "No fix is needed."),
    "side_calls": (
        "have guardrails, graders or other side calls that leave the question or the answer in doubt",
        "Record the user's message and the final answer on a span around the turn, as gen_ai.input.messages and "
        "gen_ai.output.messages of an invoke_agent span, or input.value and output.value in OpenInference.",
    ),
}


@dataclass(frozen=True)
class Fixes:
    """What to set for each kind of missing telemetry. The defaults are for the GenAI conventions."""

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
        "exit. If the parent is in another service and the SDK cannot flag that, lower traces.idle_seconds."
    )


def _one_switch(content: str, session: str = Fixes.session) -> Fixes:
    """Return the fixes for an instrumentation in which one setting governs messages and tool results alike."""
    return Fixes(content=content, tool_results=content, session=session)


_UNHIDE = "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_* variables."
_USING_SESSION = "Run each turn in a with block of openinference.instrumentation.using_session(SESSION_ID)."
_THREAD_ID = 'Pass {"configurable": {"thread_id": SESSION_ID}} as the config of invoke().'
_TRACELOOP = "Set TRACELOOP_TRACE_CONTENT=true."
_SENSITIVE = "Leave trace_include_sensitive_data on in RunConfig, and unset OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA."

# An instrumentation's own switches come before those of the framework that it wraps.
_BY_SCOPE = {
    "openinference.instrumentation.langchain": _one_switch(_UNHIDE, _THREAD_ID),
    "openinference.instrumentation.openai_agents": _one_switch(f"{_SENSITIVE} {_UNHIDE}", _USING_SESSION),
    "openinference.": _one_switch(_UNHIDE, _USING_SESSION),
    "opentelemetry.instrumentation.langchain": _one_switch(_TRACELOOP, _THREAD_ID),
    "traceloop.": _one_switch(_TRACELOOP),
}
_BY_FRAMEWORK = {
    "adk": _one_switch(
        f"Set {_CAPTURE}=SPAN_ONLY. The value true works only if logs are exported too. With ADK 1.x or its older "
        "span format, unset ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS instead.",
        "Give runner.run_async() the same session_id in every turn.",
    ),
    "crewai": _one_switch(
        f"Instrument the model's SDK too, as CrewAI's own spans hold no model call. {_UNHIDE} With OpenLLMetry: "
        f"{_TRACELOOP}"
    ),
    "koog": _one_switch("Call setVerbose(true) where the OpenTelemetry feature is installed."),
    "langsmith": _one_switch(
        "Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS.",
        "Give each run the metadata session_id or thread_id.",
    ),
    "litellm": Fixes(
        content=f"Leave litellm.turn_off_message_logging off, and set {_CAPTURE}=SPAN_ONLY.",
        tool_results="Set USE_OTEL_LITELLM_REQUEST_SPAN=true, and put one span around the whole turn.",
        session='Put one span around each turn, with attributes={"session.id": SESSION_ID}.',
    ),
    "mastra": _one_switch(
        "Remove hideInput and hideOutput from the call's tracingOptions.",
        "Give each call memory: { thread: SESSION_ID, resource: USER_ID }.",
    ),
    "spring-ai": Fixes(
        content="Add an ObservationFilter that sets gen_ai.prompt and gen_ai.completion on each chat observation: "
        "log-prompt and log-completion write to the application's log only.",
        tool_results="Set spring.ai.tools.observations.include-content=true.",
        session="Give each ChatClient call the advisor parameter ChatMemory.CONVERSATION_ID.",
    ),
    "langgraph": _one_switch(f"{_UNHIDE} With OpenLLMetry: {_TRACELOOP}", _THREAD_ID),
    "llamaindex": _one_switch(_UNHIDE, _USING_SESSION),
    "openai": Fixes(
        content=f"Set {_CAPTURE}=true, and give a LoggerProvider an OTLP exporter: the content travels in logs. "
        "With opentelemetry-util-genai 1.x, the value is SPAN_ONLY.",
        tool_results="A result is read from the next model call, so put one span around the whole turn.",
        session='Put one span around each turn, with attributes={"session.id": SESSION_ID}.',
    ),
    "openai-agents": _one_switch(f"{_SENSITIVE} {_UNHIDE}", _USING_SESSION),
    "pydantic-ai": _one_switch(
        "Call Agent.instrument_all(InstrumentationSettings(include_content=True)).",
        "Pass conversation_id=SESSION_ID to agent.run().",
    ),
    "smolagents": _one_switch(_UNHIDE, _USING_SESSION),
    "strands": _one_switch(
        "Remove gen_ai_unredacted_attributes= from OTEL_SEMCONV_STABILITY_OPT_IN, and keep span events.",
        'Pass trace_attributes={"session.id": SESSION_ID} to Agent().',
    ),
    "vercel-ai": _one_switch(
        "Remove recordInputs: false and recordOutputs: false from the call's telemetry settings.",
        "Register new OpenTelemetry({ runtimeContext: true }), and give each call runtimeContext: { sessionId } and "
        "telemetry: { includeRuntimeContext: { sessionId: true } }.",
    ),
}
_MODEL_SDKS = ("openai", "anthropic", "google-genai", "vertexai", "bedrock", "mistralai", "groq", "litellm")


def fixes_for(frameworks: Sequence[str], scopes: Sequence[str]) -> Fixes:
    # Under a framework, the model SDK's instrumentation only repeats its calls, so its settings fix nothing.
    if own := [name for name in frameworks if name not in _MODEL_SDKS]:
        frameworks = own
        scopes = [scope for scope in scopes if scope.rpartition(".")[2].replace("_", "-") not in _MODEL_SDKS]
    for prefix, fixes in _BY_SCOPE.items():
        if any(scope.startswith(prefix) for scope in scopes):
            return fixes
    return next((_BY_FRAMEWORK[name] for name in frameworks if name in _BY_FRAMEWORK), Fixes())
