"""Accepting a regression, undoing that, and holding a new policy to its rule."""

import pytest

from tests.support.simulated_agent import DAY, SimulatedAgent
from tracegrade.store.regression_records import STEPS, Ending, Measure
from tracegrade.store.score_queue import Scored

SEEDS = range(10)


def healthy(seed=1, rate=0.95, **options):
    agent = SimulatedAgent(seed, batch=10, **options)
    assert agent.run(300, rate) is None
    return agent


def accept(agent):
    shown = agent.watch().drop
    agent.monitor.accept("check")
    agent.restart()
    return shown


def baseline(agent):
    return agent.watch().baselines[Measure.PASS_RATE]


def accepted_at_once(seed):
    agent = healthy(seed, 0.97)
    while not agent.run(10, 0.5, release="v2"):
        pass
    assert accept(agent).now.value == baseline(agent)
    return agent


@pytest.mark.parametrize(("rate", "least", "most"), [(0.1, 8, 10), (0.5, 0, 0)])
def test_a_level_accepted_at_once_needs_no_warm_up_and_raises_no_false_alarm(rate, least, most):
    found = [bool(accepted_at_once(seed).run(400, rate, release="v3")) for seed in SEEDS]
    assert least <= sum(found) <= most


@pytest.mark.parametrize(("release", "mended"), [("v3", 0.8), ("v2", 0.8), ("v3", 0.35)])
def test_accepting_after_a_partial_fix_takes_the_level_of_the_fix(release, mended):
    agent = healthy()
    agent.run(200, 0.2, release="v2")
    agent.send([agent.turn(agent.verdict(index * 7 % 20 < 20 * mended), release=release) for index in range(100)])
    assert accept(agent).now.value == baseline(agent) == pytest.approx(mended, abs=0.03)
    assert agent.run(300, mended, release=release) is None
    assert agent.run(300, mended - 0.3, release="v4")


def test_accepting_one_measure_leaves_the_other_ready():
    def graded(count, score):
        return agent.send([agent.turn(Scored("check", "1", score, score > 0.3)) for _ in range(count)])

    agent = SimulatedAgent(batch=10)
    assert (graded(300, 0.9), bool(graded(100, 0.5))) == (None, True)
    accept(agent)
    assert agent.watch().baselines == pytest.approx({Measure.PASS_RATE: 1, Measure.MEAN_SCORE: 0.5})


@pytest.fixture(params=[0.1, 0.5])
def canary_accepted(request):
    agent = healthy()
    assert agent.send(agent.canary(1500, 0.95, 0.6, share=request.param))
    shown = accept(agent)
    assert (shown.now_release, shown.now.value) == ("v2", pytest.approx(0.6, abs=0.1))
    assert agent.send(agent.canary(1500, 0.95, 0.6, share=request.param)) is None
    assert baseline(agent) == pytest.approx(0.95, abs=0.03)
    return agent


def test_an_accepted_canary_leaves_the_stable_release_watched(canary_accepted):
    assert canary_accepted.send(canary_accepted.canary(500, 0.7, 0.6))


def test_an_accepted_canary_is_held_to_its_own_level_until_it_is_withdrawn(canary_accepted):
    agent = canary_accepted
    assert agent.send(agent.canary(1000, 0.95, 0.1, share=0.2))
    drop = agent.watch().drop
    assert (drop.release, drop.before.value) == ("v2", pytest.approx(0.6, abs=0.1))
    agent.run(500, 0.95)
    assert agent.watch().ending is Ending.WITHDRAWN


def test_a_promoted_canary_passes_its_baseline_on_and_a_rollback_finds_the_old_one(canary_accepted):
    agent = canary_accepted
    assert (agent.run(200, 0.6, release="v2"), agent.run(500, 0.6, release="v3")) == (None, None)
    assert agent.run(200, 0.6, release="v1")


def test_undoing_restores_the_baseline_and_the_regression():
    agent = healthy()
    agent.run(200, 0.5, release="v2")
    was = accept(agent)
    agent.now += DAY
    assert agent.run(200, 0.1, release="v3")
    agent.monitor.watch_monitors["check"].undo_accept(was.detected_at)
    drop = agent.watch().drop
    assert (drop.detected_at, drop.before, baseline(agent)) == (was.detected_at, was.before, was.before.value)
    assert drop.now.value == pytest.approx(0.1, abs=0.06)
    agent.run(300, 0.95, release="v4")
    assert (agent.watch().ending, agent.watch().undoable) == (Ending.RECOVERED, None)


@pytest.mark.parametrize(
    ("kept", "rate", "count", "found"), [(0, 0, 8, True), (10, 0, 8, True), (10, 0.7, 150, True), (0, 0.97, 900, False)]
)
def test_a_policy_is_expected_to_hold_from_its_first_turn(kept, rate, count, found):
    agent = SimulatedAgent(batch=1)
    agent.monitor.policies = {"check"}
    agent.run(kept, 1)
    assert bool(agent.run(count, rate)) is found
    assert baseline(agent) > 0.94
    agent.run(300, 1)
    assert agent.watch().drop is None


def test_a_rare_rule_late_in_long_conversations_counts_once_for_each_conversation():
    agent = SimulatedAgent(batch=8)
    agent.monitor.policies = {"check"}

    def conversations(sessions, refunds, rate):
        for session in sessions:
            agent.send([agent.turn(session=session) for _ in range(7)] + agent.turns(refunds, rate, session=session))
        return bool(agent.drops)

    assert not conversations(range(100), 0, 1)
    assert not conversations([100], 20, 0)
    assert conversations(range(101, 109), 1, 0)


def test_accepting_more_steps_leaves_a_fall_from_there_watched():
    agent = healthy()
    assert agent.run(100, 0.95, steps=9)
    agent.monitor.accept(STEPS)
    assert agent.run(20, 0.95, steps=9) is None
    agent.run(60, 0.95, steps=2)
    assert agent.watch(STEPS).drop.before.value == pytest.approx(9, abs=0.5)
