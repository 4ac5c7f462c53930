"""A regression's timeline blames every release that made it worse, and no other."""

import pytest

from tests.support.simulated_agent import SimulatedAgent
from tracegrade.regression.explain.releases import blamed
from tracegrade.regression.wording import headline
from tracegrade.store.compression import pack

HEALTHY = (400, {"1.0": (1, 0.95)})


def only(release, count, rate):
    return count, {release: (1, rate)}


# Each story is its stages, and the releases to blame. A stage is a count, and each release's share and pass rate.
STORIES = {
    "one bad release": ([only("1.1", 150, 0.7)], ["1.1"]),
    "failed hotfix": ([only("1.1", 100, 0.5), only("1.2", 1000, 0.5)], ["1.1"]),
    "quick failed hotfix": ([only("1.1", 20, 0.3), only("1.2", 300, 0.3)], ["1.1"]),
    "worse hotfix": ([only("1.1", 100, 0.7), only("1.2", 300, 0.2)], ["1.1", "1.2"]),
    "helpful hotfix": ([only("1.1", 100, 0.3), only("1.2", 300, 0.7)], ["1.1"]),
    "helped, then harmed": ([only("1.1", 100, 0.3), only("1.2", 150, 0.8), only("1.3", 150, 0.45)], ["1.1", "1.3"]),
    "rollback to the bad one": ([only("1.1", 100, 0.6), only("1.2", 100, 0.1), only("1.1", 200, 0.6)], ["1.1", "1.2"]),
    "rollback that does not help": ([only("1.1", 100, 0.5), only("1.0", 200, 0.5)], []),
    "outage, then a hotfix": ([only("1.0", 100, 0.5), only("1.1", 300, 0.5)], []),
    "outage, then a worse hotfix": ([only("1.0", 150, 0.6), only("1.1", 150, 0.1)], ["1.1"]),
    "harmless release, then an outage": ([only("1.1", 200, 0.95), only("1.1", 300, 0.5)], []),
    "outage under the hotfix": ([only("1.1", 150, 0.6), only("1.2", 300, 0.6), only("1.2", 300, 0.1)], ["1.1"]),
    "outage just before the hotfix": ([only("1.1", 900, 0.6), only("1.1", 80, 0.1), only("1.2", 200, 0.1)], ["1.1"]),
    "canary": ([(1500, {"1.0": (9, 0.95), "1.1": (1, 0.4)})], ["1.1"]),
    "canary and its failed hotfix": (
        [(600, {"1.0": (4, 0.95), "1.1": (1, 0.4)}), (600, {"1.0": (4, 0.95), "1.2": (1, 0.4)})],
        ["1.1"],
    ),
    "a good canary beside a bad one": ([(900, {"1.0": (4, 0.95), "a": (1, 0.95), "b": (1, 0.3)})], ["b"]),
    "harmless canary in an outage": ([(600, {"1.0": (4, 0.5), "1.1": (1, 0.5)})], []),
    "gradual rollouts": (
        [
            (200, {"1.0": (1, 0.95), "1.1": (1, 0.5)}),
            (200, {"1.0": (1, 0.95), "1.1": (6, 0.5), "1.2": (2, 0.5)}),
            only("1.2", 400, 0.5),
        ],
        ["1.1"],
    ),
}


def play(stages, seed=1, batch=100):
    agent = SimulatedAgent(seed, batch=batch)
    for count, releases in (HEALTHY, *stages):
        names = agent.random.choices(list(releases), [share for share, _ in releases.values()], k=count)
        agent.send([agent.turn(agent.verdict(releases[name][1]), release=name) for name in names])
        agent.restart()
    return agent


def named(agent):
    drop = agent.watch().drop
    return drop and list(blamed(drop))


@pytest.mark.parametrize("story", STORIES)
def test_the_releases_that_made_it_worse_are_blamed(story):
    stages, guilty = STORIES[story]
    assert [named(play(stages, seed)) for seed in range(2)] == [guilty] * 2


def test_each_release_has_its_own_level_and_after_is_no_blend():
    drop = play([only("1.1", 200, 0.6), only("1.2", 1000, 0.2)]).watch().drop
    rows = [(each.release, each.level.count, each.effect, each.compared_with) for each in drop.timeline]
    assert rows == [("1.0", 400, None, None), ("1.1", 200, "worse", "1.0"), ("1.2", 1000, "worse", "1.1")]
    assert [each.level.value for each in drop.timeline] == pytest.approx([0.95, 0.6, 0.2], abs=0.07)
    assert (drop.after.value, drop.now.value) == pytest.approx((0.6, 0.2), abs=0.07)
    assert ", now " in headline("check", drop.measure, drop.before, drop.after, drop.now)


def test_a_level_on_a_few_invocations_says_so():
    drop = play([only("1.1", 12, 0)], batch=1).watch().drop
    assert f"(only {drop.after.count} invocations)" in headline(
        "check", drop.measure, drop.before, drop.after, drop.now
    )


def test_the_first_release_outlasts_any_number_of_others_in_bounded_state():
    agent = play([only("1.1", 100, 0.5), *(only(f"2.{n}", 60, 0.5) for n in range(50))])
    agent.send([agent.turn(agent.verdict(0.5), release=f"user {n}") for n in range(300)])
    drop = agent.watch().drop
    assert (drop.timeline[0].release, drop.timeline[0].compared_with, next(iter(blamed(drop)))) == ("1.1", "1.0", "1.1")
    assert len(drop.timeline) <= 25
    assert len(pack(agent.monitor.state())) < 10_000


def test_an_earlier_incident_is_not_blamed_for_the_next():
    agent = play([only("1.1", 100, 0.5), only("1.2", 600, 0.95), only("1.3", 100, 0.5)])
    assert [each.release for each in agent.watch().drop.timeline] == ["1.2", "1.3"]


if __name__ == "__main__":
    for story, (stages, guilty) in STORIES.items():
        found = [named(play(stages, seed, batch=(5, 100)[seed % 2])) for seed in range(200, 210)]
        print(f"{story:34} right {found.count(guilty)} of 10", [each for each in found if each != guilty][:6])
