import msgspec
import pytest

from tests.support.spans import says, user
from tests.support.turns import quote, turn
from tracegrade.workflows.export.build import build_export
from tracegrade_evals import Evidence, Outcome, Result, load_cases

RIGHT, WRONG = "The fee is $80.", "The fee is $95."
SAME_CALLS, OTHER_CALLS = [("get_fee", {})], [("get_fee", {"plan": "basic"})]


def follow_up(session="c", said=WRONG):
    history = [user("What is the fee?"), says(said)]
    return turn("next", "Can I pay later?", answer="Yes, you can.", session=session, history=history, later=60)


def built(desk, name, **changes):
    return build_export(desk.database, [msgspec.structs.replace(desk.record(name), **changes)], "s")


def test_a_passing_turn_becomes_a_case_that_names_its_trace(desk):
    desk.send(quote("a"))
    said = desk.export()
    (case,) = load_cases(desk.out)
    assert (case.turns[0].final_response, case.turns[0].tool_calls[0].result) == (RIGHT, {"fee": 80})
    assert case.trace_ids == (case.id[:32],) == (desk.record("a").invocation.trace_id,)
    assert {criterion.name for criterion in case.criteria} == {"tool_trajectory_avg_score", "response_match_score"}
    assert "Nobody reviewed 1 case" in said
    assert "really runs the tools" in said


def test_a_failed_turn_is_a_draft_with_its_input_and_a_rubric(desk):
    desk.send(quote("a", "$95"))
    desk.export()
    assert not desk.ready.exists()
    (draft,) = load_cases(desk.drafts)
    assert draft.turns[0].user_text == "What is the fee?"
    assert "supported by the tool results" in draft.turns[0].rubrics[0].text
    assert "$95" not in desk.everything()
    assert "get_fee" not in desk.everything()


@pytest.mark.parametrize(
    ("said", "review", "ready", "drafts"),
    [
        ("$95", {"label": "good"}, [[WRONG]], []),
        ("$95", {"answer": RIGHT}, [[RIGHT]], []),
        ("$95", {"label": "bad", "answer": RIGHT, "calls": OTHER_CALLS}, [[RIGHT]], []),
        ("$95", {"calls": OTHER_CALLS}, [], [[None]]),
        ("$95", {"answer": WRONG, "calls": SAME_CALLS}, [], [[None]]),
        ("$95", {"answer": WRONG, "calls": OTHER_CALLS}, [], [[None]]),
        ("$95", {"answer": " ", "note": "Too high"}, [], [[None]]),
        ("$95", {"answer": f"  {WRONG}"}, [], [[None]]),
        ("$95", {"label": "bad", "note": "wrong tool", "answer": RIGHT}, [], [[RIGHT]]),
        ("$95", {"label": "bad", "note": "Too high", "answer": RIGHT, "calls": SAME_CALLS}, [[RIGHT]], []),
        ("$80", {"answer": f"  {RIGHT}"}, [[f"  {RIGHT}"]], []),
        ("$80", {"note": "That is last year's fee"}, [], [[None]]),
        ("$80", {"note": "Nice", "label": "good"}, [[RIGHT]], []),
        ("$80", {"note": "Nice", "answer": RIGHT, "calls": SAME_CALLS}, [[RIGHT]], []),
        ("$80", {"answer": RIGHT, "calls": OTHER_CALLS}, [[RIGHT]], []),
        ("$80", {"label": "bad"}, [], [[None]]),
        ("$80", {"calls": OTHER_CALLS}, [], [[None]]),
        ("$80", {"label": "bad", "answer": RIGHT, "calls": OTHER_CALLS}, [[RIGHT]], []),
    ],
)
def test_what_a_review_makes_of_a_turn(desk, said, review, ready, drafts):
    desk.send(quote("a", said))
    desk.review("a", **review)
    desk.export()
    assert (desk.answers(), desk.answers(desk.drafts)) == (ready, drafts)


@pytest.mark.parametrize("evidence", [(), (Evidence("tool_args", index=0),)])
def test_a_corrected_answer_does_not_vouch_for_calls_that_may_have_failed(desk, evidence):
    desk.send(quote("a"))
    desk.review("a", answer="It is free.")
    files = built(desk, "a", results=(Result("mine", Outcome.FAIL, 0.0, evidence=evidence),)).files
    assert "s.evalset.json" not in files
    assert b"It is free." in files["s_drafts.evalset.json"]
    assert b"get_fee" not in files["s_drafts.evalset.json"]


def test_a_turn_waits_for_its_judge_unless_it_is_marked_good(desk):
    desk.send(quote("a"))
    export = built(desk, "a", pending=("helpful",))
    assert not export.files
    assert "still pending" in export.summary[-1]
    desk.review("a", "good")
    assert "s.evalset.json" in built(desk, "a", pending=("helpful",)).files


def test_a_failed_answer_does_not_get_in_through_a_twin_that_was_not_checked(desk):
    desk.send(quote("a", "$95"), quote("b", "$95", later=5))
    records = [desk.record("a"), msgspec.structs.replace(desk.record("b"), results=())]
    assert "s.evalset.json" not in build_export(desk.database, records, "s").files


@pytest.mark.parametrize("session", ["c", None])
def test_a_conversation_is_one_case(desk, session):
    desk.send(quote("a", session=session), follow_up(session, RIGHT))
    desk.export()
    assert desk.answers() == [[RIGHT, "Yes, you can."]]


@pytest.mark.parametrize("session", ["c", None])
def test_a_failed_earlier_turn_is_withheld_though_it_was_not_chosen(desk, session):
    desk.send(quote("a", "$95", session=session), follow_up(session))
    desk.review("next", "good")
    desk.export("--review", "good")
    assert (desk.answers(), desk.answers(desk.drafts)) == ([], [[None, "Yes, you can."]])
    desk.review("a", answer=RIGHT)
    desk.export("--review", "good")
    assert desk.answers() == [[RIGHT, "Yes, you can."]]
    assert not desk.drafts.exists()


def test_a_turn_that_builds_on_a_corrected_one_needs_its_own_review(desk):
    desk.send(quote("a", "$95", session="c"), follow_up())
    desk.review("a", answer=RIGHT)
    for _ in range(2):
        desk.export()
        assert (desk.answers(), desk.answers(desk.drafts)) == ([[RIGHT]], [[RIGHT, None]])


def test_an_earlier_turn_that_was_never_graded_is_not_trusted(desk):
    desk.send(follow_up())
    assert "not stored" in desk.export()
    assert WRONG not in desk.everything()


def test_a_turn_with_no_user_message_is_left_out_with_a_reason(desk):
    desk.send(quote("a"), quote("b", content=False))
    assert "1 invocation left out: no user message was recorded" in desk.export()
    assert len(load_cases(desk.out)) == 1
