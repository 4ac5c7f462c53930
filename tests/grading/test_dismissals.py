"""Marks on verdicts: what a wrong failure leaves, and what becomes of its mark."""

import pytest

from tests.regression.test_carry_over import Reloading
from tests.support.otlp import in_trace
from tests.support.pipeline import IDLE, Pipeline
from tests.support.spans import agent, chat, says, user
from tracegrade.config import Config
from tracegrade.durations import DAY
from tracegrade.regression.report import regression_reports
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.reviews import Review, Reviews
from tracegrade.store.rollups import Rollups
from tracegrade.store.verdicts import on_reviewed
from tracegrade.workflows.export.conversations import conversations
from tracegrade.workflows.export.expectations import went_wrong
from tracegrade.workflows.rescore.restoring import restore
from tracegrade.workflows.rescore.run import rescore
from tracegrade.workflows.reviews.precision import precisions
from tracegrade.workflows.reviews.saving import marks_on, save_review


def mark(database, record, how, evaluator="rule"):
    save_review(database, record.invocation.id, how and Review(), marks_on(record, {evaluator: how} if how else {}))


def failures(agent):
    """Count them in the overview's sums, and in the list."""
    agent.reader.step()
    rollups = Rollups(agent.database).read(DAY, 0, {"name": "rule"})
    return sum(each.count - each.passed for each in rollups), len(agent.records(outcome="fail", evaluator="rule"))


def test_a_wrong_failure_leaves_the_counts_the_examples_and_the_doubts_until_its_mark_is_removed(database):
    agent = Reloading(database, forbidden=["x"])
    agent.calls("aa", 15)
    agent.calls("xx", 10)
    example = Invocations(database).get(agent.found()[0].explanation.examples[0])

    def state():
        [report] = regression_reports(database, agent.found())
        [[turn]] = conversations(database, [Invocations(database).get(example.invocation.id)])
        return failures(agent), example.invocation.id in report.example_invocations, went_wrong(turn)

    for how, count in (("wrong", 19), ("wrong", 19), ("right", 20), ("wrong", 19), (None, 20)):
        mark(database, example, how)
        assert state() == ((count, count), count == 20, count == 20)
    assert agent.records(review="any") == []


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_precision_counts_marked_failures_and_a_wrong_pass_is_a_doubt(database):
    agent = Reloading(database, forbidden=["x"])
    agent.calls("xxxxa", 1)
    failed, [passed] = agent.records(outcome="fail"), agent.records(outcome="pass")
    # A record of an earlier release does not say which failures were counted.
    failed[0].counted_failures = None
    with database.writing() as connection:
        Invocations(database).save(connection, [row_of(failed[0])])
    for record, how in zip([*failed, passed], ("wrong", "right", "right", "right", "wrong"), strict=True):
        save_review(database, record.invocation.id, Review(), marks_on(record, {"rule": how}))
    found = precisions(on_reviewed(database))["rule"]
    assert (found.value, found.count, found.wrong, found.missed, failures(agent)) == (0.75, 4, 1, 1, (3, 3))
    assert (found.low, found.high) == pytest.approx((0.28, 0.97), abs=0.04)
    assert [len(agent.records(marked="wrong", evaluator=name)) for name in ("rule", "other")] == [2, 0]
    assert went_wrong(conversations(database, agent.records(trace_id=passed.invocation.trace_id))[0][0])


@pytest.mark.parametrize(("rule", "stands"), [({"forbidden": ["x", "y"]}, True), ({"max_calls": {"x": 0}}, False)])
@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_a_mark_holds_while_the_evaluator_says_the_same(database, rule, stands):
    agent = Reloading(database, forbidden=["x"])
    agent.calls("x", 1)
    mark(database, agent.records()[0], "wrong")
    config = Config.model_validate(
        {"default_evaluators": False, "evaluators": {"rule": {"type": "tool_policy", **rule}}}
    )
    assert rescore(database, config, agent.records(), save=True, seed=False).saved == 1
    assert (failures(agent), bool(precisions(on_reviewed(database)))) == ((not stands, not stands), stands)
    restore(database, agent.records())
    assert (failures(agent), agent.records()[0].standing_marks) == ((0, 0), {"rule": "wrong"})


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_a_wrong_failure_stays_out_of_the_counts_when_its_evaluator_is_fixed(database):
    agent = Reloading(database, forbidden=["x"])
    agent.calls("x", 1)
    mark(database, agent.records()[0], "wrong")
    agent.reload(forbidden=["y"])
    assert rescore(database, agent.config, agent.records(), save=True, seed=False).saved == 1
    assert failures(agent) == (0, 0)


def test_a_mark_made_while_late_data_is_graded_follows_the_invocation(database):
    pipeline = Pipeline(database)
    answer = chat(3, 2, [user("Hi")], [says("I'm sorry, but I can't help with that.")])
    root, *rest = in_trace("a", [agent(1), agent(2, 1, "inner"), answer])
    pipeline.send(rest)
    [early] = pipeline.wait(IDLE)
    name = next(each.evaluator for each in early.results if each.score is not None)
    pipeline.send([root])
    pipeline.now += IDLE
    claim = pipeline.processor.claim()
    batch = pipeline.processor.prepare(claim)
    mark(database, early, "wrong", name)
    pipeline.processor.commit(claim, batch)
    [whole] = pipeline.wait()
    assert (whole.former_ids, whole.standing_marks) == ((early.invocation.id,), {name: "wrong"})
    assert Reviews(database).of([whole.invocation.id])
