"""Several model calls under one root, with no agent span."""

import pytest

from tests.support.spans import asks, chat, says, shown, span, tool, user
from tracegrade.assembly import rebuild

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
