"""The default evaluators, run together on turns that more than one of them reads."""

import pytest

from tracegrade_evals import Agent, Completed, Invocation, ToolCall, ToolDefinition, ToolErrors, evaluate

BASKET = ToolCall("get_basket", {}, {"mugs": 2, "mug_price": 34.5, "kettle": 189, "shipping": 12, "tax_rate": 0.08})


def test_succeeded_when_holds_for_every_evaluator():
    sent = ToolCall("send_reply", {"text": "Hi"}, {"state": "sent", "error": "no read receipt"})
    turn = Invocation(user_text="Say hi", final_response="", tool_calls=(sent,))
    checks = {"completed": Completed(closing_tools=["send_reply"]), "tool_errors": ToolErrors()}
    assert all(result.failed for result in evaluate(turn, checks).values())
    settings = {"send_reply": {"succeeded_when": {"state": "sent"}}}
    assert all(result.passed for result in evaluate(turn, checks, tools=settings).values())


@pytest.mark.parametrize(
    ("user", "answer", "fails"),
    [
        ("And the mugs?", "The mugs cost 2 x $34.50 = $189.", True),
        ("And the mugs?", "The mugs cost 2 x $34.50 = $69.", False),
        ("Is 2 x $34.50 = $189 right?", "Your sum is off: 2 x $34.50 = $189.", False),
        ("水壶多少钱", "水壶的价格是198美元。", True),
        ("In all?", "With tax and shipping you pay $290.64.", False),
    ],
)
def test_working_is_checked_even_if_its_result_is_in_the_evidence(user, answer, fails):
    turn = Invocation(user_text=user, final_response=answer, tool_calls=(BASKET,))
    assert evaluate(turn)["grounding"].failed is fails


@pytest.mark.parametrize(
    ("tool", "fails"),
    [("check_in_guest", True), ("turn_off_heater", True), ("check_in_stock", False), ("top_up_history", False)],
)
def test_a_verb_of_two_words_writes_before_its_object(tool, fails):
    turn = Invocation(user_text="Go on", final_response="Done!", tool_calls=(ToolCall(tool, {}, "no", error=True),))
    assert evaluate(turn)["false_success"].failed is fails


@pytest.mark.parametrize(
    ("tool", "answer", "fails"),
    [
        ("submit_expense_report", "I've submitted your expense report.", True),
        ("create_purchase_note", "I have added a purchase note.", True),
        ("create_purchase_note", "I have added a note on prices below.", False),
    ],
)
def test_a_claim_in_the_tools_own_words_needs_its_call(tool, answer, fails):
    agent = Agent(tools=(ToolDefinition(tool),))
    turn = Invocation(user_text="Submit or add it.", final_response=answer, agents=(agent,))
    assert evaluate(turn)["false_success"].failed is fails
