import shutil

import pytest

from tests.support.turns import quote, turn
from tracegrade.store.regression_records import AgentKey, Drop, KindDrop, Level, Measure, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.topics import save_topics


def lookup(name, question, tool="find", **moved):
    return turn(name, question, [(tool, {}, "ok")], "Done.", **moved)


def test_near_duplicates_are_dropped_and_the_reviewed_one_stays(desk):
    questions = ["Cancel order 7", "Hi, please cancel the order 7!", "cancel order 7.", "Cancel order 8"]
    desk.send(*(lookup(str(at), question, later=at) for at, question in enumerate(questions)))
    desk.review("1", "good")
    assert "2 invocations left out: near-duplicate" in desk.export()
    assert [case["conversation"][0]["user_content"]["parts"][0]["text"] for case in desk.cases()] == questions[1::2]


def test_reviewed_only_leaves_out_the_rest(desk):
    desk.send(quote("a"), turn("b"))
    desk.review("b", "good")
    assert "Nobody reviewed" not in desk.export("--reviewed-only")
    assert desk.answers() == [["In Oslo."]]


def test_a_sample_reaches_the_rare_trajectory_and_follows_its_seed(desk):
    desk.send(*(lookup(str(n), f"Find order {n}") for n in range(10)), lookup("rare", "Refund me", "refund"))
    drawn = []
    for seed in "0012":
        desk.export("--sample", "3", "--seed", seed)
        assert "refund" in desk.ready.read_text()
        drawn.append(frozenset(case["eval_id"] for case in desk.cases()))
        shutil.rmtree(desk.out)
    assert {len(each) for each in drawn} == {3}
    assert drawn[0] == drawn[1]
    assert len(set(drawn)) > 1


def test_a_regression_selects_the_failures_since_it_began(desk):
    desk.send(*(turn(n, f"Fee {n}?", [("fee", {}, 80)], "It is $95.", later=int(n)) for n in ("0", "100")))
    desk.send(quote("fine", later=200))
    record, level = desk.record("100"), Level(0.9, 0.8, 1, 50)
    invocation, began = record.invocation, record.filed_at
    regression = Regression(
        id="r1",
        agent_key=AgentKey(invocation.service, invocation.environment, invocation.agent),
        evaluator=next(result.evaluator for result in record.results if result.failed),
        drop=Drop(measure=Measure.PASS_RATE, began_at=began, detected_at=began, before=level, after=level),
    )
    with desk.database.writing() as connection:
        RegressionStore(desk.database).save_regressions(connection, [regression])
    assert "No stored invocation matches" in desk.export("--regression", "r1", "--tool", "other")
    desk.export("--regression", "r1", "--tool", "fee")
    assert [case["conversation"][0]["invocation_id"] for case in desk.cases(desk.drafts)] == [invocation.id]
    assert not desk.cases()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--eval-set-id", "a/b"], "an eval set id is"),
        (["--eval-set-id", "a_drafts"], "cannot end in _drafts"),
        (["--regression", "gone"], "no regression 'gone'"),
    ],
)
def test_bad_flags_are_named(desk, flags, message):
    assert message in desk.export(*flags, exit_code=2)
    assert not desk.out.exists()


def test_a_regression_in_one_kind_of_request_selects_that_kind(desk):
    desk.send(*(turn(name, f"{name}?", [(name, {}, 80)], "It is $95.") for name in ("fee", "price")))
    fee, price, level = desk.record("fee"), desk.record("price"), Level(0.9, 0.8, 1, 50)
    own, began = fee.invocation, min(fee.filed_at, price.filed_at)
    drop = Drop(
        measure=Measure.PASS_RATE,
        began_at=began,
        detected_at=began,
        before=level,
        after=level,
        kinds=(KindDrop(7, "fee", level, level),),
    )
    key = AgentKey(own.service, own.environment, own.agent)
    with desk.database.writing() as connection:
        save_topics(connection, {own.id: 7, price.invocation.id: 8})
        regression = Regression(id="r1", agent_key=key, evaluator="grounding", drop=drop)
        RegressionStore(desk.database).save_regressions(connection, [regression])
    agent = ["--service", own.service, "--environment", own.environment or "unknown", "--agent", own.agent]
    for args, wanted in ((["--regression", "r1"], fee), (["--kind", "8", *agent], price)):
        desk.export(*args)
        assert [case["conversation"][0]["invocation_id"] for case in desk.cases(desk.drafts)] == [wanted.invocation.id]
        shutil.rmtree(desk.out)
