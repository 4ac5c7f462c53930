import random

import msgspec
import pytest

from tests.support.mixed_traffic import MixedAgent
from tests.support.simulated_agent import AGENT_KEY, DAY
from tracegrade.assembly.request_words import request_of, words_of
from tracegrade.regression.kinds import MAX_KINDS, OTHER, Kinds
from tracegrade.regression.report import regression_report
from tracegrade.store.regression_records import NEW_KIND, Ending, Regression
from tracegrade.store.score_queue import Request
from tracegrade_evals import Invocation, Turn

CHINESE = {"parcel": ("我的包裹{}到哪里了", "查一下快递{}"), "contract": ("为什么合同{}的条款变了",)}
HINDI = {"parcel": ("मेरा पार्सल {} कहाँ है",), "contract": ("अनुबंध {} की शर्त क्यों बदली",)}
ONE_WORD_APART = {"parcel": ("what is the state of parcel {}",), "contract": ("what is the state of contract {}",)}


def summary(agent, name="check"):
    regression = Regression(id="1", agent_key=AGENT_KEY, evaluator=name, drop=agent.watch(name).drop)
    return regression_report(regression).summary


@pytest.mark.parametrize(
    "wording", [{}, *({"requests": each, "greetings": ("",)} for each in (CHINESE, HINDI, ONE_WORD_APART))]
)
def test_harder_requests_raise_nothing_and_a_bad_release_among_them_is_found(wording):
    agent = MixedAgent(gap=0.01, **wording)
    agent.mix(parcel=(800, 0.97), contract=(200, 0.7))
    agent.restart()
    assert agent.mix(parcel=(200, 0.97), contract=(800, 0.7)) is None
    assert agent.mix("v2", parcel=(60, 0.7), contract=(240, 0.43))


def test_a_changed_mix_does_not_warn_of_behaviour_but_a_dropped_tool_does():
    agent = MixedAgent(gap=0.01)
    usual = {"parcel": {"tools": ("track",), "steps": 3, "tokens": 500}, "contract": {"steps": 12, "tokens": 9000}}

    def send(count, hard):
        kinds = agent.random.choices(list(usual), (1 - hard, hard), k=count)
        return agent.send([agent.asked(kind, 1, **usual[kind]) for kind in kinds])

    assert (send(600, 0.2), send(600, 0.9), send(600, 0.05)) == (None, None, None)
    usual["parcel"]["tools"] = ()
    assert send(300, 0.2)
    assert sorted(name for name, _ in agent.drops) == ["behaviour:tool:track", "usual_tools"]


def test_a_rare_kind_that_falls_is_named_and_stays_until_it_recovers():
    agent = MixedAgent(gap=0.01, greetings=("",))
    agent.mix(parcel=(3000, 0.97), password=(60, 0.95))
    assert agent.mix(parcel=(2000, 0.97), password=(40, 0.2))
    assert summary(agent).startswith('Requests like "reset the password of account" fell from 9')
    agent.mix(parcel=(2000, 0.97))
    assert agent.watch().drop
    agent.mix(parcel=(1000, 0.97), password=(200, 0.95))
    assert (agent.watch().ending, len(agent.drops)) == (Ending.RECOVERED, 1)


def test_a_fall_hidden_by_easier_requests_is_found_and_can_be_accepted():
    agent = MixedAgent(gap=0.01)
    agent.mix(parcel=(750, 0.97), contract=(750, 0.7))
    assert agent.mix(parcel=(820, 0.97), contract=(180, 0.25))
    assert "contract" in agent.watch().drop.kinds[0].name
    agent.monitor.accept("check")
    agent.mix(parcel=(400, 0.97), contract=(100, 0.25))
    agent.mix(parcel=(300, 0.97), contract=(300, 0.25))
    assert len(agent.pages) == 1


def test_a_fall_in_every_kind_names_none():
    agent = MixedAgent(gap=0.01)
    agent.mix(parcel=(500, 0.95), contract=(500, 0.9))
    assert agent.mix("v2", parcel=(200, 0.6), contract=(200, 0.55))
    assert agent.watch().drop.kinds == ()


def test_a_new_kind_that_does_badly_warns_and_pages_only_if_it_falls():
    agent, name = MixedAgent(gap=0.01, greetings=("",)), NEW_KIND + "check"
    agent.mix(parcel=(600, 0.97))
    assert agent.mix(parcel=(200, 0.97), password=(400, 0.5))
    assert not agent.pages
    assert summary(agent, name).startswith('Requests like "reset the password of account" are new')
    agent.monitor.accept(name)
    assert agent.mix(password=(200, 0.5)) is None
    assert (agent.watch(name).drop, agent.watch(name).ending) == (None, Ending.ACCEPTED)
    assert agent.mix(parcel=(200, 0.97), password=(200, 0.05))


def test_requests_that_are_all_different_are_watched_in_bounded_memory():
    agent, words = MixedAgent(gap=0.01), random.Random(1)

    def send(count, rate):
        turns = agent.turns(count, rate)
        for turn in turns:
            turn.request = Request(tuple(f"w{words.randrange(5000)}" for _ in range(8)))
        return agent.send(turns)

    assert send(1000, 0.95) is None
    assert send(150, 0.6)
    assert len(agent.monitor._state.kinds.kinds) == MAX_KINDS


def test_a_baseline_from_before_there_were_kinds_goes_on():
    agent = MixedAgent(gap=0.01)
    agent.run(2000, 0.9)
    agent.mix(parcel=(750, 0.97), contract=(250, 0.7))
    assert not agent.pages
    assert agent.mix("v2", parcel=(225, 0.7), contract=(75, 0.43))


def test_cycles_are_learned_and_a_bad_release_is_found_at_night():
    agent = MixedAgent(batch=500, greetings=("",))
    agent.live(8 * 24, 400)
    assert not agent.pages
    assert agent.now % DAY == 0
    assert agent.live(12, 400, 0.3, "v2", until_paged=True)


def test_only_words_that_several_clients_used_are_stored():
    agent, kinds = MixedAgent(), Kinds()

    def ask(text, session=None):
        turn = agent.turn(session=session)
        turn.request = Request(words_of(text))
        return kinds.assign(turn)

    alone = {ask("my diagnosis is private", session=-1) for _ in range(20)}
    shared = [ask(f"please send the last statement of my account {name}") for name in ["", "", "", "", "", "zelda"]]
    assert (len(alone), kinds.name(shared[0])) == (1, "please send the last statement of my account")
    assert not any(word in msgspec.msgpack.encode(kinds) for word in (b"diagnosis", b"zelda"))
    assert kinds.assign(agent.turn()) == OTHER


def test_each_of_many_long_requests_keeps_its_kind_while_others_are_replaced():
    agent, kinds = MixedAgent(), Kinds()

    def ask(number):
        turn = agent.turn()
        turn.request = Request(tuple(f"w{number}x{n}" for n in range(64)))
        return kinds.assign(turn)

    busy = {number: ask(number) for number in range(MAX_KINDS - 1)}
    for rare in range(1000, 1004):
        assert ask(rare) == ask(rare) == kinds.last_id
        for _ in range(3):
            assert {number: ask(number) for number in busy} == busy
    assert (kinds.last_id, len(set(busy.values()))) == (MAX_KINDS + 3, MAX_KINDS - 1)


def test_a_short_reply_takes_the_words_of_the_request_that_it_follows():
    history = (Turn(user_text="Cancel booking B-17 for me, a@b.example"), Turn(user_text="ok"))
    assert request_of(Invocation(user_text="Yes!", history=history)) == Request(
        ("cancel", "booking", "for", "me", "yes"), follow_up=True
    )
    assert request_of(Invocation(history=history)) is None
