"""`tracegrade calibrate`, from files and from the store."""

import gzip
import json
import threading

import pytest
from click.testing import CliRunner

from tests.support.pipeline import Pipeline
from tests.support.turns import turn
from tracegrade.cli import main
from tracegrade.config import Config
from tracegrade.store.reviews import Review, Reviews
from tracegrade.workflows.calibrate.examples import Example
from tracegrade.workflows.calibrate.labelled_file import read_examples
from tracegrade.workflows.calibrate.running import checks_for, run
from tracegrade.workflows.invocation_json import encode_json, record_json
from tracegrade_evals import Evaluator, Invocation
from tracegrade_evals.catalog import BUILT_IN

POLICY = {"verify_first": {"type": "tool_policy", "before": {"refund": ["verify"]}, "sample_rate": 0}}


def priced(said, label, **more):
    call = {"name": "price", "args": {}, "result": {"price": 59}}
    return {"user_text": "Price?", "final_response": f"It costs ${said}.", "tool_calls": [call], "label": label, **more}


ROWS = [
    *[priced(95, "bad")] * 6,
    *[priced(59, "good")] * 8,
    priced(59, "bad", id="rude", note="[red]curt\x1b[2J"),
    priced(77, "good"),
    priced(78, "good"),
    {"user_text": "Hello", "label": "bad"},
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def calibrate(tmp_path):
    def command(name, content, *args, evaluators=None, code=0):
        (tmp_path / "config.yaml").write_text(json.dumps({"evaluators": evaluators or {}}))
        if content is not None:
            content = lines(content) if isinstance(content, list) else content
            (tmp_path / "labels").write_bytes(content.encode() if isinstance(content, str) else content)
            args = (str(tmp_path / "labels"), *args)
        done = CliRunner().invoke(main, ["calibrate", name, "--config", str(tmp_path / "config.yaml"), *args])
        assert done.exit_code == code, done.output
        return json.loads(done.stdout) if "--json" in args else done

    return command


@pytest.fixture
def judge(monkeypatch):
    def install(score):
        class Scripted(Evaluator):
            slow = True

            def evaluate(self, invocation):
                return score(invocation)

        monkeypatch.setitem(BUILT_IN, "scripted", Scripted)

    return install


def test_it_reports_on_a_file_written_by_hand(calibrate):
    report = calibrate("grounding", ROWS, "--json")
    assert report["figures"]["confusion"] == {"bad_failed": 6, "bad_passed": 1, "good_failed": 2, "good_passed": 8}
    assert (report["invocations"], report["scored"], report["skipped"], report["errors"]) == (18, 17, 1, 0)
    assert [(each["line"], each["id"]) for each in report["disagreements"]] == [(15, "rude"), (16, None), (17, None)]
    assert "77" in report["disagreements"][1]["reason"]
    done = calibrate("grounding", ROWS)
    assert "0.75 (" in done.stdout
    assert "[red]curt\ufffd" in done.stdout
    assert done.stderr == "Graded 18 of 18.\n"


@pytest.mark.parametrize(
    "content",
    [json.dumps(ROWS, indent=2), lines(ROWS).encode("utf-16"), gzip.compress(lines(ROWS).encode("utf-8-sig"))],
    ids=["array", "utf-16", "gzip"],
)
def test_other_forms_of_the_file_read_alike(calibrate, content):
    assert calibrate("grounding", content, "--json")["figures"] == calibrate("grounding", ROWS, "--json")["figures"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines(ROWS[:2]) + "{oops}\n", "line 3: the JSON is not valid"),
        ([ROWS[0], {"user_text": "x"}], 'line 2: it has no "label"'),
        ([{"label": True}], 'line 1: the label must be "good" or "bad"'),
        ([{"label": "bad", "tool_calls": [{}]}], "line 1: Object missing required field `name` - at `$.tool_calls[0]`"),
        ([{"label": "bad", "user_text": "\ud800"}], "line 1: a text holds half"),
        ([priced(1, "bad", id=1)] * 2, "line 2: its id is also that of line 1"),
        ([{"label": "bad", "answer": "x"}], "line 1: ignored the unknown key 'answer'"),
        (ROWS[:6], "0 good and 6 bad"),
        ("", "0 good and 0 bad"),
        ([{"label": "good"}, {"label": "bad"}] * 2, "2 good and 2 bad skipped (missing_"),
    ],
)
def test_unusable_input_is_named_with_its_cause(calibrate, content, cause):
    assert cause in calibrate("grounding", content, code=2).stderr


def test_an_evaluator_that_always_fails_is_reported_with_its_error(calibrate, judge):
    judge(lambda invocation: 1 / 0)
    assert "10 good and 8 bad in error (raised): ZeroDivisionError" in calibrate("scripted", ROWS, code=2).stderr


def test_an_aggregate_gets_its_parts_though_it_is_switched_off(calibrate):
    evaluators = {"overall": {"type": "aggregate", "weights": {"grounding": 1}, "threshold": 0.5, "enabled": False}}
    assert calibrate("overall", ROWS, "--json", evaluators=evaluators)["figures"]["confusion"]["bad_failed"] == 6


def test_a_line_may_bring_its_reference_and_where_is_kept_to(calibrate):
    rows = [{**row, "expected_response": "It costs $59.", "agent": "shop"} for row in ROWS[:14]] + ROWS[14:]
    evaluators = {"response_match_score": {"where": {"agent": "shop"}, "threshold": 0.9, "timeout_seconds": 60}}
    report = calibrate("response_match_score", rows, "--json", evaluators=evaluators)
    assert (report["scored"], report["auroc"]["value"], report["unscored"][0]["code"]) == (14, 1, "outside_where")


def test_it_suggests_a_threshold_and_measures_repeats(calibrate, judge):
    scores = iter([0.2] * 5 + [0.8] * 5 + [0.2] * 5 + [0.8] * 4 + [1.0])
    judge(lambda invocation: next(scores))
    report = calibrate("scripted", ROWS[1:11], "--repeats", "2", "--json")
    assert (report["figures"]["kappa"]["value"], report["suggested"]["threshold"]) == (0, 0.5)
    assert report["suggested"]["held_out"]["kappa"]["value"] == 1
    assert report["self_agreement"]["unanimous"]["value"] == 0.9
    assert report["self_agreement"]["mean_score_range"] == pytest.approx(0.02)


def test_a_limit_draws_from_the_whole_file(calibrate):
    assert calibrate("grounding", [ROWS[0]] * 50 + [ROWS[6]] * 50, "--limit", "20", "--json")["scored"] == 20


def test_slow_evaluators_run_together_and_keep_their_order(judge):
    together = threading.Barrier(3, timeout=20)
    judge(lambda invocation: (together.wait(), float(invocation.user_text))[1])
    examples = [Example(Invocation(user_text=str(number / 10)), False) for number in range(6)]
    results = run(Config(), checks_for(Config(), "scripted"), examples, concurrency=3)
    assert [result.score for result in results] == [number / 10 for number in range(6)]


def test_the_store_and_its_printed_invocations_agree_with_earlier_turns(calibrate, database, store_url, tmp_path):
    pipeline = Pipeline(database)
    steps = [("verify", "a"), ("refund", "a"), ("verify", "b"), ("refund", "b"), ("refund", "c"), ("refund", "d")]
    for number, (tool, session) in enumerate(steps):
        calls = [(tool, {"id": 7}, {"done": True})]
        pipeline.send(turn(f"t{number}", calls=calls, session=session, content=False, later=100 * number))
        pipeline.wait()
    rows = []
    for record, label in zip(pipeline.records(), [None, "good", None, "good", "bad", "bad"], strict=True):
        Reviews(database).save(record.invocation.id, Review(label=label))
        rows.insert(0, {**json.loads(encode_json(record_json(record))), "label": label})
    stored = calibrate("verify_first", None, "--store", store_url, "--json", evaluators=POLICY)
    assert stored["figures"]["confusion"] == {"bad_failed": 2, "bad_passed": 0, "good_failed": 0, "good_passed": 2}
    assert calibrate("verify_first", rows, "--json", evaluators=POLICY) == stored
    assert read_examples(tmp_path / "labels", pytest.fail)[0].invocation == pipeline.records()[-1].invocation
    assert (
        "2 good and 0 bad skipped" in calibrate("verify_first", rows[:3] + rows[4:5], evaluators=POLICY, code=2).stderr
    )
