"""Strands Agents."""

import json

import pytest

from tests.support.spans import agent, asks, chat, says, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade.ingest.otlp.spans import SpanEvent

SCOPE = "strands.telemetry.tracer"


def choice(message):
    return SpanEvent("gen_ai.choice", attributes={"message": message if type(message) is str else json.dumps(message)})


def only(*spans):
    [one] = rebuild(spans).invocations
    return one.invocation


@pytest.mark.parametrize(
    ("blocks", "value"),
    [
        ([{"text": '{"city": "Oslo"}'}], {"city": "Oslo"}),
        ([{"json": [1, 2]}], [1, 2]),
        ([{"text": "A map."}, {"image": {"source": {"bytes": "AAAA"}}}], ["A map.", {"type": "image"}]),
        ("[REDACTED]", None),
    ],
)
def test_a_tools_events_hold_its_arguments_and_its_result(blocks, value):
    events = [SpanEvent("gen_ai.tool.message", attributes={"content": '{"id": 7}'}), choice(blocks)]
    [call] = only(agent(1, scope=SCOPE), tool(2, 1, "lookup", scope=SCOPE, events=events)).tool_calls
    assert (call.args, call.result, call.error) == ({"id": 7}, value, False)


def test_a_tool_that_returns_an_error_failed():
    failed = tool(
        2, 1, "lookup", {}, [{"text": "No such order"}], scope=SCOPE, attributes={"gen_ai.tool.status": "error"}
    )
    [call] = only(agent(1, scope=SCOPE), failed).tool_calls
    assert (call.result, call.error) == ("No such order", True)


def test_the_agents_span_gives_its_instructions_and_tools_and_answer_but_not_its_running_totals():
    values = {"gen_ai.agent.tools": ["lookup"], "system_prompt": "Be brief.", "gen_ai.usage.input_tokens": 900}
    got = only(agent(1, scope=SCOPE, attributes=values, events=[choice("Hello.\n")]))
    assert (got.final_response, got.instructions, got.usage.input_tokens) == ("Hello.", "Be brief.", None)
    assert [declared.name for declared in got.tools_of("helper")] == ["lookup"]


def test_reasoning_is_not_the_answer():
    blocks = [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": "Hello."}]
    assert only(chat(1, scope=SCOPE, events=[choice(blocks)])).final_response == "Hello."


def test_a_swarm_is_one_invocation_with_a_handoff():
    swarm = {"gen_ai.operation.name": "invoke_swarm"}
    got = only(
        span(1, None, "invoke_swarm", until=9, attributes=swarm, scope=SCOPE, events=[choice("SwarmResult(...)")]),
        agent(2, 1, "desk", until=5, scope=SCOPE),
        chat(3, 2, [user("Refund")], asks(("c1", "handoff_to_agent", {})), scope=SCOPE),
        tool(4, 2, "handoff_to_agent", call_id="c1", scope=SCOPE),
        agent(6, 1, "refunds", until=8, scope=SCOPE),
        chat(7, 6, [user("Handoff")], says("Done."), scope=SCOPE),
    )
    assert (got.user_text, got.final_response, got.tool_calls[0].delegation) == ("Refund", "Done.", True)
