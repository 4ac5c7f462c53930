"""The overview, the regressions and the list, over HTTP and in Chromium."""

import html
import json
import re
import zipfile
from urllib.parse import parse_qs, urlencode

import pytest

from tests.support import otlp
from tests.support.browser import browser_page
from tests.support.programs import wait_for
from tests.support.service import Service, fetch
from tests.support.traffic import priced_turns
from tests.support.turns import turn

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="alert(1)">&{{7*7}}'


def send(service, spans):
    service.post(otlp.traces(spans))
    service.wait_for_invocations(trace_id=spans[-1].trace_id)
    service.drain()


def regress(service):
    send(service, priced_turns("good", 400, wrong_every=25, version="1.0"))
    send(service, priced_turns("bad", 150, wrong_every=2, version=MARKUP))
    [regression] = api(service, "regressions")["regressions"]
    return f"/regressions/{regression['id']}"


def api(service, path):
    return json.loads(service.get(f"/api/v1/{path}").body)


def read(service, path, status=200):
    reply = service.get(path)
    assert (reply.status, reply.headers.get_content_type()) == (status, "text/html")
    return reply.body.decode()


def listed(page):
    return re.findall(r'name="id" value="(\w+)"', page)


def address(page, text):
    found = re.search(rf'href="([^"]*)"[^>]*>{re.escape(text)}', page)
    return found and html.unescape(found[1])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("pages")) as running:
        running.regression = regress(running)
        prompt = f"{MARKUP} maria@mail.test"
        send(running, turn("markup", prompt, [(MARKUP, {}, "ok")], MARKUP, service_name=MARKUP, later=86_400))
        send(running, turn("silent", content=False, service_name="quiet"))
        yield running


@pytest.fixture(scope="module")
def page():
    with browser_page(viewport={"width": 360, "height": 700}, color_scheme="dark") as opened:
        yield opened


@pytest.fixture
def scriptless(page):
    with page.context.browser.new_context(java_script_enabled=False) as context:
        yield context.new_page()


def test_an_empty_service_shows_its_real_ports_until_an_agent_connects(tmp_path, store_url):
    with Service(tmp_path, store=store_url) as service:
        page = read(service, "/")
        assert f"OTEL_EXPORTER_OTLP_ENDPOINT={service.otlp_url}\n" in page
        assert f"127.0.0.1:{service.grpc_port}" in page
        assert "No invocations yet" in read(service, "/invocations")
        assert "None so far" in read(service, "/regressions")

        send(service, priced_turns("first", 5, wrong_every=5, version="1.0"))
        page = read(service, "/")
        assert "Connect an agent" not in page
        assert all(each in page for each in ("No active regressions", "80.0%", "Fair", 'class="spark"'))


@pytest.mark.parametrize("window", ["24h", "7d", "30d"])
def test_the_overview_counts_what_was_sent(service, window):
    overview = api(service, f"overview?window={window}")
    agent = overview["agents"][0]
    worst = agent["evaluators"][0]
    assert (agent["invocations"], worst["evaluator"], worst["count"], worst["failed"]) == (550, "grounding", 550, 91)
    assert sum(each["count"] * each["pass_rate"] for each in worst["trend"]) == pytest.approx(459)
    assert worst["regression"] == overview["regressions"][0]["id"]
    problem = overview["findings"][0]
    assert (problem["service"], problem["severity"]) == ("quiet", "problem")

    page = read(service, f"/?window={window}")
    assert all(each in html.unescape(page) for each in ("1 active regression<", "83.5%", problem["summary"]))
    assert address(page, "Regressed") == service.regression
    assert "outcome=fail" in address(page, "83.5%<")


def test_paging_keeps_the_filter_and_shows_each_match_once(service):
    seen, path = [], "/invocations?evaluator=grounding&outcome=fail"
    for _ in range(2):
        page = read(service, path)
        seen += listed(page)
        path = address(page, "Older")
    assert path is None
    assert seen == [each["id"] for each in service.invocations(evaluator="grounding", outcome="fail")]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"service": "quiet", "environment": "unknown", "agent": "helper", "evaluator": "", "outcome": ""}, 1),
        ({"version": "1.0", "outcome": "fail"}, 16),
        ({"tool": MARKUP}, 1),
        ({"text": "ONERROR"}, 1),
        ({"service": "quiet", "since": "1h"}, 1),
        ({"since": "2067-01-01"}, 0),
        ({"until": "2001-01-01"}, 0),
        ({"review": "bad"}, 0),
        ({"service": " quiet ", "path": "1", "self": "2"}, 1),
        ({"trace_id": "0" * 32}, 0),
    ],
)
def test_filters(service, query, count):
    assert len(listed(read(service, f"/invocations?{urlencode(query)}"))) == count


def test_a_trace_id_opens_its_invocation(service, scriptless):
    [wanted] = service.invocations(service="quiet")
    page = scriptless
    page.goto(f"{service.web_url}/invocations?trace_id={wanted['trace_id']}")
    assert page.url == f"{service.web_url}/invocations/{wanted['id']}"


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/invocations?since=yesterday", 400, "give an age"),
        ("/invocations?trace_id=12", 400, "32 hex digits"),
        ("/invocations?cursor=x", 400, "next_cursor"),
        ("/?window=1y", 400, "window"),
        ("/regressions/nope", 404, "no such regression"),
        ("/nowhere", 404, "no page"),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(service, path, status, cause):
    assert cause in read(service, path, status)


def test_a_regression_leads_to_its_evidence(service):
    page = read(service, service.regression)
    found = api(service, service.regression[1:])
    assert f"{found['after']['low']:.1%} to {found['after']['high']:.1%}" in page
    assert 'class="onset"' in page
    assert f"tracegrade export --regression {found['id']} " in page
    assert all(f"/invocations/{each}" in page for each in found["example_invocations"])
    query = parse_qs(address(page, "See the failures").partition("?")[2])
    assert (query["service"], query["evaluator"], query["outcome"]) == ([found["service"]], ["grounding"], ["fail"])
    assert "Invocations" in read(service, address(page, "See the failures"))
    assert address(read(service, address(page, "Review one by one")), "Back to the regression ") == service.regression


def test_trace_text_stays_text_and_every_page_fits_a_phone(service, page):
    policy = service.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    for path in ("/", "/regressions", service.regression, f"/invocations?{urlencode({'text': MARKUP})}"):
        page.goto(service.web_url + path)
        assert MARKUP in page.inner_text("main")
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_searching_selecting_and_exporting_by_keyboard(service, page):
    [wanted] = service.invocations(service=MARKUP)
    page.goto(f"{service.web_url}/invocations")
    with page.expect_navigation():
        page.keyboard.type("/onerror\n")
    assert page.input_value("[name=text]") == "onerror"
    page.keyboard.type("jx")
    with page.expect_navigation():
        for key in ("Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
    page.get_by_label("Unmasked").press("Space")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download evalset").press("Enter")
    with zipfile.ZipFile(download.value.path()) as archive:
        [name] = [name for name in archive.namelist() if name.endswith(".evalset.json")]
        [case] = json.loads(archive.read(name))["eval_cases"]
        assert [each["invocation_id"] for each in case["conversation"]] == [wanted["id"]]
        assert b"maria@mail.test" in archive.read(name)


def test_a_regression_is_accepted_without_javascript_and_not_by_another_site(tmp_path, scriptless):
    page = scriptless
    with Service(tmp_path) as service:
        path = regress(service)
        assert fetch(f"{service.web_url}{path}/accept", b"", {"Sec-Fetch-Site": "cross-site"}).status == 403
        page.goto(service.web_url)
        page.click("text=grounding pass rate fell")
        assert f"makes {api(service, path[1:])['now']['value']:.1%} (" in page.inner_text("form.card")
        page.click("text=Accept the new level")
        wait_for(lambda: api(service, path[1:])["ending"] == "accepted")
        page.reload()
        assert page.inner_text(".heading .badge") == "Accepted"
        assert "No active regressions" in read(service, "/")
        assert fetch(f"{service.web_url}{path}/undo-accept", b"", {"Sec-Fetch-Site": "cross-site"}).status == 403
        page.click("text=Undo the acceptance")
        wait_for(lambda: api(service, path[1:])["active"])
