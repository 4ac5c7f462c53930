import json
import os

import filelock
import pytest

from tests.support.turns import quote, turn
from tracegrade.workflows.export.writing import LOCK_FILE, locked
from tracegrade_evals import load_cases


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def reword(document):
    document["eval_cases"][0]["conversation"][0]["final_response"] = {"parts": [{"text": "By hand."}]}


def test_a_second_export_changes_nothing(desk):
    desk.send(turn("a"), quote("b", "$95"))
    desk.export()
    before = desk.everything()
    assert "2 cases already there" in desk.export()
    assert desk.everything() == before


def test_a_hand_written_file_keeps_its_keys_order_layout_and_mode(desk):
    own = {"owner": "Zoë", "evalId": "mine", "conversation": [{"userContent": {"parts": [{"text": "Hours?"}]}}]}
    desk.out.mkdir()
    written = json.dumps({"zebra": 1, "evalCases": [own], "evalSetId": "other"}, indent=4, ensure_ascii=False)
    desk.ready.write_text(written)
    desk.ready.chmod(0o640)
    (desk.out / "test_config.json").write_text('{"response_match_score": 0.5}')
    desk.send(quote("a"))
    desk.export()
    assert desk.ready.read_text().startswith(written[: written.index("\n    ],")])
    assert list(json.loads(desk.ready.read_text()))[:3] == ["zebra", "evalCases", "evalSetId"]
    assert desk.ready.stat().st_mode & 0o777 == 0o640
    assert [case.criteria[0].options for case in load_cases(desk.out)] == [{"threshold": 0.5}] * 2


def test_a_file_whose_keys_are_capitalised_is_added_to(desk):
    own = {"EvalId": "mine", "Conversation": [{"UserContent": {"Parts": [{"Text": "Hours?"}]}}]}
    desk.out.mkdir()
    desk.ready.write_text(json.dumps({"EvalSetId": "other", "EvalCases": [own]}))
    desk.send(quote("a"))
    desk.export()
    assert [case.id == "mine" for case in load_cases(desk.ready)] == [True, False]


def test_edited_and_deleted_cases_stay_so(desk):
    desk.send(quote("a"), turn("b", later=5))
    desk.export()
    edit(desk.ready, reword)
    edit(desk.ready, lambda document: document["eval_cases"].pop())
    desk.send(turn("c", "Who are you?", answer="A helper.", later=9))
    desk.export()
    assert desk.answers() == [["By hand."], ["A helper."]]


@pytest.mark.parametrize("edited", [False, True])
def test_a_draft_that_was_corrected_becomes_a_case(desk, edited):
    desk.send(quote("a", "$95"))
    desk.export()
    if edited:
        edit(desk.drafts, reword)
    desk.review("a", answer="It is $80.")
    assert ("edited by hand" in desk.export()) == edited
    assert (desk.answers(), desk.answers(desk.drafts)) == ([["It is $80."]], [["By hand."]] * edited)


@pytest.mark.parametrize(("answer", "expected"), [(None, []), ("It is free.", [["It is free."]])])
def test_a_case_does_not_go_on_expecting_what_was_since_marked_bad(desk, answer, expected):
    desk.send(quote("a"))
    desk.export()
    desk.review("a", "bad", answer)
    assert "1 unedited case taken out" in desk.export()
    assert desk.answers() == expected


def test_a_conversation_that_went_on_stays_one_case(desk):
    desk.send(quote("a", session="c"))
    desk.export()
    desk.send(turn("b", session="c", later=60))
    desk.export()
    desk.export("--trace-id", desk.record("a").invocation.trace_id)
    assert desk.answers() == [["The fee is $80.", "In Oslo."]]


@pytest.mark.parametrize("text", ['{"eval_set_id": "s",', "", '[{"query": "q"}]', '{"eval_cases": 3}', '{"a":1,"a":2}'])
def test_a_file_that_cannot_be_read_is_left_alone(desk, text):
    desk.out.mkdir()
    desk.drafts.write_text(text)
    desk.send(quote("a"))
    assert "s_drafts.evalset.json" in desk.export(exit_code=2)
    assert desk.everything() == text


def test_a_full_disk_changes_nothing(desk, monkeypatch):
    desk.send(turn("a"))
    desk.export()
    before = desk.everything()
    desk.send(quote("b"))

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in desk.export(exit_code=2)
    assert desk.everything() == before


def test_the_folder_is_locked_during_an_export_and_no_longer(tmp_path):
    other = filelock.FileLock(tmp_path / LOCK_FILE, blocking=False)
    with locked(tmp_path), pytest.raises(filelock.Timeout):
        other.acquire()
    with other:
        assert other.is_locked
