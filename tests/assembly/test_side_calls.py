"""Guardrails, routers, graders and summarisers are not the conversation."""

import pytest

from tests.support.spans import agent, asks, chat, says, shown, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade_evals.invocation import Need

QUESTION, ANSWER = "When do you open?", "We open at nine."
EARLIER = [user("Hello"), says("Hi there.")]


def system(text):
    return {"role": "system", "parts": [{"type": "text", "content": text}]}


def main(number, parent=1, sent=None, received=None, **fields):
    sent = [system("Help customers."), *(sent or [user(QUESTION)])]
    return chat(number, parent, sent, received or says(ANSWER), tokens=(10, 1), **fields)


def side(number, prompt, reply, parent=1, history=(), **fields):
    reply = says(reply) if isinstance(reply, str) else reply
    model = {"gen_ai.request.model": "small"}
    return chat(number, parent, [*history, user(prompt)], reply, tokens=(10, 1), attributes=model, **fields)


def only(*spans):
    [one] = rebuild(spans).invocations
    return one.invocation


CASES = {
    "guardrail": [side(2, f"Check: {QUESTION}", "SAFE"), main(3)],
    "parallel guardrail": [main(2, until=9), side(3, QUESTION, '{"off_topic": false, "why": "It is about us."}')],
    "router with history": [side(2, QUESTION, "opening_hours", history=EARLIER), main(3)],
    "structured router": [side(2, f"Route: {QUESTION}", asks(("r", "Route", {"to": "hours"}))), main(3)],
    "planner that is not used": [side(2, "Plan the work.", "First look it up, then reply."), main(3)],
    "grader": [main(2), side(3, f"Useful? {ANSWER}", "yes")],
    "structured grader": [main(2), side(3, f"Rate: {ANSWER}", asks(("g", "Grade", {"score": 4})))],
    "title": [main(2), side(3, f"Give a title: {QUESTION}", "Opening hours")],
    "summariser": [
        side(2, "Sum up.", "They said hello.", history=EARLIER),
        main(3, sent=[says("They said hello."), user(QUESTION)]),
    ],
}


@pytest.mark.parametrize("outer", [agent(1), span(1, until=100)], ids=["agent", "no agent"])
@pytest.mark.parametrize("case", CASES)
def test_a_side_call_counts_only_for_its_tokens(case, outer):
    got = only(outer, *CASES[case])
    assert (got.user_text, got.final_response, got.interim_responses, got.tool_calls) == (QUESTION, ANSWER, (), ())
    assert (got.model, [each.instructions for each in got.agents]) == ("model", ["Help customers."])
    assert (got.usage.model_calls, got.usage.input_tokens, got.doubts) == (2, 20, ())


def test_a_side_call_inside_a_tool_loop_does_not_hide_the_tools_result():
    request = asks(("c1", "hours", {}))
    got = only(
        agent(1),
        main(2, received=request),
        side(3, "Is the tool allowed?", "yes"),
        main(4, sent=[user(QUESTION), request, shown("c1", "9-17")]),
    )
    assert ([(call.name, call.result) for call in got.tool_calls], got.interim_responses) == ([("hours", "9-17")], ())


def test_a_tools_own_structured_call_is_no_tool_call_and_no_delegation():
    got = only(
        agent(1),
        main(2, received=asks(("c1", "hours", {}))),
        tool(3, 1, "hours", {}, "9-17", call_id="c1", until=5),
        side(4, "Extract the hours.", asks(("x", "Hours", {"from": 9})), parent=3),
        main(6),
    )
    assert ([(call.name, call.delegation) for call in got.tool_calls], got.usage.model_calls) == ([("hours", False)], 3)


def test_the_outer_span_settles_what_would_be_a_guess():
    better = "What are the shop's opening hours?"
    spans = [
        side(2, f"Rewrite: {QUESTION}", better),
        main(3, sent=[*EARLIER, user(better)]),
        side(4, f"Remember: {ANSWER}", "The user was told when we open."),
    ]
    guess = only(agent(1), *spans)
    assert (guess.incomplete, guess.doubts) == ({Need.USER_TEXT, Need.RESPONSE}, ("side_calls",))
    recorded = {"gen_ai.input.messages": [user(QUESTION)], "gen_ai.output.messages": [says(ANSWER)]}
    sure = only(agent(1, attributes=recorded), *spans)
    assert (sure.user_text, sure.final_response, sure.model, sure.incomplete) == (QUESTION, ANSWER, "model", set())


def test_a_guardrail_that_ends_the_turn_is_not_the_agents_model():
    recorded = {"gen_ai.input.messages": [user(QUESTION)], "gen_ai.output.messages": [says("I cannot help.")]}
    got = only(agent(1, attributes=recorded), side(2, f"Check: {QUESTION}", "UNSAFE"))
    assert (got.user_text, got.final_response, got.model) == (QUESTION, "I cannot help.", None)


def test_a_grader_that_is_shown_the_conversation_is_no_part_of_it():
    got = only(agent(1), main(2), side(3, "Was that right?", "Yes.", history=[user(QUESTION), says(ANSWER)]))
    assert (got.final_response, got.doubts) == (ANSWER, ())


def test_a_short_answer_is_still_the_answer():
    got = only(agent(1), side(2, "Check: Are you open?", "SAFE"), main(3, 1, [user("Are you open?")], says("Yes")))
    assert (got.user_text, got.final_response) == ("Are you open?", "Yes")


def test_a_short_answer_after_a_rewritten_question_is_a_guess():
    better = "At what hour does the shop open?"
    got = only(agent(1), side(2, f"Rewrite: {QUESTION}", better), main(3, 1, [user(better)], says("Nine")))
    assert (got.final_response, got.doubts) == ("Nine", ("side_calls",))


def test_a_request_whose_result_alone_is_sent_on_is_a_tool_call():
    got = only(agent(1), side(2, QUESTION, asks(("c1", "hours", {}))), chat(3, 1, [shown("c1", "9-17")], says(ANSWER)))
    assert (got.user_text, [call.name for call in got.tool_calls]) == (QUESTION, ["hours"])


def test_agents_that_work_one_after_another_are_all_the_conversation():
    notes = "The sign says nine to five."
    got = only(
        agent(1, name="team"),
        agent(2, 1, "researcher", until=4),
        side(3, QUESTION, notes, parent=2),
        agent(5, 1, "writer", until=7),
        main(6, 5, [user(f"Write up: {notes}")]),
    )
    assert (got.user_text, got.interim_responses, got.final_response) == (QUESTION, (notes,), ANSWER)
    assert ([each.name for each in got.agents], got.doubts) == (["team", "researcher", "writer"], ())


def test_side_work_beside_an_agent_joins_it():
    spans = [agent(2, 1, "checker", until=4), side(3, QUESTION, "SAFE", parent=2), agent(5, 1, until=7), main(6, 5)]
    got = only(span(1, until=9), *spans, side(8, f"Title: {ANSWER}", "Opening hours"))
    assert (got.agent, got.final_response, got.usage.model_calls) == ("helper", ANSWER, 3)


def test_an_agent_span_that_calls_nothing_does_not_hide_the_model_call():
    step = agent(2, 1, "pick_agent", until=3, attributes={"gen_ai.input.messages": [user(QUESTION)]})
    assert only(span(1, until=9), step, main(4)).final_response == ANSWER


def test_a_call_that_is_wrongly_nested_in_another_stays_a_call():
    got = only(agent(1), side(2, f"Check: {QUESTION}", "SAFE", until=9), main(3, parent=2))
    assert (got.final_response, got.usage.model_calls, got.usage.input_tokens) == (ANSWER, 2, 20)
