"""The overview's states, order, releases, trends and findings, on both stores."""

import ast
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry

from tests.support.fleet import Sent, fill
from tests.support.programs import wait_for
from tracegrade.durations import DAY, HOUR
from tracegrade.store.migrate import open_store
from tracegrade.workflows import doctor
from tracegrade.workflows.overview import findings
from tracegrade.workflows.overview.figures import read_overview
from tracegrade.workflows.overview.selection import OverviewQuery, selected
from tracegrade.workflows.overview.trends import trends_of

NOW = time.time() // HOUR * HOUR - HOUR / 2


@pytest.fixture
def database(store_url):
    with closing(open_store(store_url)) as opened:
        yield opened


def turns(agent, count, failing=0, ago=100, gap=0.1, **more):
    """The first `failing` of them fail."""
    name = f"{agent} {ago} {more}"
    return [
        Sent(f"{name} {n}", NOW - ago + n * gap, agent=agent, fault="invented" if n < failing else None, **more)
        for n in range(count)
    ]


def test_states_and_order_allow_for_small_counts(database):
    sent = turns("poor", 40, 20) + turns("unlucky", 2, 1) + turns("fair", 20, 3) + turns("new", 5)
    sent += turns("gone", 3, ago=2 * DAY) + turns("retired", 3, ago=9 * DAY) + turns("paused", 3, ago=3 * HOUR)
    fill(database, sent + turns("disliked", 60) + turns("disliked", 8, thumbs=False))
    overview = read_overview(database, "24h", (), NOW)
    assert [(each.agent, *each.states) for each in overview.agents] == [
        ("disliked", "poor"),
        ("poor", "poor"),
        ("unlucky", "maybe_poor"),
        ("gone", "silent"),
        ("paused", "silent"),
        ("fair", "fair"),
        ("new", "warming_up"),
        ("retired", "silent"),
    ]
    disliked, poor, *_ = overview.agents
    assert (disliked.weakest, disliked.feedback.evaluator, disliked.feedback.failed) == (None, "thumbs", 8)
    assert (poor.feedback, poor.weakest.evaluator, poor.weakest.pass_rate) == (None, "grounding", 0.5)
    assert [each.value for each in trends_of(database, overview)[poor.key].points] == [0, 0, 1, 1]
    for order in ("asc", "desc"):
        by_share = selected(overview, OverviewQuery(sort="no_failure", order=order)).agents
        assert [each.agent for each in by_share[-2:]] == ["gone", "retired"]


def test_an_ungraded_agent_has_no_rate_and_is_not_healthy(database):
    fill(database, turns("unchecked", 5), default_evaluators=False)
    [agent] = read_overview(database, "24h", (), NOW).agents
    assert (agent.states, agent.invocations, agent.no_failure.pass_rate) == (["ungraded"], 5, None)


def test_the_current_releases_are_those_that_still_serve(database):
    sent = turns("replaced", 9, ago=200) + turns("replaced", 2, version="2.0")
    sent += turns("canary", 9, ago=600, gap=60) + turns("canary", 2, ago=500, gap=200, version="2.0")
    sent += turns("undone", 2, ago=3000) + turns("undone", 9, ago=2000, version="2.0") + turns("undone", 2)
    fill(database, sent)
    releases = {each.agent: each.releases for each in read_overview(database, "24h", (), NOW).agents}
    assert releases == {"replaced": ["2.0"], "canary": ["1.0", "2.0"], "undone": ["1.0"]}


def test_findings_come_at_once_from_a_small_store_and_never_hold_up_a_large_one(database, monkeypatch):
    recent = findings.RecentFindings(database, CollectorRegistry())
    assert [each.code for each in recent.read()[0]] == ["no_traces"]
    fill(database, turns("first", 3, version=None))
    assert "no_version" in [each.code for each in recent.read()[0]]

    may_end, examine = threading.Event(), findings.examine
    monkeypatch.setattr(findings, "_QUICK_INVOCATIONS", 2)
    monkeypatch.setattr(findings, "examine", lambda store: may_end.wait(20) and examine(store))
    recent = findings.RecentFindings(database, CollectorRegistry())
    assert recent.read() == ([], None)
    may_end.set()
    wait_for(lambda: "no_version" in [each.code for each in recent.read()[0]])


def test_no_finding_is_written_with_backticks():
    for file in Path(doctor.__file__).parent.glob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        docstrings = {each.value for each in nodes if isinstance(each, ast.Expr)}
        texts = [str(each.value) for each in nodes if isinstance(each, ast.Constant) and each not in docstrings]
        assert [each for each in texts if "`" in each] == [], file.name
