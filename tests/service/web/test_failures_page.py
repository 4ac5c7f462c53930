"""The page, the route and the command for failures, against what twelve agents sent."""

import json
import shlex
import time
from collections import defaultdict

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.fleet import FAILURES, Sent, fill, fleet
from tests.support.service import Service, run
from tracegrade.store.migrate import open_store

pytestmark = pytest.mark.slow
ODD = '<b>"&|~^ %'
NOW = time.time()
TURNS = [*fleet(NOW, conversations=8), Sent("odd", NOW - 90, service=ODD, agent=ODD, version=ODD, fault="invented")]
DOWN = [turn for turn in TURNS if turn.fault == "tool_down"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("failures"))
    database = open_store(service.store)
    fill(database, TURNS)
    database.close()
    with service:
        yield service


@pytest.fixture(scope="module")
def page(service):
    with browser_page(base_url=service.web_url) as page:
        yield page


@pytest.mark.parametrize("name", ["", "support"])
def test_the_route_has_the_figures_of_what_was_sent(service, name):
    turns, sent = [turn for turn in TURNS if name in ("", turn.service)], defaultdict(list)
    for turn in turns:
        for kind in filter(None, [FAILURES.get(turn.fault), turn.thumbs is False and ("thumbs", "rated_low")]):
            sent[kind].append(turn)
    groups = json.loads(service.get(f"/api/v1/failures?service={name}").body)["failures"]
    assert [each["count"] for each in groups] == sorted(map(len, sent.values()), reverse=True)
    for group in groups:
        own = sent[group["evaluator"], group["code"]]
        assert (group["count"], group["share"]) == (len(own), len(own) / len(turns))
        assert group["users"] == len({turn.user for turn in own} - {None})
        assert {each[:32] for each in group["examples"]} <= {turn.trace_id for turn in own}
    assert "the answer's number appears in no tool result" in [each["summary"] for each in groups]
    [down] = [each for each in groups if each["tool"] == "get_fee"]
    assert (down["summary"], down["first_release"]) == (
        "nothing recovered after get_fee failed: shard … timed out",
        "2.0",
    )


@pytest.mark.parametrize("path", ["/failures", "/api/v1/failures"])
@pytest.mark.parametrize("name", ["text", "since", "trace_id"])
def test_a_bad_parameter_is_named(service, path, name):
    reply = service.get(f"{path}?{name}=x")
    assert reply.status == 400
    assert name in reply.body.decode().rpartition("cannot be used")[2]


def test_a_group_leads_to_its_list_queue_mute_and_export(page):
    def follow(name):
        page.goto("/failures?service=support&since=7d")
        page.locator("li", has_text="timed out").get_by_role("link", name=name, exact=True).first.click()

    follow(str(len(DOWN)))
    expect(page.locator(".invocations li")).to_have_count(len(DOWN))
    follow("Review")
    expect(page.locator("main")).to_contain_text(f"1 of {len(DOWN)}")
    follow("Mute…")
    expect(page.get_by_role("status")).to_contain_text(f"It matches {len(DOWN)} of")
    follow("Export…")
    expect(page.locator("[name=id]")).to_have_count(len(DOWN))


def test_names_stay_text_and_fit_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto("/failures")
    page.get_by_label("Service").fill(ODD)
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".release dd")).to_have_text(ODD)
    expect(page.locator(".users dd")).to_have_text("unknown")
    assert "note=" not in page.get_by_role("link", name="Mute…").get_attribute("href")  # It would outlive `forget`.
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.goto("/failures?service=none")
    expect(page.locator(".empty")).to_contain_text("No stored turn matches")


def test_the_command_prints_an_export_that_runs(service, tmp_path):
    asked = ["failures", "--url", service.web_url, "--service", "support", "--code", "call_failed"]
    assert [each["count"] for each in json.loads(run(*asked, "--json").stdout)["failures"]] == [len(DOWN)]
    printed = run(*asked).stdout
    assert f"{len(DOWN)} turns" in printed
    exported = run(*shlex.split(printed.splitlines()[-1])[2:], "--store", service.store, cwd=tmp_path)
    assert exported.returncode == 0, exported.stderr
    assert list((tmp_path / "evals").glob("failures*.evalset.json"))
    refused = run(*asked, "--text", "a")
    assert (refused.returncode, "filtered by text" in refused.stderr) == (2, True)
