import math
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.simulated_agent import DAY, SimulatedAgent
from tracegrade.config.model import Regressions
from tracegrade.regression.agent_monitor import AgentMonitor
from tracegrade.store.compression import pack
from tracegrade.store.regression_records import STEPS, TOKENS, TOOL, UNFINISHED, Ending, Measure
from tracegrade.store.score_queue import Scored


@pytest.fixture
def agent():
    agent = SimulatedAgent()
    assert agent.run(3000, 0.9) is None
    return agent


@pytest.fixture
def regressed(agent):
    assert agent.run(500, 0.6)
    return agent


def test_the_warm_up_is_visible():
    agent = SimulatedAgent()
    agent.run(25, 1)
    assert (agent.watch().warmup, agent.watch().baselines) == (0.5, {})
    agent.run(25, 1)
    assert (agent.watch().warmup, agent.watch().baselines) == (1, {Measure.PASS_RATE: 1})


def test_a_drop_gives_its_onset_and_levels(agent):
    onset = agent.now
    agent.run(500, 0.6)
    first = agent.watch().drop
    agent.run(1000, 0.6)
    drop = agent.watch().drop
    assert abs(drop.began_at - onset) <= 128
    assert drop.before.low < 0.9 < drop.before.high
    assert drop.after.low < 0.6 < drop.after.high
    assert (drop.detected_at, drop.after.count) == (first.detected_at, first.after.count + 1000)


def test_a_quiet_agent_is_caught_in_about_a_day_and_its_nights_raise_nothing():
    delays = []
    for seed in range(11):
        agent = SimulatedAgent(seed, gap=DAY / 100, batch=1)
        for _ in range(2):
            assert agent.run(50, 0.9) is None
            agent.now += DAY / 2
            agent.monitor.expire(agent.now)
        delays.append(agent.run(150, 0.5) or math.inf)
    assert statistics.median(delays) <= 60


@pytest.mark.parametrize(("min_drop", "drops"), [(0.02, 0), (0.002, 1)])
def test_a_drop_under_min_drop_raises_nothing(min_drop, drops):
    agent = SimulatedAgent(gap=0.002, batch=500, min_drop=min_drop)
    agent.run(20_000, 0.97)
    agent.run(30_000, 0.955)
    assert len(agent.drops) == drops


def test_a_drop_just_over_min_drop_does_not_drag_a_young_baseline_down():
    agent = SimulatedAgent(gap=0.002, batch=500)
    agent.run(10_000, 0.99)
    assert agent.run(30_000, 0.96)


@pytest.mark.parametrize("rate", [0.9, 1])
@pytest.mark.parametrize("history", [100, 3000])
def test_one_conversation_failing_80_times_is_no_regression(rate, history):
    agent = SimulatedAgent(gap=60)
    agent.run(history, rate)
    agent.run(80, 0, session=-1, steps=90)
    agent.run(100, rate)
    assert not agent.drops


@pytest.mark.parametrize("rate", [0.9, 0.99])
def test_nor_is_it_where_turns_have_always_failed_apart(rate):
    agent = SimulatedAgent(gap=DAY / 50, batch=1)
    agent.send([agent.turn(agent.verdict(rate), session=index // 6) for index in range(1200)])
    agent.gap = 30
    agent.run(80, 0, session=-1)
    assert not agent.drops


def test_conversations_that_fail_whole_raise_nothing_until_more_do():
    agent = SimulatedAgent(gap=10)

    def conversations(sessions, rate):
        return [turn for each in sessions for turn in agent.turns(8, agent.random.random() < rate, session=each)]

    assert agent.send(conversations(range(1000), 0.8)) is None
    assert agent.send(conversations(range(1000, 1100), 0.3))


def test_turns_count_for_more_once_they_are_seen_to_fail_apart():
    def width(together):
        agent = SimulatedAgent()
        rates = [agent.random.random() < 0.9 if together else 0.9 for _ in range(500)]
        agent.send([turn for session, rate in enumerate(rates) for turn in agent.turns(4, rate, session=session)])
        agent.run(300, 0)
        return agent.watch().drop.before.high - agent.watch().drop.before.low

    assert width(together=False) < 0.75 * width(together=True)


def test_a_fault_in_later_turns_is_seen():
    agent = SimulatedAgent(gap=0.03)
    agent.send([agent.turn(agent.verdict(0.97), session=index // 3) for index in range(700)])
    assert agent.send([agent.turn(agent.verdict(0.97 if i % 3 < 2 else 0.1), session=-1 - i // 3) for i in range(700)])


@pytest.mark.parametrize("gap", [0.01, DAY / 50])
def test_an_agent_with_one_session_id_is_still_watched(gap):
    agent = SimulatedAgent(gap=gap)
    assert agent.run(700, 0.9, session=7) is None
    assert agent.run(200, 0.5, session=7)


def test_a_slow_slide_is_not_absorbed():
    agent = SimulatedAgent(gap=20)
    agent.run(5000, 0.9)
    assert agent.send([agent.turn(agent.verdict(0.9 - step / 200_000)) for step in range(20_000)])
    assert agent.watch().drop.before.value == pytest.approx(0.9, abs=0.01)


def test_a_lasting_improvement_becomes_the_baseline():
    agent = SimulatedAgent(gap=DAY / 200)
    agent.run(3000, 0.6)
    agent.run(3000, 0.95)
    assert agent.run(300, 0.8)


def test_a_regression_clears_on_recovery_and_not_before(regressed):
    for _ in range(30):
        regressed.now += DAY
        regressed.run(300, 0.6)
    regressed.run(5000, 0.8)
    assert regressed.watch().drop
    regressed.run(3000, 0.9)
    assert (regressed.watch().drop, regressed.watch().ending, len(regressed.drops)) == (None, Ending.RECOVERED, 1)
    assert regressed.watch().baselines[Measure.PASS_RATE] == pytest.approx(0.9, abs=0.02)


def test_a_level_near_the_border_does_not_flap(regressed):
    regressed.run(40_000, 0.87)
    assert len(regressed.drops) == 1


def test_an_accepted_level_is_the_new_baseline(regressed):
    regressed.monitor.accept("check")
    assert regressed.run(3000, 0.6) is None
    assert (regressed.watch().drop, regressed.watch().ending) == (None, Ending.ACCEPTED)
    assert regressed.run(500, 0.3)


def test_acceptance_takes_the_present_level_after_a_further_fall(regressed):
    regressed.run(5000, 0.6)
    regressed.run(1000, 0.3)
    regressed.monitor.accept("check")
    assert regressed.run(2000, 0.3) is None


def test_a_perfect_record_survives_a_stray_failure_but_not_many():
    agent = SimulatedAgent()
    agent.run(5000, 1)
    assert agent.run(2, 0) is None
    assert agent.run(2000, 0.995) is None
    assert agent.run(400, 0.85)
    assert agent.watch().drop.before.low < agent.watch().drop.before.value


def test_a_bad_canary_is_named_and_ends_when_rolled_back(agent):
    agent.send(agent.canary(3000, 0.9, 0.6))
    drop = agent.watch().drop
    assert drop.release == "v2"
    assert drop.after.value == pytest.approx(0.6, abs=0.08)
    agent.run(1000, 0.9)
    assert (agent.watch().drop, agent.watch().ending, len(agent.drops)) == (None, Ending.WITHDRAWN, 1)


@pytest.mark.parametrize(("release", "blamed"), [("v2", "v2"), ("v3", None)])
def test_a_bad_canary_stays_when_it_or_its_fault_is_promoted(agent, release, blamed):
    agent.send(agent.canary(3000, 0.9, 0.6))
    agent.run(5000, 0.6, release=release)
    assert (agent.watch().drop.release, len(agent.drops)) == (blamed, 1)


def test_a_better_canary_does_not_condemn_the_rest(agent):
    assert agent.send(agent.canary(10_000, 0.9, 1)) is None


def test_a_drop_in_every_release_blames_none(agent):
    agent.send(agent.canary(2000, 0.9, 0.9, share=0.5))
    agent.send(agent.canary(2000, 0.7, 0.7, share=0.5))
    assert agent.watch().drop.release is None


def test_endless_releases_and_tools_leave_the_state_small(agent):
    agent.send([agent.turn(agent.verdict(0.9), release=f"r{i // 3}", tools=(f"t{i}", "find")) for i in range(3000)])
    assert not agent.drops
    assert len(agent.monitor.watches()) <= 35
    assert agent.watch(TOOL + "find").warmup == 1
    assert len(pack(agent.monitor.state())) < 20_000


def graded(agent, count, mean, threshold):
    scores = (agent.random.betavariate(20 * mean, 20 * (1 - mean)) for _ in range(count))
    return [agent.turn(Scored("check", "1", score, score >= threshold)) for score in scores]


def test_a_graded_mean_can_fall_while_every_score_passes():
    agent = SimulatedAgent()
    agent.send(graded(agent, 1000, 0.85, 0.1))
    assert agent.send(graded(agent, 500, 0.75, 0.1))
    assert agent.watch().drop.measure is Measure.MEAN_SCORE


def test_a_graded_pass_rate_can_fall_while_the_mean_holds():
    agent = SimulatedAgent()
    agent.send([agent.turn(Scored("check", "1", 0.6, True)) for _ in range(500)])
    assert agent.send(graded(agent, 500, 0.6, 0.55))
    assert agent.watch().drop.measure is Measure.PASS_RATE


def test_both_measures_falling_is_one_drop_and_one_acceptance():
    agent = SimulatedAgent()
    agent.send(graded(agent, 1000, 0.8, 0.7))
    agent.send(graded(agent, 500, 0.6, 0.7))
    agent.monitor.accept("check")
    agent.send(graded(agent, 2000, 0.6, 0.7))
    assert (len(agent.drops), agent.watch().drop) == (1, None)


def test_an_evaluator_version_that_returns_has_its_baseline(agent):
    agent.run(100, 0.4, version="2")
    assert agent.run(1000, 0.5, version="1")
    assert agent.watch().drop.before.value == pytest.approx(0.9, abs=0.02)


def test_a_seeded_version_waits_until_it_goes_live(agent):
    agent.monitor.seed(agent.turns(1000, 0.8, version="2"))
    agent.restart()
    agent.monitor.expire(agent.now + 100 * DAY)
    agent.run(2000, 0.9)
    assert agent.watch().version == "1"
    assert agent.run(100, 0.2, version="2")
    assert agent.watch().drop.before.value == pytest.approx(0.8, abs=0.04)


def test_seeding_replaces_a_baseline_and_never_raises_a_drop(regressed):
    regressed.monitor.seed(regressed.turns(500, 1) + regressed.turns(500, 0))
    assert (regressed.watch().drop, regressed.watch().ending) == (None, Ending.SUPERSEDED)
    assert regressed.watch().baselines == {Measure.PASS_RATE: 0.5}


def test_a_week_of_silence_ends_a_drop(regressed):
    regressed.monitor.expire(regressed.now + 6 * DAY)
    assert regressed.watch().drop
    regressed.monitor.expire(regressed.now + 8 * DAY)
    assert (regressed.watch().drop, regressed.watch().ending) == (None, Ending.SUPERSEDED)


def test_a_tool_that_stops_is_a_drop_but_one_that_is_called_less_is_not():
    agent = SimulatedAgent()

    def calls(count, rate):
        return agent.send([agent.turn(tools=("verify",) * (agent.random.random() < rate)) for _ in range(count)])

    assert (calls(2000, 0.5), calls(3000, 0.3)) == (None, None)
    assert calls(400, 0)
    assert agent.watch(TOOL + "verify").drop.measure is Measure.CALL_RATE
    calls(500, 0.5)
    assert agent.watch(TOOL + "verify").ending is Ending.RECOVERED


def test_only_a_material_rise_in_heavy_tailed_tokens_is_a_drop():
    agent = SimulatedAgent()

    def spend(count, factor):
        return agent.send([agent.turn(tokens=int(factor * 500 * agent.random.paretovariate(1))) for _ in range(count)])

    assert (spend(3000, 1), spend(5000, 1.15)) == (None, None)
    assert spend(600, 2.5)
    drop = agent.watch(TOKENS).drop
    assert drop.after.low < drop.after.value < drop.after.high
    assert drop.after.value / drop.before.value == pytest.approx(2.3, abs=0.4)
    spend(1000, 1)
    assert agent.watch(TOKENS).ending is Ending.RECOVERED


def test_ignored_watches_are_not_kept(regressed):
    monitor = AgentMonitor(Regressions(ignore=("ch*", "behaviour:tool:*")), regressed.monitor.state())
    monitor.observe(regressed.turns(10, 1, tools=("find",)))
    monitor.seed(regressed.turns(10, 1, tools=("find",)))
    assert [watch.name for watch in monitor.watches()] == [STEPS, UNFINISHED]


def test_restarts_change_nothing():
    steady, restarted = SimulatedAgent(), SimulatedAgent()
    for rate, canary_rate in [(0.9, 0.9)] * 4 + [(0.9, 0.4)] * 6 + [(0.9, 0.9)] * 6 + [(0.5, 0.5)] * 2:
        for agent in (steady, restarted):
            agent.send(agent.canary(300, rate, canary_rate, share=0.2))
        restarted.restart()
        assert restarted.monitor.watches() == steady.monitor.watches()
    assert len(steady.drops) == 2


_STRETCH = st.fixed_dictionaries(
    {
        "action": st.sampled_from(["observe", "observe", "observe", "seed", "accept", "expire"]),
        "count": st.sampled_from([0, 1, 70, 200]),
        "gap": st.sampled_from([-5, 0, 1, DAY]),
        "score": st.sampled_from([0.0, 0.5, 1.0, math.nan]),
        "version": st.sampled_from("112345"),
        "release": st.sampled_from([None, "a", "b"]),
        "session": st.sampled_from([None, None, -(2**63)]),
        "steps": st.sampled_from([0, 3, 2**62]),
        "tools": st.sampled_from([(), ("",)]),
    }
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(_STRETCH, min_size=4, max_size=10))
def test_any_history_leaves_sound_watches(stretches):
    agent = SimulatedAgent()
    for stretch in map(dict, stretches):
        action, agent.gap, score = stretch.pop("action"), stretch.pop("gap"), stretch.pop("score")
        scored = Scored("check", stretch.pop("version"), score, score > 0)
        turns = [agent.turn(scored, **stretch) for _ in range(stretch.pop("count"))]
        getattr(agent.monitor, action)({"accept": "check", "expire": agent.now}.get(action, turns))
        agent.restart()
        for watch in agent.monitor.watches():
            assert 0 <= watch.warmup <= 1
            for level in (watch.drop.before, watch.drop.after) if watch.drop else ():
                assert level.count > 0
                assert 0 <= level.low <= level.value <= level.high < math.inf
