import pytest

from tracegrade_evals import Attachment, Completed, Invocation, Need, Outcome, ToolCall

LOOKUP = ToolCall("get_order", {}, {"total": 5})


def silent_after(*calls):
    return {"final_response": "", "tool_calls": calls}


@pytest.mark.parametrize(
    ("turn", "code"),
    [
        ({"error": "boom"}, "exception"),
        ({"error": "boom", "partial": True, "final_response": "Let me look."}, "exception"),
        ({"finish_reason": "length"}, "token_limit"),
        ({"finish_reason": "content_filter", "final_response": "The"}, "content_filter"),
        ({"finish_reason": "error"}, "model_error"),
        ({"final_response": " \n", "finish_reason": "stop"}, "empty_response"),
        ({**silent_after(LOOKUP), "interim_responses": ("One moment.",)}, "empty_response"),
        (silent_after(ToolCall("researcher", {}, "notes", delegation=True)), "empty_response"),
        (silent_after(ToolCall("transfer_to_billing", delegation=True), LOOKUP), "empty_response"),
        (silent_after(ToolCall("transfer_to_human", {}, "Error: nobody is there")), "empty_response"),
        ({"final_response": "", "attachments": (Attachment("user", "image"),)}, "empty_response"),
    ],
)
def test_bad_endings_fail(turn, code):
    result = Completed()(Invocation(**turn))
    assert (result.outcome, result.code) == (Outcome.FAIL, code)
    assert result.evidence


@pytest.mark.parametrize(
    "turn",
    [
        {"final_response": "Error 404 means not found."},
        {"final_response": "A long answ", "incomplete": frozenset({Need.RESPONSE})},
        {"final_response": "Sorry, that is down.", "tool_calls": (ToolCall("get_order", error=True),)},
        {"final_response": "", "attachments": (Attachment("assistant", "audio"),)},
        {"finish_reason": "stop"},
        {"error": "(Interrupt(value='Approve the refund?', id='a1'),)"},
        {"error": "langgraph.errors.GraphInterrupt: waiting"},
        silent_after(ToolCall("transfer_to_agent", {"agent_name": "billing"}, {"result": None}, delegation=True)),
        silent_after(ToolCall("adk_request_confirmation", {}, step=1), ToolCall("refund", {}, step=1)),
        silent_after(LOOKUP, ToolCall("exit_loop", {}, {})),
    ],
)
def test_good_endings_pass(turn):
    assert Completed()(Invocation(**turn)).passed


@pytest.mark.parametrize(
    "turn",
    [
        {},
        {"final_response": "", "partial": True},
        {"finish_reason": "length", "partial": True},
        {"final_response": "", "incomplete": frozenset({Need.RESPONSE})},
    ],
)
def test_an_unseen_ending_is_skipped(turn):
    assert Completed()(Invocation(**turn)).outcome is Outcome.SKIPPED


def test_closing_tools_can_be_named():
    turn = Invocation(**silent_after(ToolCall("slack_post", {}, "ok")))
    assert Completed()(turn).reason == "the agent gave an empty reply after calling slack_post"
    assert Completed(closing_tools=("slack_*",))(turn).passed


def test_the_end_of_a_cut_answer_is_quoted_and_masked():
    answer = "Your card is 4111 1111 1111 1111 and the rest of what I had to tell you about it is"
    reason = Completed()(Invocation(final_response=answer, finish_reason="length")).reason
    assert reason.endswith('about it is"')
    assert "1111" not in reason
