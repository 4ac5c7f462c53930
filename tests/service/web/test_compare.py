"""The route, the page and the command, over several days of traffic."""

import contextlib
import dataclasses
import json
import statistics
import time
from urllib.parse import urlencode

import pytest

from tests.support.browser import browser_page
from tests.support.fleet import CHANGED, Sent, fill, fleet
from tests.support.programs import wait_for
from tests.support.service import Service, run
from tracegrade.durations import DAY
from tracegrade.store.migrate import open_store

pytestmark = pytest.mark.slow
ODD = '<b>"&|~^ %'
NOW = time.time()
TURNS = [turn for turn in fleet(NOW, conversations=50) if (turn.service, turn.agent) == CHANGED]
SIDES = {
    label: [turn for turn in TURNS if turn.version == version] for label, version in {"a": "1.0", "b": "2.0"}.items()
}


def filled(url, turns):
    with contextlib.closing(open_store(url)) as database:
        fill(database, turns)
    return url


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    odd = [Sent(f"odd {n}", NOW - 60, service=ODD, version=ODD if n % 2 else "plain") for n in range(6)]
    with Service(folder, store=filled(f"sqlite:///{folder}/store.db", TURNS + odd)) as running:
        yield running


def answer(service, /, **query):
    reply = service.get(f"/api/v1/compare?{urlencode(query)}")
    return reply.status, json.loads(reply.body)


def test_the_route_has_the_figures_of_what_was_sent(service):
    status, found = answer(service, service="support", a="1.0", b="2.0")
    assert (status, found["verdict"]) == (200, "worse")
    rows = {row["evaluator"]: row for row in found["evaluators"]}
    for label, turns in SIDES.items():
        rated = [turn.thumbs for turn in turns if turn.thumbs is not None]
        assert found[label]["turns"] == len(turns)
        assert found["no_failure"][label]["failed"] == sum(turn.failed for turn in turns)
        assert rows["tool_errors"][label]["failed"] == sum(turn.fault == "tool_down" for turn in turns)
        assert rows["thumbs"][label]["count"] == len(rated)
        assert rows["thumbs"][label]["mean"] == pytest.approx(statistics.mean(rated))
        seconds = statistics.quantiles([turn.seconds for turn in turns], n=20)
        assert found["latency"][label] == pytest.approx({"p50": seconds[9], "p95": seconds[18]}, rel=0.04)
        assert (found["steps"][label]["mean"], found["tokens"][label]["mean"]) == (3, 2100)
        for row in found["tools"]:
            assert row[label]["total"] == sum(turn.tool == row["tool"] for turn in turns)
    errors = rows["tool_errors"]
    assert errors["difference"] == pytest.approx(errors["b"]["pass_rate"] - errors["a"]["pass_rate"])
    assert errors["low"] < errors["difference"] < errors["high"] < 0
    assert found["latency"]["p50"]["verdict"] == found["cost"]["verdict"] == "worse"
    assert [(row["code"], row["tool"]) for row in found["failures"] if row["status"] == "new"] == [
        ("call_failed", "get_fee")
    ]


@pytest.mark.parametrize("bad", [{"by": "colour"}, {"margin": "nan"}, {"since": "soon"}, {"fail_on": "x"}, {"z": "1"}])
def test_a_bad_parameter_is_named(service, bad):
    status, found = answer(service, a="1.0", b="2.0", **bad)
    assert status == service.get(f"/compare?a=1.0&b=2.0&{urlencode(bad)}").status == 400
    assert found["error"].startswith(*bad)


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["1.0", "2.0"], 1, "B is worse than A: Turns with no failure, tool_errors"),
        (["gpt-4o", "gpt-4o-mini", "--service=support", "--json", "--require-decision"], 0, '"verdict":"better"'),
        (["1.0", "2.0", "--margin=80", "--fail-on=cost"], 1, "B is worse than A: Cost per turn."),
        (["plain", ODD], 0, f"B: release {ODD}, 3 turns"),
        (["plain", ODD, "--require-decision"], 3, "Not yet known"),
        (["1.0", "2.1", "--service=support"], 2, 'the known ones are "2.0", "1.0"'),
    ],
)
def test_the_command_exits_with_the_verdict(service, args, code, words):
    done = run("compare", *args, "--url", service.web_url)
    assert done.returncode == code, done.stderr
    assert words in done.stdout + done.stderr


def test_only_periods_that_had_traffic_are_suggested(service):
    page = service.get("/compare").body.decode()
    assert ("48h..24h against" in page, "14d..7d against" in page) == (True, False)
    assert answer(service, a="48h..24h", b="24h..")[0] == 200


def test_it_works_after_the_traces_have_expired(tmp_path, store_url):
    old = [Sent(f"old {n}", NOW - 40 * DAY, version="1.0") for n in range(20)]
    old += [dataclasses.replace(turn, name=f"new {turn.name}", version="2.0", fault="invented") for turn in old]
    with Service(tmp_path, store=filled(store_url, old)) as service:
        wait_for(lambda: not service.invocations(), what="retention")
        _, found = answer(service, a="1.0", b="2.0")
    assert (found["verdict"], found["a"]["turns"], found["no_failure"]["b"]["failed"]) == ("worse", 20, 20)


def test_the_page_leads_from_a_suggestion_to_the_invocations_behind_each_figure(service):
    with browser_page(java_script_enabled=False, viewport={"width": 390, "height": 844}) as page:
        page.goto(f"{service.web_url}/compare")
        page.get_by_role("link", name="1.0 against 2.0").click()
        assert "B is worse than A" in page.locator(".conclusion h2").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        turns, here = SIDES["b"], page.url
        down = sum(turn.fault == "tool_down" for turn in turns)
        fees = sum(turn.tool == "get_fee" for turn in turns)
        for name, text, count in [
            ("Turns with no failure", "{} failed", sum(turn.failed for turn in turns)),
            ("tool_errors", "{} failed", down),
            ("tool_errors call_failed in get_fee", "{}", down),
            ("get_fee", f"{fees / len(turns):.1%}", fees),
        ]:
            page.goto(here)
            row = page.locator("tr", has=page.get_by_role("rowheader", name=name, exact=True))
            row.locator("[data-label=B]").get_by_role("link", name=text.format(count), exact=True).click()
            assert str(count) in page.locator(".total").inner_text().split()

        page.goto(f"{service.web_url}/compare")
        page.get_by_label("A, the baseline").fill("plain")
        page.get_by_label("B, the candidate").fill(ODD + "?")
        page.get_by_role("button", name="Compare").click()
        assert f'No release "{ODD}?" is known' in page.get_by_role("alert").inner_text()
        page.get_by_label("B, the candidate").fill(ODD)
        page.get_by_role("button", name="Compare").click()
        page.get_by_role("link", name=ODD).click()
        assert page.locator(".total").inner_text() == "3 in all"
