"""Several user turns under one span."""

import pytest

from tests.support.spans import agent, asks, chat, says, shown, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade_evals import Need

FIRST = [span(1, until=100), chat(2, 1, [user("Hello")], says("Hi."))]
SO_FAR = [user("Hello"), says("Hi.")]


def invocations(*spans):
    return [one.invocation for one in rebuild(spans).invocations]


def test_each_user_turn_is_an_invocation_and_the_first_keeps_its_id():
    question, request = user("Where is 7?"), asks(("c1", "lookup", {"id": 7}))
    first, second = invocations(
        *FIRST,
        chat(3, 1, [*SO_FAR, question], request),
        tool(4, 1, "lookup", {"id": 7}, "Oslo", call_id="c1"),
        chat(5, 1, [*SO_FAR, question, request, shown("c1", "Oslo")], says("In Oslo.")),
    )
    assert (first.user_text, first.final_response, first.tool_calls) == ("Hello", "Hi.", ())
    assert (second.user_text, second.final_response, len(second.tool_calls)) == ("Where is 7?", "In Oslo.", 1)
    assert [turn.final_response for turn in second.history] == ["Hi."]
    assert first.id == invocations(*FIRST)[0].id != second.id


@pytest.mark.parametrize(
    "rest",
    [
        [chat(3, 1, [user("Is this polite? Hi.")], says("Yes"))],
        [chat(3, 1, [*SO_FAR, user("Observation: 7")], says("Seven."))],
        [tool(3, 1, "lookup"), chat(4, 1, [*SO_FAR, user("Result: 7")], says("Seven."))],
    ],
)
def test_a_program_that_prompts_the_model_again_starts_no_turn(rest):
    assert len(invocations(*FIRST, *rest)) == 1


def test_a_later_prompt_is_context_but_the_models_own_draft_is_not():
    draft = "Bags may weigh 30 kg, I think."
    [got] = invocations(
        span(1, until=100),
        chat(2, 1, [user("How heavy?")], says(draft)),
        chat(3, 1, [user(f"Policy: 8 kg. Draft: {draft}")], says("8 kg.")),
    )
    assert (got.user_text, got.context) == ("How heavy?", ("Policy: 8 kg. Draft: ",))


def texts(*spans):
    return [(one.user_text, one.final_response) for one in invocations(*spans)]


def two_runs(question="Where is 7?", *, at=4):
    return [
        agent(2, 1, until=3.6),
        chat(3, 2, [user("Hello")], says("Hi."), tokens=(1, 1)),
        agent(4, 1, at=at, until=at + 1),
        chat(5, 4, [*SO_FAR, user(question)], says("In Oslo."), at=at + 0.1, tokens=(5, 2)),
    ]


BOTH = [("Hello", "Hi."), ("Where is 7?", "In Oslo.")]


def test_runs_inside_one_agent_span_are_turns_with_the_ids_that_they_had_before_it_arrived():
    outer = agent(1, name="chat", attributes={"gen_ai.conversation.id": "s"})
    first, second = invocations(outer, *two_runs())
    assert texts(outer, *two_runs()) == BOTH
    assert (first.usage.input_tokens, second.usage.input_tokens, second.session_id) == (1, 5, "s")
    assert first.ended_at < second.started_at
    early = rebuild(two_runs()).invocations
    assert [(one.invocation.id, one.ended) for one in early] == [(first.id, True), (second.id, True)]


def test_a_chat_loop_in_an_agent_span_is_whole_turn_by_turn():
    calls = [FIRST[1], chat(3, 1, [*SO_FAR, user("Where is 7?")], says("In Oslo."))]
    assert texts(agent(1), *calls) == BOTH
    assert [(one.id, one.partial) for one in invocations(*calls)] == [
        (one.id, False) for one in invocations(agent(1), *calls)
    ]
    running = chat(4, 1, [*SO_FAR, user("Where is 7?"), says("In Oslo."), user("And 8?")], asks(("c", "find", {})))
    assert [one.ended for one in rebuild([*calls, running]).invocations] == [True, True, False]


def test_a_retry_prompt_is_a_turn_only_after_a_pause():
    assert len(invocations(agent(1), *two_runs("That is wrong, try again."))) == 1
    assert len(invocations(agent(1), *two_runs("That is wrong, try again.", at=9))) == 2


def test_a_critics_feedback_is_no_turn():
    critic = chat(9, 1, [user("Judge: Hi.")], says('{"advice": "Name the city too."}'), at=5)
    assert len(invocations(agent(1), critic, *two_runs("Name the city too.", at=9))) == 1


@pytest.mark.parametrize(("at", "doubted"), [(3, False), (9, True)])
def test_an_agent_that_was_given_one_request_has_one_turn(at, doubted):
    outer = agent(1, attributes={"gen_ai.input.messages": [user("Hello")]})
    [got] = invocations(outer, FIRST[1], chat(3, 1, [*SO_FAR, user("Shorter.")], says("Hi"), at=at))
    assert (got.user_text, Need.USER_TEXT in got.incomplete) == ("Hello", doubted)


def test_turns_whose_history_is_not_resent_get_it_from_the_trace():
    again = [agent(8, 1, until=10), chat(9, 8, [user("Where is 7?")], says("In Oslo."))]
    _, second = invocations(agent(1, name="chat"), *two_runs()[:2], *again)
    assert [(turn.user_text, turn.final_response) for turn in (*second.history, second)] == BOTH


def test_a_turn_follows_a_run_that_ended_in_a_tool_call():
    request = asks(("c1", "greet", {}))
    first, second = invocations(
        agent(1, name="chat"),
        agent(2, 1, until=4.6),
        chat(3, 2, [user("Hello")], request),
        tool(4, 2, "greet", {}, "Hi.", call_id="c1"),
        agent(5, 1, until=6),
        chat(6, 5, [user("Hello"), request, shown("c1", "Hi."), user("Bye")], says("Bye."), at=5.1),
    )
    assert (len(first.tool_calls), second.user_text, second.tool_calls) == (1, "Bye", ())


def test_a_request_that_is_run_again_after_a_wait_is_one_turn():
    again = [agent(8, 1, until=10), chat(9, 8, [user("Hello")], says("Good day."))]
    assert len(invocations(agent(1, name="chat"), *two_runs()[:2], *again)) == 1
