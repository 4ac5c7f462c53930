"""The download and its preview in Chromium, on both stores."""

import json
import urllib.parse
import zipfile

import pytest

from tests.support import otlp
from tests.support.browser import browser_page
from tests.support.judge import ScriptedJudge, completion
from tests.support.service import Service, fetch
from tests.support.turns import quote, turn

pytestmark = pytest.mark.slow
MARKUP = "<img id=injected src=x> Who can help?"


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def service(request, tmp_path_factory):
    store = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with ScriptedJudge([completion("{}", delay=300)]) as judge:
        slow = {
            "type": "rubric_based_final_response_quality_v1",
            "rubrics": ["It is polite."],
            "sample_rate": 1,
            "where": {"service": "judged"},
        }
        config = {
            "judge": {"base_url": judge.base_url, "model": "scripted"},
            "default_evaluators": False,
            "evaluators": {"grounding": {}, "polite": slow},
        }
        with Service(tmp_path_factory.mktemp("service"), config, store=store) as running:
            spans = quote("a", "$95") + quote("b", "$96", later=5) + turn("mail", MARKUP, answer="Nobody.", later=9)
            spans += turn("first", "Cost?", [("fee", {}, 80)], "It is $95.", session="s", later=20)
            running.post(otlp.traces(spans + turn("second", "Thanks?", answer="Welcome.", session="s", later=30)))
            running.post(otlp.traces(turn("waits", "Hours?", later=40, service_name="judged")))
            ids = [each["id"] for each in running.wait_for_invocations(6)]
            running.ids = dict(zip(["waits", "second", "first", "mail", "b", "a"], ids, strict=True))
            yield running


@pytest.fixture(scope="module")
def page():
    with browser_page(java_script_enabled=False) as opened:
        yield opened


def review(service, name, **given):
    address = f"{service.web_url}/api/v1/invocations/{service.ids[name]}/review"
    assert fetch(address, json.dumps(given).encode(), method="PUT").status == 200


def preview(page, service, *names):
    page.goto(f"{service.web_url}/export/preview?" + "&".join(f"id={service.ids.get(each, each)}" for each in names))


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download evalset").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_a_conflict_is_shown_and_one_side_can_be_left_out(service, page):
    review(service, "a", expected_response="It is $80.")
    review(service, "b", expected_response="It is free.")
    preview(page, service, "a", "b")
    assert page.locator("#drafts .badge.fail").all_inner_texts() == ["Conflict"] * 2
    press(page, "Leave this one out")
    assert page.inner_text("#totals") == "1 case, 0 drafts, 0 left out, from 1 invocation"
    assert "It is free." in downloaded(page)["triage.evalset.json"]


def test_a_typed_address_is_masked_with_a_notice_and_can_be_kept(service, page):
    review(service, "mail", expected_response="Write to help@acme.com.", expected_tool_calls=[])
    page.goto(f"{service.web_url}/invocations/{service.ids['mail']}")
    assert "help@acme.com becomes user-" in page.inner_text("#outlook")
    page.get_by_role("link", name="Keep your own values").click()
    assert (MARKUP in page.inner_text("#cases"), page.locator("#injected").count()) == (True, 0)
    assert "acme" not in "".join(downloaded(page).values())
    page.get_by_label("Keep help@acme.com").check()
    press(page, "Update the preview")
    assert "help@acme.com" in downloaded(page)["triage.evalset.json"]


def test_the_page_leads_to_the_turn_that_keeps_a_review_a_draft(service, page):
    review(service, "second", label="good")
    page.goto(f"{service.web_url}/invocations/{service.ids['second']}")
    assert page.inner_text("#outlook .badge") == "a draft"
    assert service.ids["first"] in page.locator("#outlook").get_by_role("link", name="Turn 1").get_attribute("href")
    review(service, "first", expected_response="It is $80.")
    page.reload()
    assert page.inner_text("#outlook .badge") == "a test case"


def test_what_waits_for_a_judge_or_has_gone_is_named(service, page):
    review(service, "a", expected_response="It is $80.")
    preview(page, service, "waits", "ab" * 24)
    assert [words in page.inner_text("#left-out") for words in ("still pending", "no longer stored")] == [True] * 2
    assert page.get_by_role("button", name="Download evalset").count() == 0
    preview(page, service, "waits", "a")
    files = downloaded(page)
    assert (service.ids["waits"] in files["summary.txt"], "Hours?" in files["triage.evalset.json"]) == (True, False)


def test_no_ticks_is_said_to_mean_the_whole_filter(service):
    form = urllib.parse.urlencode({"text": "fee is", "since": "", "reviewed_only": "on"}).encode()
    body = fetch(f"{service.web_url}/export/preview", form).body.decode()
    assert ("Nothing was ticked" in body, body.count('name="id"')) == (True, 2)
