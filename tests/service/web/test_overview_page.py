"""The overview of twelve agents over several days, and what every page shares, over HTTP and in Chromium."""

import json
import math
import time
from contextlib import closing
from datetime import datetime
from urllib.parse import quote, urlencode

import pytest

from tests.support import otlp
from tests.support.browser import browser_page
from tests.support.fleet import CHANGED, WORST, Sent, fill, fleet
from tests.support.service import Service, fetch
from tracegrade.store.migrate import open_store

pytestmark = pytest.mark.slow

LONG = '<b>"&|~^%`x`' + "long_name" * 12
ODD = (LONG, LONG)


def traffic(now):
    """The fleet, in which one agent has a long name and regresses, and another gets slow."""
    turns = [each for each in fleet(now - 600, conversations=20) if each.agent not in ("visas", "leave")]
    for number in range(420):
        at, late = now - 500 + number, number >= 300
        own = {"version": LONG if late else "1.0", "fault": "invented" if late and number % 3 else None}
        turns.append(Sent(f"odd {number}", at, *ODD, session=f"{LONG}{number}", user=f"{LONG}{number}", **own))
        turns.append(Sent(f"slow {number}", at, "people", "leave", seconds=9 if late else 2, model="home-made"))
    return turns


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder, turns = tmp_path_factory.mktemp("overview"), traffic(time.time())
    with closing(open_store(f"sqlite:///{folder}/store.db")) as database:
        fill(database, turns)
    with Service(folder) as running:
        running.turns = turns
        yield running


@pytest.fixture(scope="module")
def page():
    with browser_page(java_script_enabled=False) as opened:
        yield opened


def api(service, path):
    return json.loads(service.get(f"/api/v1/{path}").body)


def names(page):
    return page.locator(".agents .name").all_inner_texts()


def visit(page, service, path, width=1366, height=768):
    page.set_viewport_size({"width": width, "height": height})
    assert page.goto(service.web_url + path).status == 200, path


@pytest.mark.parametrize("window", ["24h", "7d"])
def test_each_row_has_the_figures_of_what_was_sent(service, page, window):
    overview = api(service, f"overview?window={window}")
    since = datetime.fromisoformat(overview["since"]).timestamp()
    visit(page, service, f"/?window={window}")
    assert names(page) == [each["agent"] for each in overview["agents"]]
    for agent, row in zip(overview["agents"], page.locator(".agents tbody tr").all(), strict=True):
        # `fill` sends a turn with the last of its minute, and the window starts on a whole one.
        sent = [each for each in service.turns if each.agent == agent["agent"] and each.at >= since]
        failed, rated = sum(each.failed for each in sent), [each.thumbs for each in sent if each.thumbs is not None]
        assert (agent["invocations"], agent["no_failure"]["failed"]) == (len(sent), failed)
        feedback = agent["feedback"] or {"count": 0, "failed": 0}
        assert (feedback["count"], feedback["failed"]) == (len(rated), rated.count(False))
        assert (agent["weakest"] is not None) == any(each.fault for each in sent)
        assert row.locator("[data-column=turns]").inner_text() == str(len(sent))
        if sent:
            slowest = sorted(each.seconds for each in sent)[math.ceil(0.95 * len(sent)) - 1]
            assert agent["p95_seconds"] == pytest.approx(slowest, rel=0.03)
            assert agent["releases"] == [max(sent, key=lambda each: each.at).version]
            share = row.locator("[data-column=no_failure] a")
            assert float(share.inner_text()[:-1]) == pytest.approx(100 - 100 * failed / len(sent), abs=0.06)
            listed = api(service, f"{share.get_attribute('href')[1:]}&limit=500")["invocations"]
            assert len(listed) == (failed or len(sent))


def test_twelve_agents_fit_one_screen_with_the_worst_first_and_their_regressions(service, page):
    visit(page, service, "/?window=7d")
    assert len(names(page)) == 12
    box = page.locator(".agents").bounding_box()
    assert box["y"] + box["height"] <= 768
    assert (names(page)[:2], set(names(page)[2:4])) == ([LONG, WORST[1]], {"leave", CHANGED[1]})
    states = dict(zip(names(page), page.locator("tbody [data-column=state]").all_inner_texts(), strict=True))
    assert states[WORST[1]].split() == ["Poor"]
    assert states["leave"].split()[:2] == ["Changed", "latency"]
    assert ("Regressed" in states[LONG], "grounding" in states[LONG]) == (True, True)
    assert page.locator(".agents .spark").count() == 12
    assert page.locator("main b").count() == 0


def test_cost_is_the_mean_of_the_turns_and_not_known_for_an_unpriced_model(service, page):
    visit(page, service, "/?window=7d&sort=cost")
    costs = dict(zip(names(page), page.locator("tbody [data-column=cost]").all_inner_texts(), strict=True))
    # Two calls to gpt-4o-mini, each of 1,000 tokens at $0.15 a million and 50 at $0.60.
    assert (costs["stock"], costs["leave"]) == ("$0.00036", "not known")
    assert (names(page)[0], names(page)[-1]) == ("orders", "leave")


def test_sorting_and_filtering_need_no_javascript_and_keep_each_other(service, page):
    visit(page, service, "/?window=7d")
    page.get_by_role("link", name="p95 latency").click()
    assert names(page)[:2] == ["leave", "orders"]
    page.get_by_role("link", name="p95 latency").click()
    assert names(page)[-1] == "leave"
    page.select_option("[name=service]", "people")
    page.get_by_role("button", name="Filter").click()
    assert names(page) == ["payroll", "leave"]
    page.get_by_role("link", name="Agent", exact=True).click()
    assert (names(page), "window=7d" in page.url) == (["leave", "payroll"], True)
    for query, found in [({"text": '<B>"&|'}, [LONG]), ({"state": "changed", "text": "peo"}, ["leave"])]:
        visit(page, service, f"/?{urlencode(query)}")
        assert names(page) == found
    visit(page, service, "/?environment=absent")
    assert (page.input_value("[name=environment]"), "No agent matches" in page.inner_text("main")) == ("absent", True)


@pytest.mark.parametrize("path", ["/?sort=x", "/?state=x", "/api/v1/overview?order=x"])
def test_a_bad_parameter_is_named(service, path):
    reply = service.get(path)
    assert (reply.status, f"{path.partition('?')[2][:-2]}: ".encode() in reply.body) == (400, True)


def test_each_regression_links_to_its_own_section_of_the_runbook(service, page):
    found = {each["evaluator"]: each["id"] for each in api(service, "regressions")["regressions"]}
    for watch, section in [("grounding", "TracegradeRegression"), ("behaviour:latency", "TracegradeBehaviourChanged")]:
        visit(page, service, f"/regressions/{found[watch]}")
        page.locator("main").get_by_role("link", name="Runbook").click()
        assert page.inner_text(":target") == section


def test_the_lines_that_connect_an_agent_stay_reachable(service, page):
    visit(page, service, "/")
    page.get_by_role("link", name="Connect").click()
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT={service.otlp_url}\n" in page.inner_text("pre")
    assert "OTEL_RESOURCE_ATTRIBUTES=service.version=" in page.inner_text("pre")


def test_long_names_wrap_on_a_phone(service, page):
    [invocation, *_] = service.invocations(service=LONG, outcome="fail")
    [regression, *_] = api(service, f"regressions?{urlencode({'service': LONG})}")["regressions"]
    own = urlencode({"service": LONG, "agent": LONG, "version": LONG})
    paths = ["/", "/connect", "/runbook", "/mutes", "/failures", "/regressions", f"/regressions/{regression['id']}"]
    paths += [f"/invocations?{own}", f"/invocations/{invocation['id']}", f"/review?{own}", f"/?{own.split('&')[0]}"]
    paths += [f"/agent?{urlencode({'service': LONG, 'agent': LONG})}"]
    paths += [f"/sessions?{own}", "/compare", f"/sessions/{quote(invocation['session_id'], safe='')}"]
    paths += [f"/compare?{urlencode({'service': LONG, 'a': '1.0', 'b': LONG})}"]
    paths += [f"/mutes/new?{urlencode({'evaluator': 'grounding', 'service': LONG, 'tool': LONG})}"]
    for path in paths:
        visit(page, service, path, 360, 700)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        cut = "[...document.querySelectorAll('.card')].filter(each => each.scrollWidth > each.clientWidth).length"
        assert page.evaluate(cut) == 0, path


def test_a_trailing_slash_changes_nothing(service):
    [invocation, *_] = service.invocations(agent="stock")
    listing = urlencode({"service": LONG, "limit": 2})
    paths = ["/healthz?", "/runbook?", "/connect?", f"/api/v1/invocations?{listing}", "/api/v1/trends?days=x"]
    for path in (*paths, "/sessions/stock-1?service=warehouse", "/api/v1/sessions/stock-1?"):
        plain, slashed = service.get(path), service.get(path.replace("?", "/?"))
        assert (slashed.status, slashed.body) == (plain.status, plain.body)
    review = f"{service.web_url}/api/v1/invocations/{invocation['id']}/review/"
    assert json.loads(fetch(review, b'{"label": "good"}', method="PUT").body)["label"] == "good"
    assert fetch(review, headers={"Sec-Fetch-Site": "cross-site"}, method="DELETE").status == 403
    assert fetch(review, method="DELETE").status == 204
    [regression, *_] = api(service, "regressions")["regressions"]
    undone = fetch(f"{service.web_url}/api/v1/regressions/{regression['id']}/undo-accept/", b"")
    assert json.loads(undone.body)["active"]
    protobuf = {"Content-Type": "application/x-protobuf"}
    assert fetch(f"{service.otlp_url}/v1/traces/", otlp.traces([]), protobuf).status == 200
    for path in ("//other.test/", "/runbook//"):
        reply = service.get(path)
        assert "Location" not in reply.headers
