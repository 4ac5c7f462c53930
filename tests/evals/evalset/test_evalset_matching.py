import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals import Case, Invocation, Need, Reference, ToolCall, Turn
from tracegrade_evals.evalset.cases import Criterion
from tracegrade_evals.evalset.matching import EVAL_ID, CaseIndex

GAPS = frozenset({Need.HISTORY})


def case(name, *prompts, **more):
    return Case(name, [Reference(user_text=prompt) for prompt in prompts], set_id="s", **more)


def said(*texts, named=None, **more):
    history = tuple(Turn(user_text=text) for text in texts[:-1])
    return Invocation(user_text=texts[-1], history=history, attributes={EVAL_ID: named} if named else {}, **more)


INDEX = CaseIndex(
    [
        case("refund", "Refund order 7", "yes", "Which card?", "yes"),
        case("card", "Which card?"),
        case("ack", "Yes, please"),
        case("sum", "What's 52 plus -5?"),
        case("café", "Café près d'ici"),
        case("plan", "Plan a trip", scenario="Go to Oslo."),
    ]
)


@pytest.mark.parametrize(
    ("invocation", "expected"),
    [
        (said("  REFUND\norder ７!! "), ("refund", 0)),
        (said("cafe\u0301 PRÈS d’ici ?"), ("café", 0)),
        (said("Refund order 7", "Yes."), ("refund", 1)),
        (said("Refund order 7", incomplete=GAPS), ("refund", 0)),
        (said("Which card?"), ("card", 0)),
        (said("Which card?", incomplete=GAPS), None),
        (said("yes"), None),
        (said("yes, please"), None),
        (said("Which card?", "yes"), None),
        (said("hello", "Refund order 7"), None),
        (said("What's 52 plus 5?"), None),
        (said("What's 5² plus -5?"), None),
        (said("Refund order 7", incomplete=frozenset({Need.USER_TEXT})), None),
        (said(None), None),
        (said("other words", named="s:card"), ("card", 0)),
        (said("Which card?", named="refund"), ("refund", 2)),
        (said("a", "b", "c", "yes", named="refund"), ("refund", 3)),
        (said("yes", named="refund"), None),
        (said(None, None, named="refund", incomplete=GAPS), ("refund", 1)),
        (said(None, named="refund", incomplete=GAPS, session_id="1"), ("refund", 0)),
        (said(None, named="refund", incomplete=GAPS), None),
        (said(None, named="card", incomplete=GAPS), ("card", 0)),
        (said("Which card?", "and then?", named="card"), None),
        (said("Which card?", named="unknown"), ("card", 0)),
        (said("Plan a trip", "Oslo", named="plan"), ("plan", 1)),
    ],
)
def test_an_invocation_finds_its_turn_or_none(invocation, expected):
    match = INDEX.match(invocation)
    assert (match and (match.case.id, match.turn_index)) == expected


@pytest.mark.parametrize("prompt", ["No. Thanks!", "OK - go ahead", "是的。谢谢", "?"])
def test_an_acknowledgement_matches_nothing_however_it_is_punctuated(prompt):
    assert CaseIndex([case("c", prompt)]).match(said(prompt)) is None


def test_a_scenario_has_no_reference_to_fail_against():
    assert INDEX.match(said("Plan a trip")).reference is None


def test_cases_that_share_a_turn_are_reduced_to_what_they_agree_on():
    common, own = Criterion("grounding", "grounding"), Criterion("regex", "regex", {"pattern": "Hi"})
    first = Case("a", [Reference(user_text="hello", final_response="Hi.")], checks=[common, own])
    second = Case("b", [Reference(user_text="hello", final_response="Welcome.")], checks=[common])
    index = CaseIndex([first, second])
    match = index.match(said("hello"))
    assert (match.case.id, match.reference.final_response, match.case.checks_for(0)) == ("a", None, (common,))
    assert [each.reference.final_response for each in index.match_all(said("hello"))] == ["Hi.", "Welcome."]


def test_cases_that_expect_different_calls_match_by_id_alone():
    index = CaseIndex([case("a", "list"), Case("b", [Reference(user_text="list", tool_calls=(ToolCall("ls"),))])])
    assert index.match(said("list")) is None
    assert [each.case.id for each in index.match_all(said("list"))] == ["a", "b"]
    assert index.match(said("list", named="b")).reference.tool_calls == (ToolCall("ls"),)


@given(st.lists(st.lists(st.text().map("find {}".format), min_size=1, max_size=3), min_size=1, max_size=4))
def test_every_turn_of_every_case_is_credited_when_played(scripts):
    index = CaseIndex(case(str(number), *script) for number, script in enumerate(scripts))
    for number, script in enumerate(scripts):
        for turn in range(len(script)):
            found = index.match_all(said(*script[: turn + 1]))
            assert (str(number), turn) in [(each.case.id, each.turn_index) for each in found]
