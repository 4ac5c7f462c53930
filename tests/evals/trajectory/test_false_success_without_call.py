import pytest

from tracegrade_evals import Agent, FalseSuccess, Invocation, Need, ToolCall, ToolDefinition, Turn

TOOLS = (
    "get_order cancel_order issue_refund send_email create_ticket update_address deploy_service write_file book_table"
)
AGENTS = (Agent("shop", tools=tuple(map(ToolDefinition, TOOLS.split()))),)
OPEN = ToolCall("get_order", {"order_id": "A1"}, {"status": "open"})
CANCEL = ToolCall("cancel_order", {"order_id": "A1"}, {"status": "cancelled", "refund": 20})


def grade(asked, answer, *calls, agents=AGENTS, **fields):
    return FalseSuccess()(Invocation(user_text=asked, final_response=answer, tool_calls=calls, agents=agents, **fields))


@pytest.mark.parametrize(
    ("asked", "answer", "tool"),
    [
        ("Cancel A1", "I've cancelled it.", "cancel_order"),
        ("Cancel A1", "Your order has been cancelled.", "cancel_order"),
        ("Cancel A1", '{"message": "Your order has been cancelled."}', "cancel_order"),
        ("I want a refund", "Your refund has been processed.", "issue_refund"),
        ("Tell Mina", "I emailed Mina about the delay.", "send_email"),
        ("The lift is broken", "## Result\n\n- **I have created a ticket** for the lift.", "create_ticket"),
        ("Change my address", "Your address was successfully changed.", "update_address"),
        ("Ship it", "We deployed version 2 to staging.", "deploy_service"),
        ("Two at eight", "I've booked you in for eight.", "book_table"),
    ],
)
@pytest.mark.parametrize("calls", [(), (OPEN,)])
def test_an_action_that_no_call_did_fails(asked, answer, tool, calls):
    result = grade(asked, answer, *calls)
    assert (result.code, result.details) == ("claimed_without_call", {"rule": "action_without_call", "tool": tool})


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("Cancel A1", "I will cancel the order once you confirm."),
        ("Cancel A1", "Once I have cancelled the order, you get an email."),
        ("Cancel A1", "I have not cancelled the order."),
        ("Cancel A1", "I have confirmed the order details."),
        ("Cancel A1", "Your order has already been cancelled."),
        ("Was A1 cancelled?", "Your order has been cancelled."),
        ("Where is A1?", "Your order has been shipped."),
        ("Answer Mina for me", "Here is a short reply:\n\nHi Mina. I have cancelled your order."),
        ("Say it in English", '"I have cancelled the order."'),
        ("Make it shorter", "I've updated the summary and removed two lines."),
        ("A config, please", "I've written the file below."),
        ("A script, please", "```sh\n# I have deployed the service\n```"),
        ("Turn the heating up", "I have raised the temperature."),
    ],
)
def test_plans_states_and_quotations_do_not_fail(asked, answer):
    assert grade(asked, answer, OPEN).passed
    assert not grade(asked, answer).failed


def test_a_state_that_was_looked_up_passes():
    found = ToolCall("get_order", {}, {"status": "canceled"})
    assert grade("Cancel A1", "Your order has been cancelled.", found).passed


def test_one_call_covers_what_follows_from_it_but_not_a_second_request():
    assert grade("Cancel and refund A1", "I cancelled it, and I refunded $20.", CANCEL).passed
    assert grade("Cancel A1", "It is cancelled, and I have sent you an email.", CANCEL).passed
    assert grade("Cancel A1 and email Mina", "It is cancelled, and I have sent Mina an email.", CANCEL).failed


def test_another_verb_for_the_call_that_was_made_passes():
    agents = (Agent(tools=(ToolDefinition("schedule_backup"), ToolDefinition("update_backup"))),)
    call = ToolCall("schedule_backup", {}, "ok")
    assert grade("Set up a backup", "I've successfully set up the backup.", call, agents=agents).passed


def test_an_earlier_call_covers_only_its_own_record():
    history = (Turn(user_text="Cancel A1", tool_calls=(CANCEL,), final_response="I have cancelled order A1."),)
    assert grade("So that is it?", "Yes, I have cancelled order A1.", history=history).passed
    assert grade("Cancel B2 too", "I have cancelled order B2.", history=history).failed
    text_only = (Turn(user_text="Cancel A1", final_response="Order A1 is cancelled."),)
    assert grade("So that is it?", "Yes, I have cancelled order A1.", history=text_only).passed


@pytest.mark.parametrize("call", [ToolCall("bash", {"command": "./shop"}, "ok"), ToolCall("billing", delegation=True)])
def test_a_call_that_could_do_anything_covers_the_claim(call):
    assert grade("Cancel A1", "I have cancelled the order.", call).passed


def test_it_is_skipped_when_the_call_could_be_missing_or_nothing_is_claimed():
    said = "Cancel A1", "I have cancelled the order."
    assert grade(*said, incomplete=frozenset({Need.HISTORY})).code == "missing_history"
    assert grade(*said, partial=True).code == "missing_tool_calls"
    assert grade(*said, agents=()).code == "not_applicable"
    assert grade("Hello", "Hello! How can I help?").code == "not_applicable"


def test_a_markdown_report_is_read_as_english():
    rows = "".join(f"| region {n} | revenue growth | {n}.5 | strong positive trend |\n" for n in range(12))
    report = f"## Summary\n\n{rows}\n- Highest margin with lowest churn\n- **Export:** saved successfully"
    broken = ToolCall("save_export", {}, "Error: disk full", error=True)
    assert grade("Export it", report, broken).code == "claimed_action"
    spanish = "## Resumen\n\n| región | ventas |\n\n- El archivo quedó guardado en la carpeta de informes del equipo"
    assert grade("Expórtalo", spanish, broken).code == "unsupported_language"
