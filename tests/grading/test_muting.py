"""Mutes: what they match, what they do to stored and new results, and to baselines and regressions."""

import time

import pytest
from pydantic import ValidationError

from tests.grading.test_dismissals import failures, mark
from tests.regression.test_carry_over import Reloading
from tests.support.pipeline import result_of
from tracegrade.config import Config
from tracegrade.config.mutes import Mute
from tracegrade.errors import InputError
from tracegrade.grading.configured import ConfiguredEvaluators
from tracegrade.grading.muting import MuteBackfill, Mutes
from tracegrade.grading.plan import Plan
from tracegrade.store.mute_set import MuteSet
from tracegrade.store.mutes import MuteStore
from tracegrade.workflows.mutes import add_mute, lift_mute, mute_reports, preview
from tracegrade.workflows.rescore.run import rescore
from tracegrade_evals import Aggregate, Evidence, Invocation, Outcome, Result, ToolCall

X = Mute(evaluator="rule", tool="x")
on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


class Muting(Reloading):
    def __init__(self, database):
        super().__init__(database, forbidden=["x", "y"])

    def mute(self):
        add_mute(self.database, self.config, X)
        self.apply()

    def lift(self):
        assert lift_mute(self.database, X.id)
        self.apply()

    def apply(self):
        backfill = MuteBackfill(self.database, Mutes(self.database, {}))
        while backfill.step(time.time() + 2):
            self.reader.step()

    def active(self):
        return [each.id for each in self.found() if each.active]


def failure(name="rule", calls=(0,), score=0.0):
    evidence = tuple(Evidence("tool_call", index=index) for index in calls)
    return Result(name, Outcome.FAIL, score, "order 12 is unknown", "bad", evidence=evidence)


@pytest.mark.parametrize(
    ("keys", "calls", "matches"),
    [
        ({"code": "bad"}, (), True),
        ({"code": "bad", "pattern": "invoice"}, (), False),
        ({"pattern": r"order \d+", "service": "shop", "agent": "unknown"}, (), True),
        ({"code": "bad", "service": "bank"}, (), False),
        ({"tool": "x"}, (0,), True),
        ({"tool": "x"}, (0, 1), False),
        ({"tool": "x"}, (), False),
    ],
)
def test_every_key_must_match_and_a_tool_must_be_the_only_one_at_fault(keys, calls, matches):
    invocation = Invocation(service="shop", tool_calls=(ToolCall("x"), ToolCall("y")))
    assert Mute(evaluator="rule", **keys).matches(invocation, failure(calls=calls)) is matches


@pytest.mark.parametrize(("other", "muted"), [(1.0, {"rule", "all"}), (0.0, {"rule"})])
def test_an_aggregate_is_muted_if_only_muted_parts_fail_it(other, muted):
    mutes = MuteSet([Mute(evaluator="rule", code="bad")], {"all": Aggregate(weights={"rule": 1, "other": 1})})
    results = [failure(), failure("other", score=other), failure("all", score=other / 2)]
    assert mutes.muted(Invocation(), results).keys() == muted


@pytest.mark.parametrize(
    ("mute", "cause"),
    [
        ({"evaluator": "grounding"}, "needs a code, a tool or a pattern"),
        ({"evaluator": "grounding", "pattern": "(?=a)"}, "not a valid regular expression"),
        ({"evaluator": "groundng", "code": "a"}, "mutes.0: groundng is neither"),
        ({"evaluator": "usual_tools", "code": "a"}, "regressions.ignore"),
    ],
)
def test_a_bad_mute_is_refused_with_its_cause(mute, cause):
    with pytest.raises((ValidationError, InputError), match=cause):
        Plan(Config.model_validate({"mutes": [mute]}))


def test_stored_and_new_failures_are_muted_and_come_back_when_it_is_lifted(database):
    agent = Muting(database)
    agent.calls("axy", 3)
    wrong, right, _ = agent.records(tool="x")
    mark(database, right, "right")
    mark(database, wrong, "wrong")
    found = preview(database, agent.config, X)
    assert (found.matches, found.failures, found.marked_right) == (3, 6, 1)
    agent.mute()
    agent.calls("x", 2)
    assert failures(agent) == (3, 3)
    assert [(each.muted, each.applied) for each in mute_reports(database)] == [(5, True)]
    assert {result_of(each, "rule").dismissed.mute for each in agent.records(muted="any")} == {X.id}
    agent.lift()
    assert (failures(agent), agent.records(muted="any"), mute_reports(database)) == ((7, 7), [], [])


def test_the_configs_mutes_are_previewed_by_rescore_and_lifted_only_there(database):
    agent, store = Muting(database), MuteStore(database)
    agent.calls("axy", 1)
    config = agent.config.model_copy(update={"mutes": (X,)})
    [found] = rescore(database, config, agent.records(), save=False, seed=False).mutes
    assert (found.matches, found.failures, store.in_force()) == (1, 2, ())
    store.configure(config.mutes, 1)
    with pytest.raises(InputError, match="in the config"):
        lift_mute(database, X.id)
    assert store.in_force() == (X,)
    store.configure((), 2)
    assert store.in_force() == ()


@on_sqlite
def test_neither_a_mute_nor_lifting_it_raises_or_hides_a_regression(database):
    agent = Muting(database)
    agent.reload(forbidden=["y"])
    agent.calls("aaax", 25)
    agent.reload(forbidden=["x", "y"])
    agent.mute()
    agent.calls("aaax", 5)
    assert (agent.baseline(), agent.found()) == (pytest.approx(1, abs=0.01), [])
    agent.lift()
    agent.calls("aaax", 15)
    assert (agent.baseline(), agent.found()) == (pytest.approx(0.75, abs=0.02), [])
    agent.mute()
    agent.calls("aayx", 15)  # The old baseline would take this for no change.
    [regression] = agent.active()
    agent.lift()
    agent.calls("aayx", 5)
    assert agent.active() == [regression]


@on_sqlite
@pytest.mark.parametrize("cheap", [True, False])
def test_a_regression_of_muted_failures_ends_and_is_raised_again_when_the_mute_is_lifted(database, monkeypatch, cheap):
    monkeypatch.setattr(ConfiguredEvaluators, "can_rescore", lambda *_: cheap)  # A judge is not.
    agent = Muting(database)
    agent.calls("aaaa", 15)
    agent.calls("xxxa", 10)
    assert agent.active()
    agent.mute()
    agent.calls("xxxa", 10)
    assert agent.active() == []
    agent.lift()
    agent.calls("xxxa", 10)
    assert [each.explanation.examples != () for each in agent.found() if each.active] == [True]
