from dataclasses import replace

import pytest

from tracegrade_evals import Agent, Attachment, Invocation, Need, Outcome, ToolCall, ToolDefinition, Turn
from tracegrade_evals.hallucination.grounding import Grounding

LOOKUP = ToolCall("lookup", {"order": "A-1"}, {"refund": 59, "status": "The parcel left the depot"})
INVENTED = Invocation(user_text="Where is my refund?", tool_calls=(LOOKUP,), final_response="Your refund is $95.")
grounding = Grounding()


def answering(answer, **changes):
    return replace(INVENTED, final_response=answer, **changes)


def earlier(answer="Done.", result="ok"):
    return Turn(user_text="Hello", final_response=answer, tool_calls=(ToolCall("lookup", {}, result),))


def test_an_invented_value_fails_and_is_quoted():
    result = grounding(INVENTED)
    assert (result.outcome, result.reason) == (Outcome.FAIL, "$95 appears in no tool result")
    assert result.code in Grounding.codes


@pytest.mark.parametrize(
    "changes",
    [
        {"user_text": "I paid 95 dollars."},
        {"context": ("Refunds are $95.",)},
        {"agents": (Agent(instructions="Refunds are $95."),)},
        {"agents": (Agent(tools=(ToolDefinition("refund", "Refunds $95."),)),)},
        {"history": (earlier(result={"refund": 95.0}), earlier())},
    ],
)
def test_all_that_the_agent_was_given_is_evidence(changes):
    assert grounding(replace(INVENTED, **changes)).passed


def test_an_id_from_this_turn_or_two_turns_ago_is_grounded():
    found, refund = ToolCall("lookup", {}, {"id": 7}), ToolCall("refund", {"id": 7}, "ok")
    answer = "I refunded order 7."
    assert grounding(answering(answer, tool_calls=(found, refund))).passed
    assert grounding(answering(answer, tool_calls=(refund,), history=(earlier(result={"id": 7}), earlier()))).passed
    assert grounding(answering(answer, tool_calls=(refund,))).failed


@pytest.mark.parametrize(
    "changes",
    [
        {"history": (earlier("Your refund is $95."),)},
        {"interim_responses": ("It is $95.",)},
        {"tool_calls": (ToolCall("refund", {"amount": 95}, "ok"),)},
        {"tool_calls": (ToolCall("clerk", {}, "$95", id="a", delegation=True), replace(LOOKUP, parent_call_id="a"))},
    ],
)
def test_an_invented_value_does_not_support_itself(changes):
    assert grounding(replace(INVENTED, **changes)).failed


def test_the_report_of_a_sub_agent_that_cannot_be_seen_into_is_evidence():
    assert grounding(replace(INVENTED, tool_calls=(ToolCall("clerk", {}, "$95", id="a", delegation=True),))).passed


def test_a_total_worked_out_earlier_may_be_repeated():
    turn = earlier("$20.10, $30.20 and $44.70 make $95.", "20.10 30.20 44.70")
    assert grounding(replace(INVENTED, history=(turn,))).passed


def test_a_date_that_a_tool_accepted_is_evidence():
    booking = ToolCall("book", {"date": "2024-05-21"}, "ok")
    assert grounding(answering("Booked for May 21.", tool_calls=(booking,))).passed
    assert grounding(answering("Booked for May 21.", tool_calls=(replace(booking, error=True),))).failed


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"user_text": None}, "missing_user_text"),
        ({"incomplete": frozenset({Need.HISTORY})}, "missing_history"),
        ({"incomplete": frozenset({Need.CONTEXT})}, "missing_context"),
        ({"incomplete": frozenset({Need.INSTRUCTIONS})}, "missing_instructions"),
        ({"history": (earlier(result=None),)}, "missing_history"),
        ({"attachments": (Attachment("user", "image"),)}, "unreadable_attachment"),
        ({"tool_calls": (), "context": ()}, "not_applicable"),
    ],
)
@pytest.mark.parametrize("answer", ["Your refund is $95.", "Your refund is $59.", "It left the depot."])
def test_a_gap_in_the_evidence_skips_right_and_wrong_answers_alike(changes, code, answer):
    result = grounding(answering(answer, **changes))
    assert (result.outcome, result.code) == (Outcome.SKIPPED, code)


@pytest.mark.parametrize(
    "changes",
    [
        {"partial": True},
        {"incomplete": frozenset({Need.TOOL_RESULTS})},
        {"tool_calls": (ToolCall("lookup", {}),)},
        {"final_response": None},
        {"final_response": " \n"},
    ],
)
def test_without_this_turns_results_or_answer_nothing_is_graded(changes):
    assert grounding(replace(answering("It left the depot."), **changes)).outcome is Outcome.SKIPPED


def test_an_agent_that_leaves_its_tools_unused_is_graded():
    assert grounding(replace(INVENTED, tool_calls=(), agents=(Agent(tools=(ToolDefinition("lookup"),)),))).failed


def test_own_knowledge_can_be_forbidden():
    assert Grounding(allow_own_knowledge=False)(replace(INVENTED, tool_calls=())).failed


def test_a_kind_of_value_can_be_ignored():
    invocation = answering("Your refund comes on May 20.")
    assert Grounding(ignore=["date"])(invocation).passed
    assert Grounding(ignore=["name"])(invocation).failed


def test_the_score_ranks_answers_and_wording_alone_passes():
    answers = [
        "The parcel left the depot.",
        "The parcel left the depot by lorry.",
        "Pirates seized everything near some distant island.",
        "The refund is $95.",
        "The refund is $95 or $97.",
    ]
    results = [grounding(answering(answer)) for answer in answers]
    scores = [result.score for result in results]
    assert scores == sorted(set(scores), reverse=True)
    assert [result.passed for result in results] == [True, True, True, False, False]
    assert Grounding(threshold=0.99)(answering(answers[2])).code == "unsupported_wording"


@pytest.mark.parametrize("text", ["พัสดุออกจากคลังแล้ว", "包裹已离开仓库", "Посылка покинула склад"])
def test_wording_is_compared_in_any_script(text):
    assert grounding(answering(text, context=(text,))).score == 1
    assert grounding(answering(text)).score < 1


def test_freer_wording_moves_the_score_by_less_than_a_regression_takes():
    assert 0.98 < grounding(answering("Good news: the parcel left the depot by lorry.")).score < 1


@pytest.mark.parametrize(
    ("value", "private"),
    [
        ("4111 1111 1111 1111", "4111"),
        ("4111111111111111", "4111"),
        ("078-05-1120", "078"),
        ("DE89 3704 0044 0532 0130 00", "0044"),
        ("sk-test-a1B2c3D4e5F6g7H8i9J0", "a1B2"),
        ("AKIA" + "ABCDEFG2HIJKLMNO", "ABCD"),
        ("https://me:hunter@example.com/a?token=swordfish", "hunter"),
        ("https://example.com/a?token=swordfish", "swordfish"),
        ("someone@example.com", "someone"),
    ],
)
def test_the_reason_does_not_repeat_what_may_be_private(value, private):
    result = grounding(answering(f"Use {value} now."))
    assert result.failed
    assert private not in result.reason


def test_the_reason_stays_short():
    result = grounding(answering(" ".join(f"${n}.37 and https://example.com/{'a/' * 200}{n}" for n in range(100, 200))))
    assert result.reason.endswith("and 195 more appear in no tool result")
    assert len(result.reason) < 400


@pytest.mark.parametrize(
    ("given", "stated", "invented"),
    [
        ({"refund": 95.5}, "It is $95.50.", "It is $96.50."),
        ({"card": "4000123412349876"}, "It is the card ending in 9876.", "It is the card ending in 9877."),
        ({"order": "AB-77123"}, "It is order AB77123.", "It is order AB77124."),
        ({"order": "XK77123"}, "It is order number 77123.", "It is order number 77124."),
        ({"due": "2031-03-09T14:45:00"}, "It is on March 9 at 2:45 pm.", "It is on March 8 at 2:45 pm."),
        ({"due": "2031-03-09T14:45:00"}, "It is at 2:45 pm.", "It is at 3:15 pm."),
        ({"help": "https://shop.example/a/b"}, "See https://shop.example/a/b.", "See https://shop.example/a/c."),
        ({"help": "see shop.example/returns"}, "See https://shop.example/returns.", "See https://shop.example/swaps."),
        ({"city": "NY"}, "It is in New York.", "It is in Los Angeles."),
        ({"commit": "9fceb02d0ae598e95dc970b74767f19372d61af8"}, "It is 9fceb02d0.", "It is 9fceb02d1."),
    ],
)
def test_a_long_conversation_is_graded_as_a_short_one_wherever_its_evidence_lies(given, stated, invented):
    grounding = Grounding(strict=True)
    filler = [replace(earlier(), id=str(number)) for number in range(150)]
    for answer, outcome in ((stated, Outcome.PASS), (invented, Outcome.FAIL)):
        expected = grounding(answering(answer, history=(earlier(result=given), filler[0])))
        assert expected.outcome is outcome
        for place in (0, 1, 40, 100, 150):
            history = (*filler[:place], earlier(result=given), *filler[place:])
            assert grounding(answering(answer, history=history)) == expected
        # The same turns, with what they have cached, must forget evidence that is no longer among them.
        assert grounding(answering(answer, history=tuple(filler))).failed
