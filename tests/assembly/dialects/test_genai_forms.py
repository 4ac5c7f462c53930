"""The older forms of the GenAI conventions, and what holds for every framework that builds on them."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.spans import chat, lookup_turn, span
from tracegrade.assembly import rebuild
from tracegrade.ingest.otlp.spans import SpanEvent
from tracegrade_evals.invocation import Invocation


def only(*spans):
    [one] = rebuild(spans).invocations
    return one.invocation


@pytest.mark.parametrize(
    ("prompt", "completion", "answer"),
    [
        ('[{"role": "user", "content": "Hi"}]', '[{"role": "assistant", "content": "Hello."}]', "Hello."),
        ("Hi", "Hello.", "Hello."),
        ("Hi", '{"mood": "good"}', '{"mood": "good"}'),
        ("Hi", "[REDACTED]", None),
    ],
)
def test_the_oldest_content_events_are_read(prompt, completion, answer):
    events = [
        SpanEvent("gen_ai.content.prompt", attributes={"gen_ai.prompt": prompt}),
        SpanEvent("gen_ai.content.completion", attributes={"gen_ai.completion": completion}),
    ]
    got = only(span(1, attributes={"gen_ai.request.model": "small"}, events=events))
    assert (got.user_text, got.final_response) == ("Hi", answer)


def test_pydantic_ais_list_of_events_is_read():
    events = [{"role": "user", "content": "Hi"}, {"index": 0, "message": {"role": "assistant", "content": "Hello."}}]
    got = only(chat(1, scope="pydantic-ai", attributes={"events": events}))
    assert (got.user_text, got.final_response) == ("Hi", "Hello.")


WORDS = st.sampled_from(
    "role content type text json image user assistant tool system messages prompt toolCallId toolName tool-call "  # noqa: SIM905
    "tool-result input inputs output outputs value args kwargs lc goto update graph tool_call_id input_str documents "
    "toolUse toolResult message name function_call parts".split()
)
JSON = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(-9, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)
SHAPED = st.one_of(
    JSON,
    st.builds(lambda key, value: {key: value, "kwargs": {}}, st.sampled_from(["output", "args"]), JSON),
    st.builds(lambda key, value: {key: {"messages": [value]}}, st.sampled_from(["inputs", "outputs"]), JSON),
    st.builds(
        lambda role, kind, value: [{"role": role, "content": [{"type": kind, "output": value}]}], JSON, JSON, JSON
    ),
)
VALUES = SHAPED | st.builds(lambda value, end: json.dumps(value)[:end], SHAPED, st.none() | st.integers(0, 60))
FLAT = ("role", "content", "tool_calls.0.name", "tool_calls.0.arguments", "function_call.name", "finish_reason")
VERCEL = ("prompt", "prompt.messages", "prompt.tools", "response.text", "response.toolCalls", "toolCall.args")
SHARED = ["gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "gen_ai.prompt", "gen_ai.completion"]
KEYS = {
    "ai": [f"ai.{key}" for key in (*VERCEL, "toolCall.result", "usage.promptTokens", "telemetry.metadata.sessionId")],
    "strands": ["gen_ai.agent.tools", "system_prompt", "gen_ai.tool.status", "gen_ai.input.messages"],
    "pydantic-ai": ["events"],
    "opentelemetry.instrumentation.langchain": [
        *(f"gen_ai.{side}.0.{key}" for side in ("prompt", "completion") for key in FLAT),
        *(f"llm.request.functions.0.{key}" for key in ("name", "parameters")),
        *(f"traceloop.{key}" for key in ("entity.input", "entity.output", "entity.name", "span.kind")),
    ],
}
OPERATIONS = ("ai.generateText", "ai.generateText.doGenerate", "ai.toolCall", "ai.generateText.doGenerate")
EVENTS = st.sampled_from(
    [("gen_ai.choice", "message"), ("gen_ai.tool.message", "content"), ("gen_ai.user.message", "content")]
)


@pytest.mark.parametrize("scope", KEYS)
@settings(max_examples=60)
@given(data=st.data())
def test_any_values_under_a_frameworks_keys_give_a_well_typed_invocation(scope, data):
    changes = data.draw(st.dictionaries(st.sampled_from(KEYS[scope] + SHARED), VALUES, min_size=1, max_size=5))
    events = [
        SpanEvent(name, attributes={key: value})
        for (name, key), value in data.draw(st.lists(st.tuples(EVENTS, VALUES), max_size=2))
    ]
    spans = []
    for one, operation in zip(lookup_turn(), OPERATIONS, strict=True):
        kept = {key: value for key, value in one.attributes.items() if not key.endswith(".messages")}
        name = operation if scope == "ai" else one.name
        spans.append(replace(one, name=name, scope=scope, attributes=kept | changes, events=events))
    result = rebuild(spans)
    [one] = result.invocations
    assert result.unreadable == 0
    assert msgspec.json.decode(msgspec.json.encode(one.invocation), type=Invocation) == one.invocation
