"""What holds for every trace."""

import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support import openinference
from tests.support.spans import agent, asks, chat, log, lookup_turn, says, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade_evals.invocation import Invocation, Need

WORDS = st.sampled_from(
    "role parts type content text tool_call tool_call_response name id arguments response user assistant tool system "  # noqa: SIM905
    "function function_call function_response tool_calls contents config tools system_instruction parameters message "
    "properties finish_reason blob compaction usage_metadata messages data kwargs args lc output choices raw_output "
    "new_message langgraph_node tool_call_id answer".split()
)
MESSAGE_KEYS = ("role", "content", "name", "tool_call_id", "function_call_name", "contents.0.message_content.type")
MESSAGE_KEYS += ("contents.0.message_content.text", "contents.0.message_content.image.image.url")
MESSAGE_KEYS += tuple(f"tool_calls.0.tool_call.{key}" for key in ("id", "function.name", "function.arguments"))
KEYS = st.sampled_from(
    [f"gen_ai.{key}" for key in ("input.messages", "output.messages", "system_instructions", "tool.definitions")]
    + [f"gen_ai.tool.{key}" for key in ("name", "call.id", "call.arguments", "call.result")]
    + [f"gen_ai.{key}" for key in ("agent.name", "conversation.id", "usage.input_tokens", "response.finish_reasons")]
    + [f"gcp.vertex.agent.{key}" for key in ("llm_request", "llm_response", "tool_call_args", "tool_response")]
    + ["final_result", "error.type", "tracegrade.x"]
)
EVENTS = st.sampled_from(
    ["gen_ai.user.message", "gen_ai.tool.message", "gen_ai.choice", "gen_ai.client.inference.operation.details"]
)


def nested(leaves):
    return st.recursive(
        leaves | WORDS | st.none() | st.booleans(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
        max_leaves=10,
    )


JSON_TEXT = nested(st.integers() | st.floats() | st.just("\ud800")).map(json.dumps)
VALUES = (
    nested(st.integers(-(2**63), 2**63 - 1) | st.text(max_size=5))
    | JSON_TEXT
    | st.builds(lambda text, length: text[:length], JSON_TEXT, st.integers(0, 40))
    | st.sampled_from([100, 300, 5000]).map(lambda depth: "[" * depth + "]" * depth)
)


@st.composite
def traces(draw):
    """Draw spans in any shape, with tied times, lost parents, cycles and differing copies."""
    spans, logs = [], []
    for _ in range(draw(st.integers(1, 10))):
        number, parent = draw(st.integers(1, 8)), draw(st.none() | st.integers(1, 10))
        times = {"at": draw(st.integers(0, 3)), "until": draw(st.integers(0, 6))}
        word = draw(st.sampled_from("ab"))
        choices = [
            span(number, parent, **times),
            agent(number, parent, word, **times),
            chat(number, parent, **times),
            chat(number, parent, [user(word)], asks((word, word, {})), tokens=(1, 1), **times),
            chat(number, parent, [user(word)], says(word), **times),
            tool(number, parent, word, {}, word, call_id=word, **times),
            tool(number, parent, "transfer_to_agent", scope="gcp.vertex.agent", **times),
        ]
        spans.append(draw(st.sampled_from(choices)))
        logs.append(log(draw(st.integers(1, 8)), draw(EVENTS), {"content": word}, at=times["at"]))
    return spans, logs


def assert_storable(invocation):
    assert msgspec.json.decode(msgspec.json.encode(invocation), type=Invocation) == invocation


@given(traces(), st.randoms(use_true_random=True))
def test_any_order_or_duplication_gives_the_same_invocations(trace, rng):
    mixed = [rng.sample(items * 3, len(items) * 3) for items in trace]
    result = rebuild(*trace)
    assert rebuild(*mixed) == result
    assert len({one.invocation.id for one in result.invocations}) == len(result.invocations)


@given(
    st.lists(st.tuples(st.integers(0, 3), KEYS, VALUES), max_size=6),
    st.lists(st.tuples(st.integers(1, 4), EVENTS, VALUES), max_size=2),
    st.sampled_from(["", "gcp.vertex.agent", "pydantic-ai"]),
)
def test_any_attribute_values_give_a_well_typed_invocation(changes, records, scope):
    spans = [replace(one, scope=scope) for one in lookup_turn()]
    for index, key, value in changes:
        spans[index].attributes[key] = value
    result = rebuild(spans, [log(*record) for record in records])
    [one] = result.invocations
    assert result.unreadable == 0
    assert_storable(one.invocation)


OPENINFERENCE_KEYS = st.sampled_from(
    [f"llm.{side}_messages.{n}.message.{key}" for side in ("input", "output") for n in "0x" for key in MESSAGE_KEYS]
    + [f"llm.{key}" for key in ("model_name", "invocation_parameters", "tools.0.tool.json_schema", "prompts")]
    + [f"llm.{key}" for key in ("token_count.prompt", "finish_reason", "choices.0.completion.text")]
    + ["tool.name", "tool.id", "tool.parameters", "agent.name", "metadata", "retrieval.documents.0.document.content"]
    + ["input.value", "output.value"] * 12
)
SCOPES = st.sampled_from(["langchain", "llama_index", "openai_agents", "smolagents", "google_adk", "crewai"])


@given(
    st.lists(st.tuples(st.integers(0, 4), OPENINFERENCE_KEYS, VALUES | nested(st.integers()).map(repr)), max_size=8),
    SCOPES,
    st.integers(0, 1),
)
def test_any_openinference_values_give_a_well_typed_invocation(changes, scope, dropped):
    spans = [
        replace(one, scope=f"openinference.instrumentation.{scope}", dropped_attributes=dropped)
        for one in openinference.lookup_turn()
    ]
    for index, key, value in changes:
        spans[index].attributes[key] = value
    result = rebuild(spans)
    [one] = result.invocations
    assert result.unreadable == 0
    assert_storable(one.invocation)


def test_no_length_limit_makes_truncated_evidence_look_whole():
    [whole] = rebuild(lookup_turn()).invocations
    for limit in range(12, 320):
        spans = lookup_turn()
        for one in spans:
            one.attributes = {k: v[:limit] if isinstance(v, str) else v for k, v in one.attributes.items()}
        got, want = rebuild(spans).invocations[0].invocation, whole.invocation
        assert [call.name for call in got.tool_calls] == ["lookup"]
        assert got.user_text == want.user_text or got.lacks(Need.USER_TEXT)
        assert got.final_response == want.final_response or got.lacks(Need.RESPONSE)
        assert got.tool_calls[0].result == want.tool_calls[0].result or got.lacks(Need.TOOL_RESULTS)
        assert_storable(got)
