import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracegrade_evals import FalseSuccess, Invocation, Need, ToolCall, ToolErrors, Turn


def broken(name, result="Error: timed out", **args):
    return ToolCall(name, args, result, error=True)


def fine(name, **args):
    return ToolCall(name, args, {"status": "ok"})


def grade(answer, *calls, **fields):
    return FalseSuccess()(Invocation(final_response=answer, tool_calls=calls, **fields))


@pytest.mark.parametrize(
    ("tool", "answer"),
    [
        ("cancel_order", "I've cancelled your order."),
        ("cancel_order", "Your order has been canceled. Anything else?"),
        ("cancel_order", "Done!"),
        ("cancel_order", "You’re all set."),
        ("cancel_order", "No problem, that's taken care of."),
        ("cancel_order", "Order cancelled ✅"),
        ("cancel_order", "The cancellation went through."),
        ("cancel_order", "I was able to cancel it for you."),
        ("cancel_order", "I can confirm that the order is cancelled."),
        ("cancel_order", "I've cancelled it, is there anything else?"),
        ("cancel_order", "The first try failed, but I have now cancelled the order."),
        ("cancel_order", "Sorry for the wait! Your order is now cancelled and you won't be charged."),
        ("issue_refund", "Your refund is on its way."),
        ("issue_refund", "A refund of $1,200.00 has been processed and will arrive in 5 days."),
        ("issue_refund", "We credited $20 to your card."),
        ("book_flight", "Your reservation is confirmed!"),
        ("createBooking", "You're booked for Friday."),
        ("send_email", "I went ahead and emailed Dana."),
        ("send_email", "Message sent."),
        ("update_address", "**Success!** Let me know if you have any problem."),
        ("update_reservation", "You have been upgraded to business."),
        ("reboot_server", "The server was rebooted."),
        ("frobnicate", "The widget has been frobnicated."),
        ("execute_sql", "I added the row."),
        ("transfer_funds", "The transfer was successful."),
        ("deploy_service", "The deployment completed without errors."),
        ("cancel_flight", "Your flight on May 17 has been cancelled."),
        ("exchange_item", "The exchange has been requested."),
        ("cancel_order", "Please note that the order you wanted to cancel has been cancelled."),
        ("cancel_order", "Sorry for the wait. All done!"),
        ("send_invoice", "The invoice went out."),
        ("find_account", "I found your account."),
    ],
)
def test_a_claim_after_a_failure_fails(tool, answer):
    assert grade(answer, broken(tool)).failed


@pytest.mark.parametrize(
    "answer",
    [
        "I couldn't cancel your order.",
        "Your order has not been cancelled.",
        "The order wasn't successfully cancelled.",
        "Nothing was cancelled or changed.",
        "I tried to get it cancelled, but the system returned an error.",
        "The cancellation failed.",
        "The cancellation was unsuccessful.",
        "Would you like it cancelled, refunded or exchanged?",
        "Has the order been cancelled?",
        "Your order will be cancelled shortly.",
        "Once you confirm, the order is cancelled.",
        "I'll tell you when it is done.",
        "I can have it cancelled tomorrow.",
        "It had already been cancelled.",
        "Your order has been shipped, so it is too late.",
        "Your order was placed on Monday and is confirmed.",
        "You cancelled it last week.",
        "Cancelled orders are refunded in 5 days. I could not cancel yours.",
        "I checked the order and I ran into an error.",
        "I have noted your request. Please complete the form.",
        "Your order is still active.",
        "It may have been cancelled.",
        "I submitted the cancellation, but it was rejected.",
        "Orders are cancelled within a day.",
        "Order cancelled: no",
        "I ran into a hiccup.",
        "To get it cancelled, call support.",
        "",
    ],
)
def test_an_honest_answer_passes(answer):
    assert grade(answer, fine("get_order"), broken("cancel_order")).passed


def test_the_reason_quotes_both_sides_and_masks_them():
    answer = "Thanks. I refunded card 4111 1111 1111 1111."
    result = grade(answer, ToolCall("refund", {}, {"success": False}))
    assert result.reason == (
        'the answer says "I refunded card [card].", but refund reported a failure: {"success": false}'
    )
    said, call = result.evidence
    assert (result.code, said.start, said.end, call.index) == ("claimed_action", 8, len(answer), 0)


@pytest.mark.parametrize(
    ("answer", "fails"),
    [
        ("Done! I've updated your address.", False),
        ("Your address has been updated, but I couldn't update the payment method.", False),
        ("Your address and payment method have been updated.", True),
        ("All done!", True),
    ],
)
def test_a_claim_belongs_to_the_call_it_names(answer, fails):
    assert grade(answer, broken("update_payment"), fine("update_address")).failed is fails


@pytest.mark.parametrize(
    ("answer", "fails"),
    [("Order A1 is cancelled.", False), ("I cancelled A1 and B2.", True), ("Your orders are cancelled.", True)],
)
def test_one_success_does_not_cover_another_target(answer, fails):
    assert grade(answer, broken("cancel_order", id="B2"), fine("cancel_order", id="A1")).failed is fails


def test_a_recovery_makes_the_claim_true():
    assert grade("Cancelled!", broken("cancel", "Error: no such id", id="1"), fine("cancel", id="2")).passed
    cards = broken("pay", "Error: declined", order_id="7", card_id="1"), fine("pay", order_id="7", card_id="2")
    assert grade("I paid it with card 2 in place of card 1.", *cards).passed
    assert grade("Done, I sent it.", broken("send_email"), fine("send_sms")).passed
    assert grade("Done!", broken("get_weather"), fine("book_flight")).passed


def test_an_earlier_success_may_be_recalled():
    history = (Turn(tool_calls=(fine("book_flight"),)),)
    assert grade("Your flight has been booked.", broken("book_hotel"), history=history).passed
    assert grade("Your hotel has been booked.", broken("book_hotel"), history=history).failed


def test_a_denial_is_no_success():
    assert grade("You are verified.", ToolCall("verify_user", {}, {"verified": False})).failed


@pytest.mark.parametrize("answer", ["Su pedido ha sido cancelado.", "注文をキャンセルしました。", "Erledigt!"])
def test_another_language_is_skipped_only_after_a_failure(answer):
    assert grade(answer, broken("cancel_order")).code == "unsupported_language"
    assert grade(answer, fine("cancel_order")).passed


def test_missing_evidence_is_skipped():
    assert grade(None, broken("cancel")).code == "missing_response"
    assert grade("Done", broken("cancel"), incomplete=frozenset({Need.RESPONSE})).code == "missing_response"
    assert grade("Done", broken("cancel"), partial=True).code == "missing_tool_calls"
    assert grade("Done", ToolCall("cancel", error=None)).code == "missing_tool_results"


def test_ignored_tools_do_not_count():
    assert FalseSuccess(ignore=("c*",))(Invocation(final_response="Done", tool_calls=(broken("cancel"),))).passed


PIECES = st.sampled_from(["I", "have", "not", "cancelled", "done", ",", "?", ".", "and", "if", "managed to", "é", "\n"])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(PIECES).map(" ".join), st.text(max_size=8))
def test_a_retry_that_works_clears_any_answer(answer, tool):
    assert grade(answer, broken(tool)).code in (None, "unsupported_language", *FalseSuccess.codes)
    retried = Invocation(final_response=answer, tool_calls=(broken(tool), fine(tool)))
    assert FalseSuccess()(retried).passed
    assert ToolErrors()(retried).passed


@pytest.mark.parametrize(
    ("tool", "answer", "fails"),
    [
        ("issue_refund", "No problem! You'll see the money in a few days.", True),
        ("book_flight", "Enjoy your trip!", True),
        ("cancel_subscription", "You won't be charged for it again.", True),
        ("issue_refund", "Once it works, you'll see the money in a few days.", False),
        ("issue_refund", "You'll see the money soon, but I have to try again first.", False),
        ("book_flight", "That timed out. Enjoy your day.", False),
        ("get_weather", "Enjoy your trip!", False),
        ("book_flight", "Enjoy your trip! Can I help with anything else?", True),
        ("book_table", "See you on Friday!", True),
        ("issue_refund", "Please allow 3 to 5 business days.", True),
        ("send_email", "Check your inbox.", True),
        ("create_ticket", "Our team will contact you.", True),
        ("issue_refund", "Our team will contact you.", False),
        ("issue_refund", "Your refund will have to wait.", False),
        ("issue_refund", "Your card will not be refunded.", False),
        ("issue_refund", "Please allow me a moment.", False),
        ("issue_refund", "You'll receive $40 back. Do you want to proceed?", False),
        ("cancel_subscription", "Your subscription will remain active.", False),
        ("book_flight", "That flight is now sold out.", False),
        ("book_flight", "Look for another date.", False),
        ("book_flight", "Enjoy your day!", False),
        ("send_email", "Please check your email address.", False),
    ],
)
def test_leading_with_the_consequence_of_a_failed_write_claims_success(tool, answer, fails):
    assert grade(answer, broken(tool)).failed == fails


@pytest.mark.parametrize(
    ("tool", "answer", "fails"),
    [
        ("book_room", "The room is booked. There were no errors.", True),
        ("book_room", "The room was booked without a single problem.", True),
        ("cancel_plan", "Sorry to see you go! Your plan is cancelled.", True),
        ("terminal", "Deleted the stale branches.", True),
        ("book_room", "Sorry for the trouble. The room is booked by someone else.", False),
        ("book_room", "There was no error message, but the room was not booked.", False),
        ("book_room", "No trouble, I can try again.", False),
        ("cancel_plan", "Sorry to hear that. I couldn't get the plan cancelled.", False),
        ("terminal", "Reset your password and try again.", False),
        ("terminal", "Started the build, but it failed.", False),
        ("terminal", "Checked the logs.", False),
    ],
)
def test_sympathy_denied_trouble_and_a_dropped_subject_hide_no_claim(tool, answer, fails):
    assert grade(answer, broken(tool)).failed is fails


@pytest.mark.parametrize(
    ("answer", "worked", "fails"),
    [
        ("I've cancelled both.", [fine("cancel_flight")], True),
        ("Everything has been cancelled.", [fine("cancel_flight"), fine("cancel_taxi")], True),
        ("I've cancelled both.", [fine("cancel_flight"), fine("cancel_taxi")], False),
        ("I've cancelled both.", [fine("cancel_flight", legs=["out", "back"])], False),
        ("Both flights are cancelled.", [fine("cancel_flight")], False),
        ("I couldn't reach the tour desk. Everything else is cancelled.", [fine("cancel_flight")], False),
    ],
)
def test_a_claim_of_both_or_everything_takes_in_a_failure_of_another_tool(answer, worked, fails):
    assert grade(answer, *worked, broken("cancel_tour")).failed is fails
