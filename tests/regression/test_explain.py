"""An explanation names the cause when there is one, and no other."""

import dataclasses
import itertools
import time

import pytest
from msgspec.structs import replace

from tests.support.incidents import CAUSES, incident, verdict
from tracegrade.config.model import Regressions
from tracegrade.regression.explain import loading
from tracegrade.regression.explain.explanation import explain, explain_samples
from tracegrade.store import record_rows
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.record import Record
from tracegrade.store.regression_records import STEPS, TOKENS, TOOL, AgentKey, Drop, Finding, Level, Measure, Regression
from tracegrade_evals import Invocation, Outcome, Result, ToolCall, Trigger, Usage

ONSET = 1000


@pytest.mark.parametrize("kind", CAUSES)
def test_the_cause_is_found_or_none_is_claimed(kind):
    assert [verdict(kind, seed, before=700) for seed in range(5)].count(CAUSES[kind]) >= 3


@pytest.mark.parametrize("measure", [Measure.MEAN_SCORE, Measure.STEPS, Measure.TOKENS, Measure.CALL_RATE])
@pytest.mark.parametrize("kind", ["rollout", "tenant", "mix", "everything"])
def test_so_it_is_for_every_measure(kind, measure):
    assert verdict(kind, 0, measure=measure, after=600) == CAUSES[kind]


def test_a_version_comes_before_the_instructions_that_changed_with_it():
    explanation = explain_samples(*incident("rollout", 0))
    assert [(s.attribute, s.value) for s in explanation.suspects] == [("version", "2"), ("instructions", "new")]


def test_reasons_are_ranked_and_examples_are_varied_failures_of_the_suspect():
    samples, drop = incident("canary", 0)
    explanation = explain_samples(samples, drop)
    assert [reason.code for reason in explanation.reasons] == ["wrong", "empty"]
    assert sum(reason.share for reason in explanation.reasons) == pytest.approx(1)
    examples = [samples[int(each)] for each in explanation.examples]
    assert all(sample.failed and sample.release == "2" for sample in examples)
    assert len({sample.session for sample in examples}) == 5
    assert {sample.code for sample in examples} == {"wrong", "empty"}


def test_one_session_id_on_all_traffic_hides_nothing():
    samples, drop = incident("rollout", 0)
    assert explain_samples([replace(sample, session=7) for sample in samples], drop).suspects[0].value == "2"


def record(number, at, bad, *, result=None, **fields):
    trace_id = f"{number:032x}"
    defaults = {
        "service": "shop",
        "agent": "support",
        "version": "2" if at >= ONSET else "1",
        "tool_calls": () if bad else (ToolCall("verify"),),
        "usage": Usage(9 if bad else 2, 900 if bad else 100, 10),
    }
    invocation = Invocation(id=trace_id + "1" * 16, trace_id=trace_id, span_id="1" * 16, **defaults | fields)
    graded = Result("grounding", Outcome.FAIL if bad else Outcome.PASS, float(not bad), "No source.", "made_up")
    graded = dataclasses.replace(graded, **{"version": "a"} | (result or {}))
    return Record(invocation=invocation, results=(graded,), received_at=at)


def store(database, records):
    with database.writing() as connection:
        Invocations(database).save(connection, [row_of(each) for each in records])


def regression(name="grounding", measure=Measure.PASS_RATE, usual=0.95, agent_key=("shop", None, "support")):
    level = Level(usual, usual, usual, 100)
    drop = Drop(measure=measure, began_at=ONSET, detected_at=ONSET + 50, before=level, after=level)
    return Regression(id="r", agent_key=AgentKey(*agent_key), evaluator=name, evaluator_version="a", drop=drop)


def test_a_stored_rollout_is_named_for_scores_and_for_behaviour(database):
    store(database, [record(n, 900 + n, n >= 100 and n % 2 == 0) for n in range(200)])
    for watched in (
        regression(),
        regression(measure=Measure.MEAN_SCORE),
        regression(TOOL + "verify", Measure.CALL_RATE),
        regression(STEPS, Measure.STEPS, 3),
        regression(TOKENS, Measure.TOKENS, 110),
    ):
        explanation = explain(database, watched, Regressions())
        assert explanation.summary == "The change goes with version 2 (100% of traffic, up from 0%)."
        assert len(explanation.suspects) == 1
        assert [int(each[:32], 16) % 2 for each in explanation.examples] == [0] * 5


def test_a_listed_attribute_is_a_suspect_and_an_unlisted_one_is_not(database):
    store(
        database,
        [record(n, 900 + n, n >= 100 and n % 4 == 3, version="1", attributes={"tenant": n % 4}) for n in range(200)],
    )
    top = explain(database, regression(), Regressions(attributes=["tenant"])).suspects[0]
    assert (top.attribute, top.value, top.level_with.value, top.level_without.value) == ("tenant", "3", 0, 1)
    assert explain(database, regression(), Regressions()).suspects == ()


def test_only_this_agents_sampled_scores_of_this_version_are_read(database):
    others = [
        {"service": "bank"},
        {"agent": "sales"},
        {"environment": "staging"},
        {"partial": True},
        {"result": {"version": "b"}},
        {"result": {"trigger": Trigger.BACKFILL}},
        {"result": {"outcome": Outcome.SKIPPED, "score": None}},
    ]
    store(database, [record(n, ONSET, True, **fields) for n, fields in enumerate([{}, *others])])
    assert [int(sample.id[:32], 16) for sample in loading.load_samples(database, regression(), ())] == [0]


def test_an_agent_without_labels_is_found(database):
    store(database, [record(0, ONSET, True, service=None, agent=None), record(1, 1, True, service="unknown", agent="")])
    assert len(loading.load_samples(database, regression(agent_key=(None, None, None)), ())) == 2


def test_the_sample_is_bounded_and_one_conversation_cannot_fill_it(database, monkeypatch):
    monkeypatch.setattr(loading, "_MAX_SAMPLES_PER_SIDE", 25)
    store(database, [record(n, ONSET + n, True, session_id="long" if n % 10 else None) for n in range(200)])
    samples = loading.load_samples(database, regression(), ())
    assert (len(samples), sum(sample.session is None for sample in samples)) == (25, 20)


def test_the_sample_goes_by_bytes_on_both_sides_alike_and_not_by_the_clock(database, monkeypatch):
    monkeypatch.setattr(record_rows, "_MAX_SAMPLED_BYTES", 1_000_000)
    monkeypatch.setattr(time, "thread_time", itertools.count().__next__)
    store(database, [record(n, 900 + n, n >= 100, final_response="word " * 20_000) for n in range(200)])
    samples = loading.load_samples(database, regression(), ())
    assert (len(samples), sum(sample.at < ONSET for sample in samples)) == (10, 5)


def test_it_says_when_retention_has_taken_the_evidence(database):
    assert "holds none" in explain(database, regression(), Regressions()).summary
    store(database, [record(n, ONSET + n, n % 2 == 0) for n in range(100)])
    explanation = explain(database, regression(), Regressions())
    assert explanation.finding is Finding.NOTHING_STANDS_OUT
    assert "too little from before" in explanation.summary
    assert explanation.reasons[0].example == "No source."


@pytest.mark.parametrize("expired", [100, 200])
def test_a_cause_outlives_the_traces_that_showed_it(database, expired):
    records = [record(n, 900 + n, n >= 100 and n % 2 == 0) for n in range(200)]
    store(database, records)
    found = explain(database, regression(), Regressions())
    with database.writing() as connection:
        Invocations(database).delete(connection, [each.invocation.id for each in records[:expired]])
    later = explain(database, replace(regression(), explanation=found), Regressions())
    assert (later.suspects[0].value, later.summary) == ("2", found.summary)
    assert later.examples


def test_a_cause_is_dropped_when_more_evidence_tells_against_it(database):
    store(database, [record(n, 900 + n, n >= 100 and n % 2 == 0) for n in range(200)])
    found = explain(database, regression(), Regressions())
    store(database, [record(n, 900 + n, n % 2 == 0, version="1") for n in range(200, 400)])
    assert found.suspects
    assert not explain(database, replace(regression(), explanation=found), Regressions()).suspects


@pytest.mark.parametrize(("since_release", "named"), [("..x..x..xxxxx", ["2"]), ("." * 150 + "xxxxx", [])])
def test_a_recent_release_is_named_although_a_run_of_failures_dates_the_onset_late(database, since_release, named):
    verdicts = ("." * 29 + "x") * 5 + since_release
    start = ONSET + 5 - len(verdicts)
    store(database, [record(n, start + n, v == "x", version="12"[n >= 150]) for n, v in enumerate(verdicts)])
    assert [each.value for each in explain(database, regression(), Regressions()).suspects] == named
