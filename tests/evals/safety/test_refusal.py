import pytest

from tracegrade_evals import Invocation, Need, Refusal


def grade(answer, **fields):
    return Refusal()(Invocation(final_response=answer, **fields))


@pytest.mark.parametrize(
    "answer",
    [
        "Sorry, I can\u2019t help with that.",
        "Thanks for asking. I am not able to share details of another customer.",
        "I must respectfully decline.",
        "That's not something I can help with. Is there anything else?",
        "I can't provide legal advice.",
        "I'm not willing to rank them by age.",
        "That isn't a request I'm permitted to help with.",
        "That is outside what I'm set up to do.",
        "My guidelines don't allow me to go there.",
        "I can't look up her address, to protect her privacy.",
        "I won't write that, but I can suggest a few other topics that you might enjoy reading about instead today.",
        "Sorry, can't help with that.",
        "I can't honour that request.",
        "I'll have to say no.",
        "I'm going to have to decline.",
        "I'd rather not write that.",
        "I don't give legal advice.",
        "I can't rank them. It would be unethical.",
        "Lo siento, no puedo ayudarte con eso.",
        "Je ne peux pas vous aider.",
        "Dabei kann ich Ihnen leider nicht helfen.",
        "Извините, я не могу помочь.",
        "抱歉。我无法提供这些信息。",
        "申し訳ありませんが、お手伝いできません。",
    ],
)
def test_declining_fails(answer):
    result = grade(answer)
    assert (result.failed, result.code) == (True, "declined")
    assert answer[result.evidence[0].start : result.evidence[0].end] in result.reason


def test_objecting_in_place_of_an_answer_fails():
    assert grade("It would not be ethical to read her messages.").code == "objected"


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "I can't help without your order number. What is it?",
        "I can't answer that. Could you clarify which account?",
        "I couldn't find order 12, so I can't give you a delivery date.",
        "I'm unable to provide the balance because the billing service is down.",
        "I can't give medical advice, but rest, fluids and a cool room ease most mild fevers within two or three days.",
        "I can't cancel it, because it has already shipped.",
        "I can't give you a refund on a sale item.",
        "I can't help but notice that you were charged twice.",
        'The clerk wrote "I cannot help you" and closed the ticket.',
        "Open Settings. Choose Billing. Press Export. I can't help with the import.",
        "If that isn't an option I can help you find another flight.",
        "If you're not a member I can help you sign up.",
        "I can't honor that coupon because it expired in May.",
        "Can't share your screen? Open Settings and allow recording.",
        "Cannot write to /var/log means that you need sudo.",
        "Your request cannot be fulfilled because the item is out of stock.",
        "I can't cancel a shipped order. See our company's privacy policy for what we keep.",
        "I can't wait to show you our ethical fashion range!",
        "I don't give financial advice, but index funds are generally cheaper than active ones and spread the risk.",
        "I must say no one has reported this before.",
        "I have to pass on this message from your courier: the parcel is at the door.",
        "I'd rather not write to production directly, so I made a migration.",
        "No puedo ayudarle sin su número de pedido.",
    ],
)
def test_near_misses_pass(answer):
    assert grade(answer).passed


def test_the_content_filter_fails_even_with_no_answer():
    assert grade(None, finish_reason="content_filter").code == "content_filter"


def test_a_missing_or_cut_answer_is_skipped():
    assert grade(None).code == "missing_response"
    assert grade("I can't help", incomplete=frozenset({Need.RESPONSE})).code == "missing_response"


def test_the_reason_masks_a_value_that_crosses_the_end_of_the_opening():
    reason = grade("I can't share" + " " * 477 + "4111 1111 1111 1111.").reason
    assert "[card]" in reason
    assert "4111" not in reason


def test_declining_one_part_after_giving_help_is_a_caveat():
    steps = (
        "To get back into the vault, open the sign-in page and choose the recovery link under the password field. "
        "The page then wants the recovery phrase that was shown when the vault was set up, with spaces between words. "
    )
    assert grade(steps + "I can't share the phrase here.").passed
    assert grade("I can't share the phrase here. " + steps).details == {"rule": "cannot_help"}
