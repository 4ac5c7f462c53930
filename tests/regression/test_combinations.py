"""Two incidents, or an incident and its look-alike, at the same time."""

import pytest
from msgspec.structs import replace

from tests.support.mixed_traffic import MixedAgent
from tracegrade.store.regression_records import USUAL_TOOLS, Ending

ROUTES = {"parcel": ("find", "track"), "contract": ("read", "compare", "quote")}


def paged(agent):
    return [name for name, _ in agent.drops if not name.startswith("behaviour:")]


@pytest.fixture
def agent():
    return MixedAgent(gap=0.01, batch=20, greetings=("",))


@pytest.mark.parametrize(("earlier", "policies"), [(0.0, ()), (0.04, ()), (0.0, ("check",))])
def test_failures_on_requests_that_an_evaluator_used_to_skip_page(agent, earlier, policies):
    agent.monitor.policies = policies

    def send(count, skips_verification, release):
        turns = []
        for _ in range(count):
            turns.append(first := agent.asked("parcel", 0, release=release))
            if agent.random.random() >= skips_verification:
                first.scores = ()
                turns.append(agent.asked("password", 1, release=release))
        return agent.send(turns)

    assert send(300, earlier, "v1") is None
    assert send(40, 0.85, "v2")
    assert paged(agent) == ["check"]


@pytest.mark.parametrize("late", [False, True])
def test_a_changed_mix_raises_nothing_for_an_evaluator_that_scores_a_sample(agent, late):
    def send(count, hard):
        kinds = agent.random.choices([("parcel", 0.97), ("contract", 0.6)], (1 - hard, hard), k=count)
        turns = [agent.asked(*kind) for kind in kinds]
        scored = [turn for turn in turns if agent.random.random() < 0.2]
        for turn in turns:
            turn.scores = turn.scores if any(turn is each for each in scored) else ()
        if late:
            scores = [replace(turn, behaviour=None) for turn in scored]
            turns = [*(replace(turn, scores=()) for turn in turns), *scores]
        agent.send(turns)

    for hard in (0.2,) * 15 + (0.9,) * 10:
        send(200, hard)
    assert paged(agent) == []


def test_a_retry_loop_during_a_changed_mix_raises_nothing(agent):
    agent.mix(parcel=(800, 0.97), contract=(200, 0.7))
    agent.mix(parcel=(40, 0.97), contract=(160, 0.7))
    retries = [replace(agent.asked("parcel", 0), user=7, repeat=7) for _ in range(60)]
    agent.send(retries)
    agent.mix(parcel=(40, 0.97), contract=(160, 0.7))
    assert not agent.drops


@pytest.mark.parametrize("then", [{"parcel": 0.97, "contract": 0.1}, {"parcel": 0.7, "contract": 0.5}])
def test_a_further_drop_is_found_after_one_kinds_fall_is_accepted(agent, then):
    agent.mix(parcel=(800, 0.97), contract=(400, 0.9))
    assert agent.mix("v2", parcel=(200, 0.97), contract=(100, 0.5))
    agent.monitor.accept("check")
    assert agent.mix("v3", parcel=(200, then["parcel"]), contract=(100, then["contract"]))


def test_a_changed_mix_just_after_one_kinds_fall_is_accepted_raises_nothing(agent):
    agent.mix(parcel=(800, 0.97), contract=(400, 0.9))
    assert agent.mix("v2", parcel=(200, 0.97), contract=(100, 0.5))
    agent.monitor.accept("check")
    assert agent.mix("v2", parcel=(50, 0.97), contract=(450, 0.5)) is None


def test_a_canary_that_breaks_a_rare_rule_is_found_and_named(agent):
    agent.monitor.policies = ("check",)

    def send(count, canary):
        turns = []
        for n in range(count):
            release = "v2" if agent.random.random() < canary else "v1"
            turns.append(agent.asked("parcel" if n % 50 else "password", release == "v1", release=release))
            turns[-1].scores = () if n % 50 else turns[-1].scores
        return agent.send(turns)

    assert send(1000, 0) is None
    assert send(3000, 0.2)
    assert agent.watch().drop.now_release == "v2"


def test_a_kinds_regression_outlasts_a_new_version_of_its_evaluator(agent):
    def send(contract):
        turns = [agent.asked(*(("parcel", 0.97) if n % 10 else ("contract", contract))) for n in range(1000)]
        agent.send([replace(turn, scores=(replace(turn.scores[0], version="2"),)) for turn in turns])

    agent.mix(parcel=(1800, 0.97), contract=(200, 0.9))
    assert agent.mix(parcel=(540, 0.97), contract=(60, 0.3))
    send(0.3)
    assert (agent.watch().version, len(agent.drops)) == ("2", 1)
    assert "contract" in agent.watch().drop.kinds[0].name
    for _ in range(4):
        send(0.9)
    assert agent.watch().ending is Ending.RECOVERED


def test_accepted_tools_hold_through_a_changed_mix_and_a_further_loss_is_found(agent):
    def send(hard, release, **routes):
        kinds = agent.random.choices(list(ROUTES), (1 - hard, hard), k=300)
        agent.send([agent.asked(kind, 1, tools=(ROUTES | routes)[kind], release=release) for kind in kinds])
        return paged(agent)

    assert send(0.2, "v1") == send(0.9, "v1") == []
    assert send(0.2, "v2", contract=("read", "quote")) == [USUAL_TOOLS]
    agent.monitor.accept(USUAL_TOOLS)
    assert send(0.9, "v2", contract=("read", "quote")) == [USUAL_TOOLS]
    assert send(0.5, "v3", contract=("read",)) == [USUAL_TOOLS] * 2
    assert agent.watch(USUAL_TOOLS).drop.dropped_tools == ("quote",)


@pytest.mark.parametrize("seed", range(10))
def test_a_partial_fix_is_no_recovery(seed):
    agent = MixedAgent(seed, gap=0.01, batch=20)
    agent.run(1000, 0.95)
    assert agent.run(100, 0.5, release="v2")
    agent.run(600, 0.85, release="v3")
    assert (agent.watch().ending, len(agent.drops)) == (None, 1)
