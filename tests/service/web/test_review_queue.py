"""The review queue and the review form's script, in Chromium."""

import itertools
import json
import time

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.service import Service, fetch
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.migrate import open_store
from tracegrade.store.record import Record
from tracegrade.store.search import search
from tracegrade_evals import Invocation, Outcome, Result, ToolCall

pytestmark = pytest.mark.slow
REVIEW = "review-token-0123456789"
NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), env={"TRACEGRADE_REVIEW_TOKEN": REVIEW}) as running:
        running.database = open_store(running.store)
        yield running
        running.database.close()


@pytest.fixture(scope="module")
def page():
    with browser_page(extra_http_headers={"Authorization": f"Bearer {REVIEW}"}) as opened:
        yield opened


def store(service, agent, count, calls=1, **fields):
    """Store failed invocations whose judge is pending, and return their ids in the list's order."""
    ids = [f"{next(NUMBERS):032x}{1:016x}" for _ in range(count)]
    made = (ToolCall("refund", {"all": 1}, "x" * 5000),) * calls
    results = (Result("grounding", Outcome.FAIL, 0), Result("loop", Outcome.PASS, 1))
    fields |= {"agent": agent, "user_text": "Hi", "final_response": "a:\nb", "tool_calls": made}
    turns = [Invocation(id=each, **fields) for each in ids]
    records = [Record(invocation=each, results=results, pending=("judge",), received_at=time.time()) for each in turns]
    with service.database.writing() as connection:
        Invocations(service.database).save(connection, [row_of(each) for each in records])
    return ids[::-1]


def review_of(service, invocation_id):
    return json.loads(fetch(f"{service.web_url}/api/v1/invocations/{invocation_id}").body)["review"]


def go(page, key):
    with page.expect_event("load"):
        page.keyboard.press(key)


def click(page, text):
    with page.expect_event("load"):
        page.get_by_text(text).first.click()


def test_twenty_reviews_take_twenty_keys_while_the_matches_change(service, page):
    ids = store(service, "twenty", 21)
    listed = f"{service.web_url}/invocations?agent=twenty&review=none"
    page.goto(listed)
    click(page, "Review one by one")
    go(page, "j")
    store(service, "twenty", 2)
    for number in range(2, 22):
        assert page.inner_text("#position") == f"{number} of 21"
        go(page, "gb"[number % 2])
    assert [(review_of(service, each) or {}).get("label") for each in ids] == [None, *["good", "bad"] * 10]
    assert (page.inner_text("h1"), page.locator("main .empty a").all_inner_texts()) == ("20 of 21 reviewed", ["1"])
    go(page, "k")
    assert (page.inner_text("#position"), page.is_checked("[name=label][value=bad]")) == ("21 of 21", True)
    go(page, "u")
    assert page.url == listed


def test_keys_mark_verdicts_confirm_and_save_on_a_long_run(service, page):
    first, _ = store(service, "long", 2, calls=40)
    page.goto(f"{service.web_url}/review?agent=long&outcome=fail")
    for key in "122ac":
        page.keyboard.press(key)
        expect(page.get_by_role("button", name="Save and next")).to_be_in_viewport(ratio=1)
    page.keyboard.type("ngo back")
    go(page, "Control+Enter")
    saved = review_of(service, first)
    assert (saved["label"], saved["note"], saved["expected_response"]) == (None, "go back", "a:\nb")
    assert (saved["verdicts"], len(saved["expected_tool_calls"])) == ({"grounding": "wrong", "loop": "right"}, 40)
    assert (page.inner_text("#position"), page.evaluate("scrollY")) == ("2 of 2", 0)


def test_what_is_typed_outlasts_links_and_reloads_until_it_is_saved(service, page):
    first, _ = store(service, "typed", 2)
    page.goto(f"{service.web_url}/review?agent=typed")
    page.fill("#answer", "a:\n  b")
    page.fill("#args-0", '{"all": true}')
    for at in range(1, 11):
        page.fill(f"#name-{at}", f"tool{at}")
    page.get_by_label("grounding is right").check()
    page.get_by_text("Show the other").first.click()
    page.reload()
    go(page, "j")
    assert (page.input_value("#answer"), page.is_visible("#unsaved")) == ("a:\nb", False)
    go(page, "k")
    assert (page.is_visible("#unsaved"), review_of(service, first)) == (True, None)
    page.focus("#name-1")
    go(page, "Enter")
    saved = review_of(service, first)
    assert (saved["label"], saved["expected_response"], saved["verdicts"]) == (None, "a:\n  b", {"grounding": "right"})
    assert saved["expected_tool_calls"][0]["args"]["all"] is True
    assert [call["name"] for call in saved["expected_tool_calls"][1:]] == [f"tool{at}" for at in range(1, 11)]
    assert (page.inner_text("#position"), page.is_visible("#unsaved")) == ("1 of 2", False)


def test_back_sends_nothing_again_and_deleting_asks(service, page):
    [only] = store(service, "back", 1)
    page.goto(f"{service.web_url}/review?agent=back")
    page.fill("#name-1", "verify")
    page.fill("#args-1", "{")
    click(page, "Save and next")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.fill("#args-1", "{}")
    click(page, "Save and next")
    assert page.go_back().request.method == "GET"
    assert (page.input_value("#name-1"), page.is_visible("#unsaved")) == ("verify", False)
    page.get_by_text("Delete review").click()
    assert review_of(service, only)
    click(page, "Delete for good")
    assert review_of(service, only) is None


def test_a_restored_draft_does_not_replace_a_newer_review_unwarned(service, page):
    [only] = store(service, "newer", 1)
    page.goto(f"{service.web_url}/invocations/{only}")
    page.fill("#note", "Mine.")
    page.request.put(f"{service.web_url}/api/v1/invocations/{only}/review", data={"note": "Theirs."})
    page.reload()
    click(page, "Save review")
    assert ("Another review" in page.inner_text(".problems"), page.input_value("#note")) == (True, "Mine.")
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Discard")
    assert page.input_value("#note") == "Theirs."


def test_a_reader_without_scripts_steps_past_an_erased_invocation(service, page):
    ids = store(service, "reader", 3)
    with page.context.browser.new_context(java_script_enabled=False, extra_http_headers={}) as context:
        reader = context.new_page()
        reader.goto(f"{service.web_url}/review?agent=reader&back=//elsewhere.invalid&utm_source=x")
        with service.database.writing() as connection:
            Invocations(service.database).delete(connection, ids[1:2])
        bar = reader.get_by_role("navigation", name="Review queue")
        assert bar.get_by_role("button").count() == 0
        assert bar.get_by_text("Back to the list").get_attribute("href") == "/invocations?agent=reader"
        for heading, position in (("No longer stored", "2 of 3"), ("reader", "3 of 3")):
            bar.get_by_role("link", name="Next").click()
            expect(reader.locator("#position")).to_have_text(position)
            assert reader.inner_text("h1") == heading


def test_a_visit_to_an_earlier_turn_keeps_the_place(service, page):
    latest, earlier = store(service, "turns", 2, session_id="s")
    page.goto(f"{service.web_url}/review?agent=turns")
    click(page, "Previous turn")
    page.keyboard.press("b")
    go(page, "s")
    assert (review_of(service, earlier)["label"], review_of(service, latest)) == ("bad", None)
    click(page, "Return to the queue")
    assert (latest in page.url, page.inner_text("#position")) == (True, "1 of 2")


def test_a_review_is_saved_after_its_queue_has_expired(service, page):
    [only] = store(service, "expired", 1)
    reply = page.request.post(f"{service.web_url}/invocations/{only}?queue={'0' * 16}-1", form={"action": "good"})
    assert ("queue has expired" in reply.text(), review_of(service, only)["label"]) == (True, "good")


def test_a_queue_opened_past_its_length_begins_at_that_page(service, page):
    ids = store(service, "far", 1053, calls=0)
    cursor = search(service.database, Filter(agent="far"), 1050).next_cursor
    page.goto(f"{service.web_url}/invocations?agent=far&cursor={cursor}")
    go(page, "r")
    assert (ids[1050] in page.url, page.inner_text("#position")) == (True, "1 of 3")
    go(page, "j")
    assert ids[1051] in page.url
