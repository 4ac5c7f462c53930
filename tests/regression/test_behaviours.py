"""Time per invocation, steps in both directions, and turns that never finish."""

import pytest
from msgspec.structs import replace

from tests.support.simulated_agent import SimulatedAgent
from tracegrade.config import Config
from tracegrade.regression.detector import scale
from tracegrade.regression.explain.samples import loss_of, value_of
from tracegrade.regression.monitors import Monitors
from tracegrade.regression.wording import headline
from tracegrade.store.behaviours import BEHAVIOURS
from tracegrade.store.regression_records import COST, LATENCY, STEPS, UNFINISHED, AgentKey, Ending, Measure


def changed(turn, **fields):
    return replace(turn, behaviour=replace(turn.behaviour, **fields))


def said(agent, name):
    drop = agent.watch(name).drop
    return headline(name, drop.measure, drop.before, drop.after, drop.now)


def play(agent, count, dying, **details):
    """Send turns in the order that they become known, and return the whole form of the unfinished ones."""
    turns = [(agent.turn(**details), agent.random.random() < dying) for _ in range(count)]
    known = sorted(turns, key=lambda pair: pair[0].at + 300 * pair[1])
    agent.send([replace(turn, behaviour=None, unfinished=()) if dies else turn for turn, dies in known])
    agent.now += 300
    return [changed(turn, was_unfinished=1) for turn, dies in turns if dies]


@pytest.mark.parametrize("measure", BEHAVIOURS)
def test_each_measure_maps_to_both_scales_and_back(measure):
    worse, better = (0.75, 0.25) if BEHAVIOURS[measure].rises else (0.25, 0.75)
    low, high = scale.on_scale(measure, [worse, better])
    assert low < high
    assert loss_of(measure, worse) > loss_of(measure, better)
    assert scale.in_own_units(measure, low) == pytest.approx(worse)
    assert value_of(measure, loss_of(measure, worse)) == pytest.approx(worse)


@pytest.mark.parametrize("usual", [0.2, 3, 200])
def test_only_a_material_rise_in_time_is_a_drop(usual):
    agent = SimulatedAgent()

    def take(count, factor):
        times = (usual * factor * agent.random.lognormvariate(0, 0.7) for _ in range(count))
        return agent.send([changed(agent.turn(), seconds=seconds) for seconds in times])

    assert (take(1000, 1), take(1000, 1.3)) == (None, None)
    assert take(200, 5)
    assert said(agent, LATENCY).startswith("Time per invocation rose from")
    take(600, 1)
    assert agent.watch(LATENCY).ending is Ending.RECOVERED


@pytest.mark.parametrize(("steps", "measure"), [(2, Measure.FEWER_STEPS), (12, Measure.STEPS)])
def test_steps_are_watched_both_ways_and_the_way_back_is_no_change(steps, measure):
    agent = SimulatedAgent()
    agent.run(300, 1, steps=5)
    assert agent.run(2000, 1, steps=steps) <= 100
    assert agent.watch(STEPS).drop.measure is measure
    assert said(agent, STEPS).startswith(f"Steps per invocation {'fell' if steps < 5 else 'rose'} from 5.0 to")
    assert agent.run(1000, 1, steps=5) is None
    assert agent.watch(STEPS).ending is Ending.RECOVERED


@pytest.mark.parametrize(("gap", "batch"), [(0.002, 20), (0.1, 100), (1700, 1)])
def test_a_steady_share_of_unfinished_turns_is_quiet_though_traffic_stops_and_a_rise_is_not(gap, batch):
    agent = SimulatedAgent(gap=gap, batch=batch)
    for _ in range(3):
        play(agent, 2000 if gap < 1 else 200, 0.1)
        agent.restart()
    assert not agent.drops
    play(agent, 300, 0.5, release="v2")
    assert [name for name, _ in agent.drops] == [UNFINISHED]
    drop = agent.watch(UNFINISHED).drop
    assert drop.before.value == pytest.approx(0.1, abs=0.04)
    assert drop.after.value > 0.3


def test_late_roots_end_the_warning_and_hide_no_later_deaths():
    agent = SimulatedAgent()
    play(agent, 500, 0)
    late = play(agent, 200, 0.5)
    assert agent.watch(UNFINISHED).drop
    agent.send(late)
    assert agent.watch(UNFINISHED).ending is Ending.RECOVERED
    assert agent.watch(UNFINISHED).baselines[Measure.UNFINISHED] < 0.02
    play(agent, 100, 0.5)
    assert agent.watch(UNFINISHED).drop


def test_an_agent_whose_roots_often_come_late_has_next_to_no_unfinished_turns():
    agent = SimulatedAgent()
    for _ in range(60):
        agent.send(play(agent, 30, 0.3))
    assert not agent.drops
    assert agent.watch(UNFINISHED).baselines[Measure.UNFINISHED] < 0.03


@pytest.mark.parametrize(
    ("name", "tools", "owner"),
    [(None, ("pay",), "billing"), ("inner", ("find",), "support"), ("new", ("other",), "new")],
)
def test_an_unfinished_turn_counts_for_the_agent_that_calls_its_tools(database, name, tools, owner):
    agent, monitors = SimulatedAgent(), Monitors(database, Config())
    for each, tool, count in (("support", "find", 20), ("billing", "pay", 5)):
        monitors.observe(
            replace(turn, agent_key=AgentKey("shop", None, each)) for turn in agent.turns(count, 1, tools=(tool,))
        )
    monitors.take_changes(agent.now)
    dead = replace(agent.turn(), agent_key=AgentKey("shop", None, name), behaviour=None, unfinished=tools)
    assert [each.agent_key.agent for each in monitors.observe([dead])] == [owner]


@pytest.mark.parametrize("usual", [0.00008, 0.004, 2])
def test_a_rise_in_cost_is_a_drop_but_new_prices_and_a_time_without_any_are_not(usual):
    agent = SimulatedAgent()

    def take(count, factor, prices):
        costs = (factor and usual * factor * agent.random.lognormvariate(0, 0.5) for _ in range(count))
        return agent.send([changed(agent.turn(), cost=cost, prices=prices) for cost in costs])

    assert [take(600, 1, "a"), take(300, None, None), take(300, 1, "a"), take(600, 10, "b")] == [None] * 4
    assert agent.watch(COST).baselines[Measure.COST] == pytest.approx(10 * usual, rel=0.25)
    assert take(200, 30, "b")
    assert said(agent, COST).startswith("Cost per invocation rose from $")
    take(600, 10, "b")
    assert agent.watch(COST).ending is Ending.RECOVERED
