"""`tracegrade rescore` compares by default, and writes only what it is told to."""

import json
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from tests.support.pipeline import IDLE, Pipeline, result_of
from tests.support.turns import quote, turn
from tracegrade.cli import main
from tracegrade.config import Config
from tracegrade.store import score_queue
from tracegrade.store.invocations import Invocations
from tracegrade.store.schema import metadata
from tracegrade.workflows.invocation_json import record_json
from tracegrade.workflows.rescore import run, seeds

POLICY = {"evaluators": {"verify_first": {"type": "tool_policy", "before": {"refund": ["verify"]}}}}
VERIFY, REFUND = [("verify", {"id": 7}, {"verified": True})], [("refund", {"id": 7}, {"done": True})]


@pytest.fixture
def pipeline(database):
    """Of two refunds, one follows a verification that only the store knows of."""
    filled = Pipeline(database)
    for number, (calls, session) in enumerate([(VERIFY, "a"), (REFUND, "a"), (REFUND, "b")]):
        filled.send(turn(f"t{number}", calls=calls, session=session, content=False, later=100 * number))
        filled.wait()
    filled.send(quote("wrong", "$95", later=400, service_name="billing"))
    filled.wait()
    return filled


@pytest.fixture
def rescore(store_url, tmp_path):
    def command(*args, config=POLICY, code=0):
        path = tmp_path / "new.yaml"
        path.write_text(json.dumps(config))
        done = CliRunner().invoke(main, ["rescore", "--store", store_url, "--config", str(path), *args])
        assert done.exit_code == code, done.output
        return json.loads(done.stdout) if "--json" in args else done

    return command


def dump(database, *but):
    with database.reading() as connection:
        return {name: set(connection.execute(sa.select(t))) for name, t in metadata.tables.items() if name not in but}


def entry(report, name):
    return next(each for each in report["evaluators"] if each["evaluator"] == name)


def seeded(database):
    return [
        message.observations
        for message in score_queue.unread(database).values()
        if isinstance(message, score_queue.Seed)
    ]


def test_it_shows_what_would_change_with_earlier_turns_and_writes_nothing(pipeline, rescore):
    before, unverified = dump(pipeline.database), pipeline.records()[2].invocation
    report = rescore("--json")
    policy = entry(report, "verify_first")
    assert (policy["before"]["pass_rate"], policy["after"]["failed"]) == (None, 1)
    (failures,) = [change for change in policy["changes"] if change["after"] == "fail"]
    assert [example["id"] for example in failures["examples"]] == [unverified.id]
    assert entry(report, "grounding")["changes"] == []
    shown = rescore()
    assert f"verify_first: not run -> fail\n  {unverified.trace_id}" in shown.stdout
    assert shown.stderr == "Read 4 invocations.\n"
    assert dump(pipeline.database) == before


def test_the_same_config_changes_no_verdict_and_saves_nothing(pipeline, rescore):
    report = rescore("--json", "--save", config={})
    assert (report["invocations"], report["changed"], report["saved"]) == (4, 0, 0)


def test_filters_choose_the_traffic(pipeline, rescore):
    record = pipeline.records()[2]
    third = record.invocation
    for args, count in [
        (["--service", "billing"], 1),
        (["--service", third.service, "--session-id", "a"], 2),
        (["--trace-id", third.trace_id], 1),
        (["--evaluator", "grounding", "--outcome", "fail"], 1),
        (["--since", datetime.fromtimestamp(record.filed_at, UTC).isoformat()], 2),
        (["--since", "5000w"], 4),
        (["--agent", "nobody"], 0),
    ]:
        assert rescore("--json", *args)["invocations"] == count, args
    assert entry(rescore("--json", "--limit", "1"), "grounding")["after"]["failed"] == 1


def test_saved_results_are_backfill_and_reach_no_rate_or_detector(pipeline, rescore):
    rest, old = dump(pipeline.database, "invocations"), pipeline.records()
    assert rescore("--json", "--save")["saved"] == 4
    for before, after in zip(old, pipeline.wait(0), strict=True):
        assert after.results == (*before.results, result_of(after, "verify_first"))
        assert result_of(after, "verify_first").trigger == "backfill"
        assert after.counted == before.counted
    assert len(pipeline.records(evaluator="verify_first", outcome="fail")) == 1
    assert dump(pipeline.database, "invocations") == rest
    assert rescore("--json", "--save")["saved"] == 0


def test_it_counts_the_turns_that_a_rule_applies_to_and_warns_of_a_name_that_it_never_saw(pipeline, rescore):
    report = rescore("--json")
    assert (entry(report, "verify_first")["applied"], report["unseen_tools"]) == (2, [])
    misspelt = {"evaluators": {"verify_first": {"type": "tool_policy", "before": {"refnud": ["ver*"]}}}}
    report = rescore("--json", config=misspelt)
    assert entry(report, "verify_first")["applied"] == 0
    assert report["unseen_tools"] == [{"evaluator": "verify_first", "name": "refnud", "nearest": "refund"}]
    shown = " ".join(rescore(config=misspelt).stdout.split())
    assert "0 of 4" in shown
    assert "names refnud, which no invocation called or declared. Did you mean refund?" in shown


def test_a_changed_evaluator_replaces_its_result_and_a_removed_one_keeps_it(pipeline, rescore):
    rescore("--save")
    lenient = {"verify_first": {"type": "tool_policy", "before": {"delete": ["verify"]}}}
    report = rescore("--json", "--save", config={"default_evaluators": False, "evaluators": lenient})
    assert any(change["before"] == "fail" for change in entry(report, "verify_first")["changes"])
    assert not pipeline.records(evaluator="verify_first", outcome="fail")
    assert len(pipeline.records(evaluator="grounding", outcome="fail")) == 1


def test_saving_keeps_what_it_replaces_and_restore_puts_that_back(pipeline, rescore):
    before = pipeline.records()
    for threshold in (0.0, 0.01):
        rescore("--save", config={"evaluators": {**POLICY["evaluators"], "grounding": {"threshold": threshold}}})
    shown = record_json(pipeline.records(service="billing")[0])["replaced_results"]
    assert [each["outcome"] for each in shown if each["evaluator"] == "grounding"][:2] == ["fail", "pass"]
    assert rescore("--restore", "--json") == {"restored": 4, "not_restored": 0}
    assert [(each.results, each.unscored) for each in pipeline.records()] == [(e.results, e.unscored) for e in before]
    assert len(pipeline.records(evaluator="grounding", outcome="fail")) == 1
    assert "verify_first" in {each.evaluator for each in pipeline.records()[0].replaced}
    assert rescore("--restore", "--json")["restored"] == 0
    rescore("--restore", "--save", code=2)


def test_a_score_outlives_the_earlier_turn_that_it_rested_on(pipeline, rescore):
    rescore("--save")
    with pipeline.database.writing() as connection:
        Invocations(pipeline.database).delete(connection, [pipeline.records()[0].invocation.id])
    changes = entry(rescore("--json", "--save"), "verify_first")["changes"]
    assert [(change["before"], change["after"]) for change in changes] == [("pass", "skipped")]
    assert result_of(pipeline.records()[0], "verify_first").passed


def test_a_late_rebuild_during_a_save_is_kept_and_graded(database):
    pipeline = Pipeline(database)
    spans = turn("late", calls=VERIFY + REFUND)
    pipeline.send(spans[:1] + spans[2:])
    stale = pipeline.wait()
    assert not stale[0].invocation.partial
    pipeline.send(spans[1:2])
    (rebuilt,) = pipeline.wait()
    assert rebuilt.invocation != stale[0].invocation
    report = run.rescore(database, Config.model_validate(POLICY), stale, save=True, seed=False)
    (saved,) = pipeline.records()
    assert (report.saved, saved.invocation) == (1, rebuilt.invocation)
    assert result_of(saved, "verify_first").passed


def test_an_invocation_removed_during_a_save_stays_removed(pipeline):
    database, stale = pipeline.database, pipeline.records(service="billing")
    with database.writing() as connection:
        Invocations(database).delete(connection, [stale[0].invocation.id])
    report = run.rescore(database, Config.model_validate(POLICY), stale, save=True, seed=False)
    assert (report.saved, report.not_saved, pipeline.records(service="billing")) == (0, 1, [])


def test_seeds_are_one_message_an_agent_of_its_latest_whole_invocations_oldest_first(pipeline, rescore, monkeypatch):
    monkeypatch.setattr(seeds, "_MAX_PER_AGENT", 2)
    whole = pipeline.records()
    pipeline.send(quote("rootless", later=500)[:-1])
    pipeline.wait(IDLE)
    stored = pipeline.records()
    report = rescore("--json", "--seed-baselines")
    assert (report["partial"], report["seeded_agents"], report["seeded_invocations"]) == (1, 2, 3)
    billing, support = seeded(pipeline.database)
    assert [each.at for each in (*support, *billing)] == [record.received_at for record in whole[1:]]
    assert [s.passed for each in support for s in each.scores if s.evaluator == "verify_first"] == [True, False]
    assert pipeline.records() == stored


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--since", "yesterday"], "24h"),
        (["--since", "99999999999d"], "24h"),
        (["--trace-id", "7"], "32 hex digits"),
        (["--seed-baselines", "--outcome", "pass"], "fair sample"),
        ([], "there is no store"),
    ],
)
def test_bad_input_is_named(args, cause, tmp_path):
    done = CliRunner().invoke(main, ["rescore", "--store", f"sqlite:///{tmp_path}/none.db", *args])
    assert done.exit_code == 2
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())
