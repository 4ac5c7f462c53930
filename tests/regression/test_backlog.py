"""Turns that wait to be tested are neither lost nor stored with their ids."""

import msgspec
import pytest

from tests.support.simulated_agent import SimulatedAgent
from tracegrade.config.model import Regressions
from tracegrade.regression.agent_monitor import AgentMonitor, _State


def test_waiting_scores_survive_a_restart_and_count_once():
    agent = SimulatedAgent()
    agent.send([agent.turn(agent.verdict(index % 10 > 0)) for index in range(1000)])
    state = agent.monitor.state()
    stored = msgspec.msgpack.decode(state, type=_State)
    assert stored.monitors["check"].series[0].seen.count < 1000
    assert {(each.session, each.user, each.request) for (each, _, _), _ in stored.backlog.turns} == {(None,) * 3}
    seen = AgentMonitor(Regressions(), state).watch_monitors["check"].series[0].seen
    assert (seen.count, seen.mean) == (1000, pytest.approx(0.9))
