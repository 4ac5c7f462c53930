"""One agent's page and route, checked against the turns that were sent and against the lists that they link to."""

import asyncio
import html
import io
import json
import re
import statistics
import time
import zipfile
from collections import Counter
from contextlib import closing
from urllib.parse import urlencode

import msgspec
import pytest
import sqlalchemy as sa
from aiohttp.test_utils import make_mocked_request
from yarl import URL

from tests.support.browser import browser_page
from tests.support.fleet import CHANGED, FAILURES, WORST, Sent, fill, fleet
from tests.support.service import Service, fetch
from tracegrade.config import Config
from tracegrade.durations import DAY, HOUR
from tracegrade.service.retention import Sweeper
from tracegrade.service.web.pages.agent_page import agent_page_routes
from tracegrade.store import schema
from tracegrade.store.counting import count
from tracegrade.store.filter import Filter
from tracegrade.store.migrate import open_store
from tracegrade.store.regression_records import STEPS, AgentKey, Drop, KindDrop, Level, Measure, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.reviews import Review
from tracegrade.store.rollups import Rollups
from tracegrade.store.score_queue import Behaviour, Observation
from tracegrade.store.search import scan
from tracegrade.workflows.agent import trend as agent_trend
from tracegrade.workflows.agent.report import agent_report
from tracegrade.workflows.forget.erasure import forget
from tracegrade.workflows.reviews.saving import marks_on, save_review

pytestmark = pytest.mark.slow
NOW = time.time() - 600
MARKUP = '<b>"&|~^ %'
NEW = (MARKUP, MARKUP)
TURNS = [turn for turn in fleet(NOW, conversations=20) if (turn.service, turn.agent) in (CHANGED, WORST)]
TURNS += [
    Sent(
        f"new {n}",
        NOW - 600 + n // 10 * 60,
        *NEW,
        MARKUP * (1 + n // 30),
        "unpriced",
        fault="invented" if n % 2 else None,
    )
    for n in range(60)
]
TURNS += [Sent(f"young {n}", NOW, "young", fault="invented" if n % 2 else None) for n in range(20)]
ORDERS = AgentKey("support", None, "orders")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def service(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    postgres = request.param != "sqlite" and request.getfixturevalue("postgres")
    url = postgres.new_database() if postgres else f"sqlite:///{folder}/store.db"
    with closing(open_store(url)) as database:
        fill(database, TURNS)
        with Service(folder, store=url) as running:
            running.database = database
            yield running


def labels(key):
    return {"service": key[0], "environment": "unknown", "agent": key[1]}


def address(key, window="7d"):
    return f"/agent?{urlencode(labels(key))}&window={window}"


def api(service, path):
    return json.loads(service.get(f"/api/v1{path}").body)


def sent(key):
    return [turn for turn in TURNS if (turn.service, turn.agent) == key]


def listed(database, link):
    wanted = Filter(**URL(html.unescape(link)).query)
    total = count(database, wanted)
    return total.count if total else len(list(scan(database, wanted)))


@pytest.mark.parametrize("window", ["7d", "30d"])
def test_the_figures_are_those_of_the_turns(service, window):
    report, turns = api(service, address(CHANGED, window)), sent(CHANGED)
    assert [(each["release"], each["previous"], each["models"]) for each in report["releases"]] == [
        ("2.0", "1.0", ["gpt-4o"]),
        ("1.0", None, ["gpt-4o-mini"]),
    ]
    for each in (report, *report["releases"]):
        own, figures = [turn for turn in turns if each.get("release") in (None, turn.version)], each["figures"]
        assert (figures["turns"], figures["failed"]) == (len(own), sum(turn.failed for turn in own))
        assert figures["p50_seconds"] == pytest.approx(statistics.median_low(t.seconds for t in own), rel=0.026)
        assert figures["tokens_per_turn"] == 2100
    costs = [each["figures"]["cost_per_turn_usd"] for each in report["releases"]]
    assert costs == pytest.approx([2 * (1000 * 2.5 + 50 * 10) / 1e6, 2 * (1000 * 0.15 + 50 * 0.6) / 1e6])
    assert sum(point["figures"]["turns"] for point in report["trend"]) == len(turns)
    assert {each["tool"]: each["turns"] for each in report["tools"]} == Counter(turn.tool for turn in turns)
    kinds = {each["name"]: (each["turns"], each["failed"]) for each in report["kinds"]}
    fees = [turn for turn in turns if turn.tool == "get_fee"]
    assert kinds["how much is the delivery fee for my parcel"] == (len(fees), sum(turn.failed for turn in fees))
    worst = report["failures"][0]
    assert (worst["evaluator"], worst["code"], worst["tool"]) == (*FAILURES["tool_down"], "get_fee")
    assert worst["count"] == sum(turn.fault == "tool_down" for turn in turns)
    [thumbs] = [each for each in report["evaluators"] if each["outside"]]
    rated = [turn.thumbs for turn in turns if turn.thumbs is not None]
    assert (thumbs["count"], thumbs["failed"]) == (len(rated), rated.count(False))


def test_a_release_is_compared_with_one_from_before_the_window(service):
    [release] = api(service, address(CHANGED, "24h"))["releases"]
    assert (release["release"], release["previous"], release["share"]) == ("2.0", "1.0", 1)


@pytest.mark.parametrize(("key", "window"), [(CHANGED, "7d"), (WORST, "24h"), (NEW, "30d")])
def test_each_figure_and_point_links_to_a_list_of_that_length(service, key, window):
    page = service.get(address(key, window)).body.decode()
    links = dict(re.findall(r'href="([^"]*)" data-count="(\d+)"', page))
    assert len(links) > 30
    assert {link: str(listed(service.database, link)) for link in links} == links
    assert "<b>" not in page


def test_a_new_agent_is_plotted_from_a_bounded_number_of_its_invocations(service, monkeypatch):
    report = api(service, address(NEW))
    assert report["trend_by_run"]
    assert [(each["figures"]["turns"], each["figures"]["failed"]) for each in report["trend"]] == [(10, 5)] * 6
    assert (report["figures"]["cost_usd"], report["figures"]["priced"]) == (None, 0)
    monkeypatch.setattr(agent_trend, "_MAX_OUTLINES", 35)
    monkeypatch.setattr(agent_trend, "_MAX_STORED_BYTES", 10)
    runs = agent_trend.by_run(service.database, AgentKey(MARKUP, None, MARKUP), 0)
    assert [(run.sums.turns, run.sums.latency(0.5)) for run in runs] == [(10, None)] * 3


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/agent", 400, "service"),
        ("/agent?service=support&window=1y", 400, "window"),
        ("/agent?service=support&agnt=orders", 400, "agnt"),
        ("/agent?service=support&agent=no%00ne", 404, "is no agent"),
        ("/invocations?service=support&kind=1", 400, "kind needs a service, an environment and an agent"),
        ("/invocations?kind=refunds", 400, "give the id of a kind"),
    ],
)
def test_a_bad_parameter_is_named(service, path, status, cause):
    for reply in (service.get(path), service.get(f"/api/v1{path}")):
        assert (reply.status, cause in reply.body.decode()) == (status, True)


def test_the_api_the_queue_and_a_download_take_a_kind(service):
    kind = api(service, address(WORST))["kinds"][0]
    wanted = labels(WORST) | {"kind": str(kind["kind"])}
    assert len(service.invocations(**wanted)) == kind["turns"]
    assert f"1 of {kind['turns']}".encode() in service.get(f"/review?{urlencode(wanted)}").body
    body = json.dumps(wanted | {"eval_set_id": "cases"}).encode()
    reply = fetch(f"{service.web_url}/api/v1/export", body, {"Content-Type": "application/json"})
    files = zipfile.ZipFile(io.BytesIO(reply.body))
    assert any(kind["name"].encode() in files.read(name).lower() for name in files.namelist())


def test_a_regression_in_one_kind_of_request_links_to_that_kind(service):
    [kind] = [each for each in api(service, address(WORST))["kinds"] if "lamp" in each["name"]]
    levels = {"before": Level(1, 0.9, 1, 50), "after": Level(0.5, 0.4, 0.6, 50)}
    kinds = (KindDrop(kind["kind"], kind["name"], **levels),)
    drop = Drop(measure=Measure.PASS_RATE, began_at=1, detected_at=2, kinds=kinds, **levels)
    key = AgentKey(WORST[0], None, WORST[1])
    with service.database.writing() as connection:
        ended = Regression(id="a1", agent_key=key, evaluator="grounding", drop=drop, ended_at=time.time())
        RegressionStore(service.database).save_regressions(connection, [ended])
    assert b'href="/regressions/a1"' in service.get(address(WORST)).body
    page = service.get("/regressions/a1").body.decode()
    failed = sum(turn.fault is not None and turn.tool == "get_price" for turn in sent(WORST))
    for text, expected in (("See the failures", failed), (kind["name"], failed), ("All invoc", len(sent(WORST)))):
        assert listed(service.database, re.search(f'href="([^"]*)">{text}', page)[1]) == expected


@pytest.mark.parametrize("service", ["sqlite"], indirect=True)
def test_in_a_browser(service):
    with browser_page(viewport={"width": 390, "height": 844}, java_script_enabled=False) as page:
        for key in (NEW, CHANGED):
            page.goto(service.web_url + address(key))
            assert page.locator("h1").inner_text() == key[1]
            assert page.locator(".tiles .figure").first.inner_text() == str(len(sent(key)))
            assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator(".chart text.release").first.text_content().endswith("2.0")
        comparison = page.get_by_text("Compare with 1.0").get_attribute("href")
        assert ("a=1.0&b=2.0" in comparison, service.get(comparison).status) == (True, 200)
        assert service.get(page.get_by_text("With reasons and examples").get_attribute("href")).status == 200
        for selector in ("#kinds a", ".chart a", "#failures td a"):
            link = page.locator(selector).first
            expected = link.get_attribute("data-count")
            link.click()
            assert re.search(rf"^{expected} in all|of {expected}$", page.locator(".total").inner_text())
            page.go_back()

        page.goto(service.web_url + address(NEW))
        worst, other = page.locator(".scores td.status").all()[:2]
        assert (worst.inner_text(), worst.locator(".pass").count()) == ("Poor Steady", 0)
        assert other.locator(".pass").inner_text() == "Steady"
        page.goto(service.web_url + address(("young", "orders")))
        assert "Warming up" in page.locator(".scores td.status").first.inner_text()


def page_of(database, config):
    [route] = agent_page_routes(database, lambda: config)
    return asyncio.run(route.handler(make_mocked_request("GET", address(CHANGED, "30d")))).text


def test_what_old_rollups_lack_is_not_known(database):
    sums = msgspec.msgpack.encode({"measures": {STEPS: (10, 10, 30), "grounding": (10, 9, 9)}})
    row = {"seconds": DAY, "start": int(NOW // DAY - 20) * DAY, "series_key": 1, "sums": sums, "release": "1.0"}
    with database.writing() as connection:
        connection.execute(schema.rollups.insert(), row | {"service": "support", "agent": "orders"})
    page = page_of(database, Config())
    assert re.findall('class="figure"[^>]*>([^<]*)', page) == ["10", *["\N{EN DASH}"] * 5]
    assert all(each in page for each in ("90.0%", "Not watched", "a list can hold fewer"))
    assert "Nothing failed" not in page


def test_turns_with_no_price_are_not_free(database):
    rollups, costs = Rollups(database), [0.02, 0.04, None]
    turns = [Observation(NOW, ORDERS, None, "1.0", (), Behaviour((), 1, 10, cost=cost)) for cost in costs]
    with database.writing() as connection:
        rollups.add(connection, rollups.rows(turns))
    page = page_of(database, Config())
    assert all(each in page for each in (">$0.030<", "$0.060 for the 2 with a price", "<title>$0.030 over 3 turns"))


def test_an_unfinished_turn_is_in_no_figure_and_in_no_list(database):
    pipeline = fill(database, [Sent(f"{n}", NOW - n * HOUR) for n in range(3)])
    pipeline.send(Sent("cut", NOW).spans()[1:] + Sent("whole", NOW).spans())
    pipeline.wait(HOUR)
    pipeline.reader.step()
    page = page_of(database, pipeline.config)
    [unfinished] = re.findall(r'href="([^"]*)">1 unfinished', page)
    assert listed(database, unfinished) == 1
    links = dict(re.findall(r'href="([^"]*)" data-count="(\d+)"', page))
    assert {link: str(listed(database, link)) for link in links} == links != {}


def test_a_marked_turn_keeps_its_kind_and_gives_a_precision(database):
    pipeline = fill(database, [Sent(f"{n}", NOW, fault="invented") for n in range(6)])
    record = pipeline.records()[0]
    save_review(database, record.invocation.id, Review(), marks_on(record, {"grounding": "wrong"}))
    [kind] = agent_report(database, ORDERS, NOW - DAY, NOW).kinds
    assert count(database, Filter(**labels(CHANGED), kind=str(kind.kind))).count == 6
    pipeline.reader.step()
    report = agent_report(database, ORDERS, NOW - DAY, NOW)
    assert (report.kinds[0].failed, report.evaluators[0].failed, report.evaluators[0].precision.wrong) == (5, 5, 1)
    assert re.search(r'marked=wrong[^>]*><span title="[^"]*">0%', page_of(database, pipeline.config))


@pytest.mark.parametrize("how", ["forget", "retention"])
def test_the_name_of_a_kind_goes_with_its_turns_and_its_figures_stay(database, how):
    pipeline = fill(database, [Sent(f"{n}", NOW, session=f"{n}") for n in range(6)])
    [before] = agent_report(database, ORDERS, NOW - DAY, NOW).kinds
    assert "lamp" in before.name
    if how == "forget":
        forget(database, [bytes.fromhex(record.invocation.trace_id) for record in scan(database, Filter())])
    else:
        Sweeper(database).step(pipeline.config, NOW + 60 * DAY)
    assert agent_report(database, ORDERS, NOW - DAY, NOW).kinds == [msgspec.structs.replace(before, name=None)]
    with database.reading() as connection:
        assert b"lamp" not in b"".join(connection.scalars(sa.select(schema.rollups.c.sums)))
