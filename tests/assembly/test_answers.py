"""Turns that end in a tool call: when its result or its arguments are the answer, and when there is none."""

import pytest

from tests.support.spans import agent, asks, chat, says, shown, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade_evals.invocation import Need

ADK = {"scope": "gcp.vertex.agent"}
CONTRIB = {"scope": "opentelemetry.instrumentation.openai_agents"}
VERCEL = {"scope": "gen_ai"}
ARGS = {"id": 7}


def invocation(*spans):
    (only,) = rebuild(list(spans), []).invocations
    return only.invocation


def ends_with(result, emitter, name="link", agent_failed=False, **fields):
    return invocation(
        agent(1, failed=agent_failed, **emitter),
        chat(2, 1, [user("Hi")], asks(("c", name, ARGS)), **emitter),
        tool(3, 1, name, ARGS, result, call_id="c", **emitter, **fields),
    )


@pytest.mark.parametrize(
    ("result", "emitter", "answer"),
    [
        ({"result": "Here."}, ADK, "Here."),
        ({"url": "u"}, ADK, '{"url":"u"}'),
        ("Here.", CONTRIB, "Here."),
        ({"result": None}, ADK, ""),
        ({"error": "Not allowed."}, ADK, ""),
        (None, CONTRIB, None),
        ("Here.", VERCEL, ""),
        ("Here.", {}, ""),
    ],
)
def test_a_result_is_the_answer_only_where_the_framework_returns_it(result, emitter, answer):
    got = ends_with(result, emitter)
    assert (got.final_response, [call.name for call in got.tool_calls], got.doubts) == (answer, ["link"], ())


@pytest.mark.parametrize("failure", [{"failed": True}, {"agent_failed": True}])
def test_a_failed_tool_or_run_gives_no_answer(failure):
    assert ends_with("Here.", CONTRIB, **failure).final_response == ""


def test_one_of_several_results_is_a_guess():
    got = invocation(
        agent(1, **CONTRIB),
        chat(2, 1, [user("Hi")], asks(("c", "a", ARGS), ("d", "b", ARGS)), **CONTRIB),
        tool(3, 1, "a", ARGS, "One.", **CONTRIB),
        tool(4, 1, "b", ARGS, "Two.", **CONTRIB),
    )
    assert (got.final_response, got.lacks(Need.RESPONSE), got.doubts) == ("One.", True, ("unclear_answer",))


def test_a_tool_named_as_the_answer_gives_its_arguments():
    unrun = invocation(agent(1, **VERCEL), chat(2, 1, [user("Hi")], asks(("c", "answer", ARGS)), **VERCEL))
    assert (unrun.final_response, unrun.tool_calls) == ('{"id":7}', ())
    assert ends_with("ok", VERCEL, "finalAnswer").final_response == '{"id":7}'


@pytest.mark.parametrize("name", ["final_result", "report"])
def test_an_earlier_turns_structured_answer_is_its_answer_too(name):
    earlier = [user("Hi"), asks(("b", name, {"id": 6})), shown("b", "Done.")]
    got = invocation(
        agent(1, attributes={"final_result": ARGS}, scope="pydantic-ai"),
        chat(2, 1, [*earlier, user("Next")], asks(("c", name, ARGS)), scope="pydantic-ai"),
    )
    assert [(turn.final_response, turn.tool_calls) for turn in got.history] == [('{"id":6}', ())]
    assert (got.user_text, got.tool_calls) == ("Next", ())


def loop(*turns):
    spans = [agent(1, name="loop", **ADK)]
    for index, (name, reply) in enumerate(turns, 1):
        number = 10 * index
        spans += [agent(number, 1, name, until=number + 9, **ADK), chat(number + 1, number, [user("Hi")], reply, **ADK)]
    return invocation(*spans, tool(number + 2, number, "exit_loop", {}, {"result": None}, call_id="c", **ADK))


def test_a_loop_answers_with_its_last_draft():
    leave = asks(("c", "exit_loop", {}))
    start = ("writer", says("Draft.")), ("critic", says("Longer."))
    got = loop(*start, ("writer", says("Long draft.")), ("critic", leave))
    assert (got.final_response, got.interim_responses, got.doubts) == ("Long draft.", ("Draft.", "Longer."), ())
    reviewed_last = loop(*start, ("refiner", leave))
    assert (reviewed_last.lacks(Need.RESPONSE), reviewed_last.doubts) == (True, ("unclear_answer",))


def test_a_request_recorded_as_a_repr_is_a_call_and_not_text():
    item = """ResponseFunctionToolCall(arguments='{"why": "it\\'s due"}', call_id='c', name='ask_desk', id=None)"""
    handoff = {"gen_ai.operation.name": "agent_handoff", "gen_ai.handoff.to_agent": "desk"}
    got = invocation(
        agent(1, **CONTRIB),
        chat(2, 1, [user("Hi")], says(item), **CONTRIB),
        span(3, 1, attributes=handoff, **CONTRIB),
        chat(4, 1, None, says("Paid."), **CONTRIB),
    )
    assert [(call.name, call.args, call.delegation) for call in got.tool_calls] == [
        ("ask_desk", {"why": "it's due"}, True)
    ]
    assert (got.final_response, got.interim_responses) == ("Paid.", ())
