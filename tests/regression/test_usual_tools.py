"""An agent that quietly does less, and changes that only look like it."""

import pytest
from msgspec.structs import replace

from tests.regression.test_reader import Watched
from tests.support.otlp import in_trace
from tests.support.simulated_agent import SimulatedAgent
from tests.support.spans import agent as agent_span
from tests.support.spans import chat, says, tool, user
from tracegrade.cli.regressions_view import card
from tracegrade.durations import DAY
from tracegrade.regression.report import regression_report
from tracegrade.regression.trends import by_arrival, stored_observations
from tracegrade.store.filter import Filter
from tracegrade.store.regression_records import USUAL_TOOLS, Ending, Measure
from tracegrade.store.rollups import Rollups
from tracegrade.store.score_queue import Request
from tracegrade.store.search import scan
from tracegrade.workflows.export.selection import select

REFUND = ("verify_user", "get_order", "issue_refund")
UNVERIFIED = REFUND[1:]
WORDS = {"refund": ("refund", "my", "order"), "track": ("where", "is", "parcel"), "chat": ("good", "morning")}


def traffic(agent, count, refund=REFUND, *, mix=(3, 5, 2), lapse=0.0, release="v1"):
    """`lapse` is the share of refunds that skip verification. Half of the tracking also asks the carrier."""
    turns = []
    for kind in agent.random.choices(list(WORDS), mix, k=count):
        tools = {
            "refund": UNVERIFIED if agent.random.random() < lapse else refund,
            "track": ("find_parcel", "ask_carrier")[: agent.random.randint(1, 2)],
            "chat": (),
        }[kind]
        turns.append(replace(agent.turn(tools=tools, release=release), request=Request(WORDS[kind])))
    return turns


def pages(agent, turns):
    """Return the tools that each new regression named."""
    agent.drops.clear()
    agent.send(turns)
    return [drop.dropped_tools for (name, _), drop in agent.drops.items() if name == USUAL_TOOLS]


def settled(**options):
    agent = SimulatedAgent(**options)
    assert pages(agent, traffic(agent, 800)) == []
    return agent


def test_a_dropped_tool_is_named_until_it_is_back():
    agent = settled()
    agent.restart()
    assert pages(agent, traffic(agent, 150, UNVERIFIED)) == [("verify_user",)]
    assert pages(agent, traffic(agent, 2000, UNVERIFIED)) == [("verify_user",)]
    agent.send(traffic(agent, 600))
    assert agent.watch(USUAL_TOOLS).ending is Ending.RECOVERED
    assert pages(agent, traffic(agent, 200, REFUND[:2])) == [("issue_refund",)]


@pytest.mark.parametrize(
    "change",
    [
        {"refund": ("check_identity", *UNVERIFIED)},
        {"refund": ("verify_user", "refund_order")},
        {"refund": ("find_parcel",)},
        {"refund": (*REFUND, "send_receipt")},
        {"mix": (1, 1, 18)},
        {"mix": (1, 18, 1)},
    ],
    ids=["renamed", "two in one", "another route", "one more", "more chat", "more of a varied kind"],
)
def test_a_change_that_is_no_loss_is_quiet_and_so_is_its_end(change):
    agent = settled()
    assert pages(agent, traffic(agent, 1000, release="v2", **change) + traffic(agent, 500)) == []


@pytest.mark.slow
def test_a_slow_loss_is_not_learned():
    agent = settled(gap=1800)
    turns = [turn for week in range(12) for turn in traffic(agent, 336, lapse=week * 0.05)]
    assert pages(agent, turns)[-1] == ("verify_user",)
    assert agent.watch(USUAL_TOOLS).drop


def test_a_renamed_tool_becomes_usual():
    agent = settled(gap=300)
    assert pages(agent, traffic(agent, 800, ("check_identity", *UNVERIFIED))) == []
    assert pages(agent, traffic(agent, 150, UNVERIFIED)) == [("check_identity",)]


def test_accepting_relearns_the_tools_and_can_be_undone():
    agent = settled()
    assert pages(agent, traffic(agent, 150, UNVERIFIED, release="v2"))
    detected_at = agent.watch(USUAL_TOOLS).drop.detected_at
    agent.monitor.accept(USUAL_TOOLS)
    assert pages(agent, traffic(agent, 600, UNVERIFIED, release="v2")) == []
    assert agent.watch(USUAL_TOOLS).baselines[Measure.PASS_RATE] > 0.95
    agent.monitor.undo_accept(USUAL_TOOLS, detected_at)
    assert pages(agent, traffic(agent, 600, UNVERIFIED, release="v2"))
    assert agent.watch(USUAL_TOOLS).drop.dropped_tools == ("verify_user",)
    agent.monitor.accept(USUAL_TOOLS)
    assert pages(agent, traffic(agent, 150, ("issue_refund",), release="v3")) == [("get_order",)]


def test_seeded_history_is_the_usual_and_ignoring_turns_it_off():
    agent, ignoring = SimulatedAgent(), settled(ignore=[USUAL_TOOLS])
    agent.monitor.seed(traffic(agent, 400))
    assert pages(agent, traffic(agent, 150, UNVERIFIED)) == [("verify_user",)]
    assert pages(ignoring, traffic(ignoring, 300, UNVERIFIED)) == []


def test_the_invocations_behind_it_are_stored_as_failures(database):
    watched = Watched(database)
    for number, (version, tools) in enumerate([("1", REFUND)] * 3 + [("2", UNVERIFIED)]):
        spans = []
        for n in range(40):
            turn = [agent_span(1), chat(2, 1, [user(f"Refund order {number}0{n}")], says("Done."))]
            turn += [tool(3 + index, 1, name, {}, "ok") for index, name in enumerate(tools)]
            spans += in_trace(f"{number} {n}", turn, service_version=version)
        watched.grade(spans)
        watched.reader.step()
    [regression] = [each for each in watched.regression_store.regressions() if each.evaluator == USUAL_TOOLS]
    report = regression_report(regression)
    assert report.dropped_tools == ("verify_user",)
    assert "Dropped" in card(report).renderables[1].columns[0].cells
    assert (report.suspects[0].attribute, report.suspects[0].value) == ("version", "2")
    assert report.reasons[0].example == "did not call verify_user, which it used to call for such requests"

    failed = {each.invocation.id for each in scan(database, Filter(evaluator=USUAL_TOOLS, outcome="fail"))}
    rollups = Rollups(database).read(DAY, 0, {"name": USUAL_TOOLS})
    assert len(failed) == sum(each.count - each.passed for each in rollups) > 30
    assert {each.invocation.id for each in select(database, Filter(), regression.id)} == failed
    stored = stored_observations(database, regression.agent_key, 0, watched.now, 200, latest=True)
    first, *_, last = by_arrival(stored, USUAL_TOOLS, Measure.PASS_RATE, 8)
    assert (first.value, last.value < 0.2) == (1, True)

    for n in range(40):  # Late spans regrade these turns.
        watched.send(in_trace(f"3 {n}", [chat(9, 1, [user(f"Refund order 30{n}")], says("Bye."))], service_version="2"))
    watched.wait()
    assert {each.invocation.id for each in scan(database, Filter(evaluator=USUAL_TOOLS, outcome="fail"))} == failed
