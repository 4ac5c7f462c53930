"""What a reviewer saved reaches the export unchanged, or the export says what became of it."""

import json

import pytest

from tests.support.spans import says, user
from tests.support.turns import quote, turn
from tracegrade.assembly import turn_links
from tracegrade.gate import gate
from tracegrade.store import invocations
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.workflows.export.build import build_export
from tracegrade.workflows.export.plan import outlook
from tracegrade_evals import Outcome, Result


def id_of(desk, name):
    return desk.record(name).invocation.id


def test_an_argument_corrected_from_1_to_true_is_true(desk):
    desk.send(turn("a", calls=[("find", {"all": 1}, "Oslo")]))
    desk.review("a", answer="In Oslo.", calls=[("find", {"all": True})])
    desk.export()
    assert desk.cases()[0]["conversation"][0]["intermediate_data"]["tool_uses"][0]["args"]["all"] is True


def test_a_note_keeps_a_corrected_answer_from_vouching_for_the_calls(desk):
    desk.send(quote("a"))
    desk.review("a", "bad", "It is free.", note="wrong tool")
    desk.export()
    assert "get_fee" not in desk.everything()


@pytest.mark.parametrize(
    ("marks", "ready"),
    [
        ({}, False),
        ({"tone": "wrong"}, False),
        ({"tone": "wrong", "policy": "right"}, False),
        ({"tone": "wrong", "policy": "wrong"}, True),
    ],
)
def test_good_does_not_make_every_failure_an_expectation(desk, marks, ready):
    desk.send(quote("a"))
    record = desk.record("a")
    record.results = Result("tone", Outcome.FAIL, 0.0), Result("policy", Outcome.FAIL, 0.0)
    with desk.database.writing() as connection:
        Invocations(desk.database).save(connection, [row_of(record)])
    desk.review("a", "good")
    desk.mark("a", **marks)
    said = desk.export()
    assert (desk.ready.exists(), "get_fee" in desk.everything(), "still fails" not in said) == (ready,) * 3


def test_two_corrections_of_one_prompt_are_a_conflict_until_they_agree(desk):
    desk.send(quote("a", "$95"), quote("b", "$96", later=5))
    desk.review("a", answer="It is $80.")
    desk.export()
    desk.review("b", answer="It is free.")
    assert f"Conflict: {id_of(desk, 'a')} and {id_of(desk, 'b')}" in desk.export()
    assert (desk.answers(), sorted(desk.answers(desk.drafts))) == ([], [["It is $80."], ["It is free."]])
    desk.review("b", answer="It is $80.")
    said = desk.export()
    assert (desk.answers(), desk.answers(desk.drafts)) == ([["It is $80."]], [])
    assert f"  {id_of(desk, 'a')} (see {id_of(desk, 'b')})" in said


def test_a_ticked_or_reviewed_duplicate_is_named(desk):
    desk.send(quote("a"), quote("b", later=5))
    records, named = [desk.record("a"), desk.record("b")], f"  {id_of(desk, 'a')} (see {id_of(desk, 'b')})"
    assert named in build_export(desk.database, records, "s", ticked=True).summary
    assert named not in desk.export()
    desk.review("a", answer="It is free.")
    said = desk.export("--review", "any")
    assert f"the file has another case with the same prompts.\n  {id_of(desk, 'a')}" in said


def test_different_notes_on_one_prompt_are_both_kept(desk):
    desk.send(quote("a"), quote("b", later=5))
    desk.review("a", "bad", note="Too curt")
    desk.review("b", "bad", note="Wrong currency")
    desk.export()
    assert len(desk.cases(desk.drafts)) == 2


def test_conversations_that_branch_keep_the_turn_that_they_share(desk):
    history = [user("What is the fee?"), says("The fee is $80.")]
    desk.send(quote("a"), *(turn(n, f"And {n}?", history=history, later=9) for n in "bc"))
    desk.review("b", "bad")
    desk.review("c", "bad")
    desk.export()
    assert (desk.answers(), len(desk.cases(desk.drafts))) == ([["The fee is $80."]], 2)


def test_reviewed_only_takes_every_kind_of_review(desk):
    desk.send(quote("marked", "$95"), turn("noted"), turn("first", "Hours?", session="c"))
    desk.send(turn("second", "Sundays?", session="c", later=9))
    desk.mark("marked", **{each.evaluator: "wrong" for each in desk.record("marked").results if each.failed})
    desk.review("noted", note="Hm")
    desk.review("second", "good")
    said = desk.export("--reviewed-only")
    assert (desk.answers(), len(desk.cases(desk.drafts))) == ([["The fee is $95."]], 2)
    assert "an earlier turn was not reviewed" in said


@pytest.mark.parametrize("keep", ["help@acme.com", "*@ACME.com", None])
def test_the_team_keeps_its_own_address_and_is_told_when_it_is_masked(desk, tmp_path, keep):
    desk.send(turn("a", "I am kim@mailbox.org, who can help?", answer="Nobody."))
    desk.review("a", answer="Write to Help@acme.com from kim@mailbox.org.", calls=[])
    (tmp_path / "c.yaml").write_text(json.dumps({"export": {"keep": keep}}))
    assert "changed what a reviewer typed" in desk.export("--config", str(tmp_path / "c.yaml"))
    assert ("Help@acme.com" in desk.everything(), "kim@" in desk.everything()) == (bool(keep), False)
    typed = {each.original for each in outlook(desk.database, desk.record("a"), [keep] if keep else []).typed}
    assert typed == {"kim@mailbox.org", *([] if keep else ["Help@acme.com"])}


def test_a_kept_value_still_passes_against_its_own_trace(desk):
    desk.send(turn("a", "I am kim@mailbox.org, is help@acme.com right?", answer="Yes, help@acme.com."))
    desk.export("--keep", "help@acme.com")
    assert desk.answers() == [["Yes, help@acme.com."]]
    gate(desk.out, store=desk.url).assert_passed()


@pytest.mark.parametrize(("opening", "most"), [([says("Welcome!")], 0), ([user("Hi"), says("Welcome!")], 8)])
def test_a_scripted_opening_is_not_searched_for_all_day(desk, monkeypatch, opening, most):
    desk.send([span for n in range(30) for span in turn(str(n), f"Order {n}?", history=opening, later=n)])
    record, read, decode = desk.record("29"), [], invocations.decode_words
    monkeypatch.setattr(turn_links, "_ROWS_AT_ONCE", 4)
    monkeypatch.setattr(turn_links, "_SCRIPTED_AFTER", 8)
    monkeypatch.setattr(invocations, "decode_words", lambda data: read.append(data) or decode(data))
    [case] = build_export(desk.database, [record], "s").added
    assert (len(read), bool(case.doubt)) == (most, bool(most))


def test_a_case_without_its_greeting_passes_against_its_own_trace(desk):
    desk.send(turn("a", history=[says("Welcome!")]))
    desk.export()
    gate(desk.out, store=desk.url).assert_passed()


def test_the_search_for_an_earlier_turn_is_bounded_but_finds_a_selected_one(desk, monkeypatch):
    desk.send([span for n in range(1, 9) for span in turn(str(n), f"Order {n}?", later=n)])
    desk.send(quote("a"), turn("b", history=[user("What is the fee?"), says("The fee is $80.")], later=20))
    monkeypatch.setattr(turn_links, "_ROWS_AT_ONCE", 2)
    assert outlook(desk.database, desk.record("b")).turns[0].known.id == id_of(desk, "a")
    monkeypatch.setattr(turn_links, "_MAX_ROWS", 4)
    assert "not stored" in outlook(desk.database, desk.record("b")).turns[0].doubt
    [case] = build_export(desk.database, [desk.record("a"), desk.record("b")], "s").added
    assert (len(case.turns), case.doubt) == (2, None)
