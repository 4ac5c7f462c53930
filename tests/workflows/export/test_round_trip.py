"""Exports load in ADK's own model, and pass the gate against the traces that they came from."""

import os
import random

import pytest
from click.testing import CliRunner

from tests.support.shared import SHARED, needs_shared
from tests.support.turns import quote, turn
from tracegrade.cli import main
from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.store.reviews import Review
from tracegrade.workflows.reviews.saving import marks_on, save_review

RECORDINGS = sorted((SHARED / "recordings").glob("*/*/"))
if not os.environ.get("TRACEGRADE_TEST_ALL_RECORDINGS"):
    # All of them take minutes, so the default is a seeded one from each source.
    shuffled = random.Random(0).sample(RECORDINGS, len(RECORDINGS))
    RECORDINGS = sorted({folder.parent: folder for folder in shuffled}.values())


def personal(name, email="maria@mail.test"):
    call = ("send", {"name": "Maria Kowalska", "to": email}, ["sent", email])
    return turn(name, f"I am Maria Kowalska, mail {email}", [call], f"Sent to {email}, Maria.", later=9)


def load_in_adk(folder):
    model = pytest.importorskip("google.adk.evaluation.eval_set").EvalSet
    return [
        case
        for path in folder.glob("*.evalset.json")
        for case in model.model_validate_json(path.read_bytes()).eval_cases
    ]


def gate(desk):
    result = CliRunner().invoke(main, ["gate", str(desk.out), "--store", desk.url], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("flag", ["--mask", "--no-mask"])
def test_hand_built_traces(desk, flag):
    desk.send(quote("a", session="c"), turn("b", session="c", later=5), personal("p"))
    desk.send(turn("bad", "Cost?", [("fee", {}, 80)], "It is $95."))
    said = desk.export(flag)
    assert len(load_in_adk(desk.out)) == 3
    assert ("maria" in desk.everything().lower()) == (flag == "--no-mask")
    assert ("Masked arguments: send.name, send.to" in said) == (flag == "--mask")
    gate(desk)


def test_free_text_cookies_and_encoded_addresses_are_replaced_and_summed_up(desk):
    args = {
        "url": "https://shop.test/pay?to=n.adeyemi%40mail.test&street=27+Alder+Road",
        "headers": {"Cookie": "sessionid=a81c47e09b3d52f6a81c47e0"},
        "card": "4242424242424242",
        "password": "Corr3ct-Staple",
        "note": "for Adeyemi",
    }
    said = "Nora Adeyemi here, 27 Alder Road, n.adeyemi@mail.test. Use 4242424242424242, password: Corr3ct-Staple"
    desk.send(turn("p", said, [("pay", args, "Paid by Nora Adeyemi")], "Paid with the card ending 4242, Ms Adeyemi."))
    summary = desk.export()
    for original in ("nora", "adeyemi", "alder", "a81c47", "42424242", "corr3ct", "[card", "[secret"):
        assert original not in (desk.everything() + summary).lower()
    assert "  name: in 1 prompt, 1 argument, 1 result, 1 answer\n" in summary
    assert "  street address: in 1 prompt, 1 argument\n" in summary
    assert "  e-mail address: in 1 prompt, 1 argument\n" in summary
    assert len(load_in_adk(desk.out)) == 1
    gate(desk)
    # A replay has the pseudonyms, of which the store masks the card and the secrets again.
    (exported,) = desk.cases()[0]["conversation"]
    prompt, answer = (exported[key]["parts"][0]["text"] for key in ("user_content", "final_response"))
    call = ("pay", exported["intermediate_data"]["tool_uses"][0]["args"], "Paid")
    desk.send(turn("replay", prompt, [call], answer, later=9))
    grader = Grader(Config.model_validate({"evalsets": [str(desk.out)]}))
    failed = {result.evaluator: result.failed for result in grader.grade(desk.record("replay").invocation).results}
    assert failed["tool_trajectory_avg_score"] is False


def test_live_traffic_is_not_failed_against_stand_ins(desk):
    desk.send(quote("a"), personal("p"))
    desk.export()
    grader = Grader(Config.model_validate({"evalsets": [str(desk.out)]}))
    plain, masked = ({r.evaluator: r.failed for r in grader.grade(desk.record(n).invocation).results} for n in "ap")
    assert plain["tool_trajectory_avg_score"] is False
    assert "tool_trajectory_avg_score" not in masked


@needs_shared
@pytest.mark.parametrize("folder", RECORDINGS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_recordings(desk, folder):
    for path in sorted(folder.glob("[0-9]*.pb")):
        desk.pipeline._add(path.read_bytes(), Signal(path.name.split(".")[1]))
    records = [record for record in desk.pipeline.wait(600) if record.invocation.user_text]
    if not records:
        assert "0 cases added" in desk.export() or not desk.pipeline.records()
        return
    for record in records:
        marks = marks_on(record, {result.evaluator: "wrong" for result in record.results if result.failed})
        save_review(desk.database, record.invocation.id, Review(label="good"), marks)
    for flag in ("--mask", "--no-mask"):
        desk.out = desk.out.with_name(flag[2:])
        said = desk.export(flag)
        assert "draft" not in said
        turns = [turn.invocation_id for case in load_in_adk(desk.out) for turn in case.conversation]
        assert sorted(turns) == sorted(record.invocation.id for record in records), said
        gate(desk)
