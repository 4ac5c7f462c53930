"""Repeats by one client count about once, unless repeats are what the agent has always had."""

import itertools

import pytest
from msgspec.structs import replace

from tests.support.simulated_agent import SimulatedAgent

_new = itertools.count(1000)
# Each gives a turn's user and what was asked.
TRAFFIC = {
    "no users": lambda rng: (None, next(_new)),
    "all new users": lambda rng: (next(_new), next(_new)),
    "fifty users": lambda rng: (rng.randrange(50), next(_new)),
    "twelve users": lambda rng: (rng.randrange(12), next(_new)),
    "three users": lambda rng: (rng.randrange(3), next(_new)),
    "a service account": lambda rng: (1, next(_new)),
    "a scheduled job": lambda rng: (None, 1),
    "a button": lambda rng: (next(_new), 1),
    "twelve buttons": lambda rng: (None, rng.randrange(12)),
}


def turns(agent, count, rate, client):
    made = []
    for turn in agent.turns(count, rate):
        user, asked = client(agent.random)
        made.append(replace(turn, user=user, repeat=hash((user or 0, asked))))
    return made


def warmed_up(traffic, **options):
    agent = SimulatedAgent(**options)
    agent.send(turns(agent, 600, 0.97, TRAFFIC[traffic]))
    agent.restart()
    return agent


@pytest.mark.parametrize("traffic", TRAFFIC)
def test_a_drop_is_found_as_soon_whoever_sends_the_traffic(traffic):
    agent = warmed_up(traffic, batch=5)
    assert agent.send(turns(agent, 60, 0.5, TRAFFIC[traffic])) <= 40


@pytest.mark.parametrize("traffic", [name for name in TRAFFIC if name != "a scheduled job"])
@pytest.mark.parametrize("user", [None, 1])
def test_a_retry_loop_is_no_regression(traffic, user):
    agent = warmed_up(traffic)
    assert agent.send(turns(agent, 1000, 0, lambda _: (user, -5))) is None


@pytest.mark.parametrize("traffic", ["no users", "all new users", "fifty users", "twelve users"])
def test_one_users_burst_of_different_requests_is_no_regression(traffic):
    agent = warmed_up(traffic)
    assert agent.send(turns(agent, 300, 0, lambda _: (1, next(_new)))) is None


def test_a_retry_loop_among_other_traffic_is_no_regression():
    agent = warmed_up("no users")
    for _ in range(100):
        agent.send(turns(agent, 3, 0, lambda _: (None, 1)) + turns(agent, 4, 0.97, TRAFFIC["no users"]))
    assert not agent.drops


def test_one_request_that_fails_for_many_users_is_a_regression():
    agent = warmed_up("all new users")
    assert agent.send(turns(agent, 20, 0, TRAFFIC["a button"]))


def test_a_button_that_has_always_had_a_part_of_the_traffic_is_watched():
    agent = SimulatedAgent()
    for rate, rounds in ((0.97, 200), (0, 60)):
        assert not agent.drops
        for _ in range(rounds):
            agent.send(turns(agent, 1, rate, lambda _: (None, 1)) + turns(agent, 3, 0.97, TRAFFIC["no users"]))
    assert agent.drops


def test_a_job_is_still_watched_when_its_wording_changes():
    agent = warmed_up("a scheduled job")
    assert agent.send(turns(agent, 20, 0, lambda _: (None, 2)))


def test_a_client_that_takes_over_the_traffic_is_watched_after_a_day():
    agent = warmed_up("all new users", gap=600)
    agent.send(turns(agent, 160, 0.97, TRAFFIC["a service account"]))
    assert agent.send(turns(agent, 20, 0, TRAFFIC["a service account"]))


def test_a_healthy_burst_neither_moves_the_baseline_nor_hides_a_drop():
    agent = SimulatedAgent()
    agent.send(turns(agent, 600, 0.8, TRAFFIC["all new users"]))
    before = agent.watch().baselines
    agent.send(turns(agent, 3000, 1, TRAFFIC["a service account"]))
    assert agent.watch().baselines == pytest.approx(before, abs=0.002)
    for _ in range(80):
        agent.send(turns(agent, 10, 1, TRAFFIC["a service account"]) + turns(agent, 1, 0.3, TRAFFIC["all new users"]))
    assert agent.drops


def test_late_scores_are_limited_like_their_turns():
    def judged_later(observations):
        return [each for turn in observations for each in (replace(turn, scores=()), replace(turn, behaviour=None))]

    agent = SimulatedAgent()
    agent.send(judged_later(turns(agent, 600, 0.97, TRAFFIC["fifty users"])))
    assert agent.send(judged_later(turns(agent, 100, 0, lambda _: (1, 1)))) is None
    assert agent.send(judged_later(turns(agent, 30, 0, TRAFFIC["fifty users"])))
