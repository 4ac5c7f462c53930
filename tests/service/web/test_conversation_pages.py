"""The pages and routes that find invocations and conversations, against what was sent."""

import json
import time
from contextlib import closing
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.store.test_conversations import record, save
from tests.support.browser import browser_page
from tests.support.fleet import Sent, fill, fleet
from tests.support.service import Service
from tracegrade.store.migrate import open_store
from tracegrade.text import dollars_text

pytestmark = pytest.mark.slow
NOW = time.time()
ODD = ('<b>"&|~^ %2F/a?b#\n/', "..")
TURNS = fleet(NOW, conversations=5) + [
    Sent(f"{service} {name}", NOW - 30, service, session=name, user=name) for name in ODD for service in "ab"
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conversations")
    with closing(open_store(f"sqlite:///{folder}/filled.db")) as database:
        fill(database, TURNS)
        long = {"service": "long", "context": ("Übung macht den Meister. " * 8000,)}
        save(database, [record(n, user_text="a needle" if n in (0, 399) else "hay", **long) for n in range(400)])
    with Service(folder, store=f"sqlite:///{folder}/filled.db") as running:
        yield running


@pytest.fixture(scope="module")
def page():
    with browser_page() as opened:
        yield opened


def get(service, path):
    return json.loads(service.get(path).body)


def test_the_route_sums_up_every_conversation(service):
    listed, cursor = [], ""
    while cursor is not None:
        reply = get(service, f"/api/v1/sessions?limit=30&cursor={cursor}")
        listed, cursor = listed + reply["sessions"], reply["next_cursor"]
    assert sorted((c["service"], c["session_id"]) for c in listed) == sorted({(t.service, t.session) for t in TURNS})
    for each in listed:
        own = [t for t in TURNS if (t.service, t.session) == (each["service"], each["session_id"])]
        failed = sum(t.failed for t in own)
        assert (each["turns"], each["failed_turns"], each["user_id"]) == (len(own), failed, own[0].user)
        assert each["outcome"] == ("fail" if failed else "pass")
        assert each["feedback"].get("thumbs", {}).get("passed", 0) == sum(t.thumbs is True for t in own)
    one = get(service, f"/api/v1/sessions/{quote(ODD[0], safe='')}")
    assert (len(one["sessions"]), len(one["invocations"])) == (2, 2)
    paths = ("/sessions/absent", "/api/v1/sessions/absent", "/sessions?cursor=x", "/api/v1/sessions?attribute=x")
    assert [service.get(path).status for path in paths] == [404, 404, 400, 400]


@pytest.mark.parametrize("name", ODD)
def test_any_id_opens_its_conversation(service, page, name):
    page.goto(f"{service.web_url}/sessions?user_id={quote(name)}")
    expect(page.locator("#rows li")).to_have_count(2)
    page.locator("#rows .said > a").first.click()
    expect(page.locator("h1 bdi")).to_have_text(name)
    expect(page.locator(".transcript li")).to_have_count(1)


def test_a_conversation_shows_what_each_turn_and_all_of_them_cost(service, page):
    session = max((t.session for t in TURNS), key=[t.session for t in TURNS].count)
    costs = [each["usage"]["cost_usd"] for each in get(service, f"/api/v1/sessions/{session}")["invocations"]]
    page.goto(f"{service.web_url}/sessions/{session}")
    expect(page.locator(".conversation")).to_contain_text(f"{dollars_text(sum(costs))} in all")
    expect(page.locator(".transcript li")).to_contain_text(list(map(dollars_text, costs)))


def test_a_pasted_id_and_repeated_attributes_narrow_the_list(service, page):
    own = [t for t in TURNS if t.user == TURNS[0].user]
    page.goto(f"{service.web_url}/invocations")
    page.fill("[name=text]", TURNS[0].user)
    page.keyboard.press("Enter")
    expect(page.locator(".total")).to_have_text(f"{len(own)} in all")
    for pair in (f"tenant={own[0].tenant}", f"service.name={own[0].service}"):
        page.get_by_text("More filters").click()
        page.get_by_label("Attribute", exact=True).fill(pair)
        page.keyboard.press("Enter")
        expect(page.locator(".chips")).to_contain_text(pair)
    own = [t for t in own if (t.tenant, t.service) == (own[0].tenant, own[0].service)]
    expect(page.locator(".total")).to_have_text(f"{len(own)} in all")
    page.get_by_role("button", name=f"Export all {len(own)} matches").click()
    expect(page.locator("main")).to_contain_text(f"{len(own)} invocation")


def test_a_long_search_goes_on_by_itself(service, page):
    page.goto(f"{service.web_url}/invocations?text=needle")
    expect(page.locator(".total")).to_have_text("2 in all", timeout=30_000)
    expect(page.locator("progress")).to_have_count(0)
    page.locator(".pick input").last.check()
    expect(page.locator(".tick-count")).to_have_text("1 ticked")
    reply = get(service, "/api/v1/invocations?text=needle")
    assert (len(reply["invocations"]), reply["next_cursor"], reply["progress"]) == (2, None, None)


def test_without_a_script_a_search_goes_on_by_refresh(service, page):
    with page.context.browser.new_context(java_script_enabled=False) as context:
        plain = context.new_page()
        plain.goto(f"{service.web_url}/invocations?text=absent")
        expect(plain.locator(".empty")).to_contain_text("No invocation matches", timeout=30_000)
