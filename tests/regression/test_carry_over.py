"""Baselines and regressions across changes to the config, with stored traffic graded again."""

import random

import pytest

from tests.regression.test_reader import Watched
from tests.support.simulated_agent import SimulatedAgent
from tests.support.turns import turn
from tracegrade.config import Config
from tracegrade.grading.configured import ConfiguredEvaluators
from tracegrade.grading.grader import Grader
from tracegrade.regression import rescoring
from tracegrade.regression.detector.conversion import Pair, Rescored
from tracegrade.store import score_queue
from tracegrade.store.regression_records import Ending, Measure
from tracegrade.store.score_queue import Scored


class Reloading(Watched):
    """An agent whose turns each call one tool, graded by a policy that forbids some."""

    def __init__(self, database, **rule):
        super().__init__(database)
        self.reload(**rule)

    def reload(self, **rule):
        evaluators = {"rule": {"type": "tool_policy", **rule}} if rule else {}
        self.config = Config.model_validate({"default_evaluators": False, "evaluators": evaluators})
        self.processor = self.new_processor()
        self.now += 60
        self.reader = self.new_reader(evaluators=ConfiguredEvaluators(self.database, Grader(self.config)))
        self.reader.step()

    def calls(self, tools, times):
        for part in range(0, times, 5):
            names = enumerate(tools * min(5, times - part))
            self.grade([span for n, tool in names for span in turn(f"{self.now} {n}", "Hi", [(tool, {}, "ok")])])
            self.reader.step()

    def asked(self, orders, invoices, invoice_tool="b"):
        for _ in range(4):
            turns = [("What did my order cost?", "a")] * orders + [
                ("Explain the tax on this invoice.", invoice_tool)
            ] * invoices
            names = enumerate(random.Random(self.now).sample(turns, len(turns)))
            self.grade(
                [
                    s
                    for n, (text, tool) in names
                    for s in turn(f"{self.now} {n}", f"{text} {n}{self.now:.0f}", [(tool, {}, "ok")])
                ]
            )
            self.reader.step()

    def found(self):
        return [each for each in self.regression_store.regressions() if each.evaluator == "rule"]

    def baseline(self):
        [status] = self.regression_store.statuses()
        return next(watch for watch in status.watches if watch.name == "rule").baselines[Measure.PASS_RATE]


@pytest.fixture
def agent(database):
    agent = Reloading(database, forbidden=["x", "y"])
    agent.calls("aaab", 30)
    return agent


@pytest.mark.parametrize(("forbidden", "before"), [("xyz", 1), ("xyb", 0.75)])
def test_a_regression_outlasts_a_change_and_ends_when_the_agent_recovers(agent, forbidden, before):
    agent.calls("xxab", 10)
    [was] = agent.found()
    agent.reload(forbidden=list(forbidden))
    agent.calls("xxab", 5)
    [now] = agent.found()
    assert (now.id, now.active, now.drop.before.value) == (was.id, True, pytest.approx(before, abs=0.02))
    agent.calls("aaaaaaab", 15)
    assert [each.ending for each in agent.found()] == [Ending.RECOVERED]


def test_a_stricter_evaluator_raises_nothing_and_needs_no_warm_up(agent):
    agent.reload(forbidden=["x", "b"])
    agent.calls("aaab", 10)
    assert (agent.baseline(), agent.found()) == (pytest.approx(0.75), [])
    agent.calls("xxxx", 10)
    assert [each.active for each in agent.found()] == [True]


@pytest.mark.parametrize(
    ("change", "active"),
    [
        ({"forbidden": ["y"]}, False),
        ({"max_calls": {"a": 1}}, False),
        ({}, False),
        ({"forbidden": ["x", "y"], "enabled": False}, False),
        ({"forbidden": ["x", "y"], "sample_rate": 0}, False),
        ({"forbidden": ["x", "y"], "where": {"service": "another"}}, False),
        ({"forbidden": ["x", "y"], "where": {"attributes": {"tier": "gold"}}}, False),
        ({"forbidden": ["x", "y"], "where": {"environment": ["unknown", "prod", "production"]}}, True),
    ],
)
@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_a_regression_ends_with_a_false_alarm_or_when_its_evaluator_is_switched_off(database, change, active):
    agent = Reloading(database, forbidden=["x", "y"])
    agent.calls("aa", 15)
    agent.calls("xx", 10)
    agent.reload(**change)
    assert [each.active for each in agent.found()] == [active]


def test_an_accepted_level_is_carried_over_and_what_does_not_fit_in_a_step_waits(agent, monkeypatch):
    agent.calls("xxab", 15)
    with agent.database.writing() as connection:
        score_queue.post(connection, score_queue.Accept(agent.found()[0].id))
    agent.calls("xxab", 10)
    with monkeypatch.context() as patch:
        patch.setattr(rescoring, "_SECONDS_PER_STEP", -1)
        agent.reload(forbidden=["x", "b"])
        agent.calls("xxab", 2)
        assert agent.baseline() == pytest.approx(0.5, abs=0.03)
    agent.calls("xxab", 20)
    assert agent.baseline() == pytest.approx(0.25, abs=0.03)
    assert [each.ending for each in agent.found()] == [Ending.ACCEPTED]


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_a_change_that_is_stricter_on_one_kind_of_request_raises_nothing_when_that_kind_grows(database):
    agent = Reloading(database, forbidden=["x"])
    agent.asked(40, 10)
    agent.reload(forbidden=["x", "b"])
    agent.asked(0, 30)
    assert agent.found() == []


def scored(value):
    return None if value is None else Scored("check", "", value, value >= 0.5)


@pytest.mark.parametrize(
    ("news", "levels"),
    [
        ([None] * 8 + [1, 0], {Measure.PASS_RATE: 0.5}),
        ([0.5] * 4 + [1] * 5 + [0], {Measure.PASS_RATE: 0.9, Measure.MEAN_SCORE: 0.7}),
    ],
)
def test_a_version_that_skips_or_doubts_what_passed_gets_its_own_levels(news, levels):
    agent = SimulatedAgent()
    agent.send([agent.turn(agent.verdict(index % 10 > 0)) for index in range(1000)])
    pairs = [Pair("v1", scored(old), scored(new)) for old, new in zip([1] * 9 + [0], news, strict=True)]
    # A drop had just begun, so the sample holds twice the baseline's share of failures.
    agent.monitor.watch_monitors["check"].change_version("2", Rescored([*pairs, pairs[-1]] * 30), 0.02)
    assert agent.watch().baselines == pytest.approx(levels)


def test_without_rescoring_the_old_level_stands_until_the_new_one_is_known():
    agent = SimulatedAgent(batch=10)
    agent.run(500, 0.95)
    agent.run(10, 0.7, version="2")
    assert agent.watch().baselines[Measure.PASS_RATE] == pytest.approx(0.95, abs=0.03)
    assert agent.run(20, 0.7, version="2") is None
    assert agent.run(200, 0.1, version="2")


@pytest.mark.parametrize(("rate", "ending"), [(0.3, None), (0.95, Ending.RECOVERED)])
def test_without_rescoring_a_regression_goes_on_until_the_old_level_is_reached(rate, ending):
    agent = SimulatedAgent(batch=10)
    agent.run(500, 0.95)
    agent.run(100, 0.3)
    for _ in range(20):  # Two versions interleave during a restart.
        agent.run(20, rate, version="2")
        agent.run(5, 0.3, version="1")
    assert (agent.watch().version, agent.watch().ending, len(agent.drops)) == ("2", ending, 1)
