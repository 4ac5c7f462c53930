import io
import json
import time
import urllib.parse
import zipfile

import pytest

from tests.support import otlp
from tests.support.browser import browser_page
from tests.support.service import Service, fetch
from tests.support.turns import quote, turn
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.migrate import open_store
from tracegrade.store.record import Record
from tracegrade_evals import Agent, Evidence, Invocation, Outcome, Reference, Result, Rubric, ToolCall, Trigger, Turn
from tracegrade_evals.invocation import Attachment, ToolDefinition

pytestmark = pytest.mark.slow
HOSTILE = "\n</textarea></title>\"'><img id=injected src=x><script>throw 1</script>{{7*7}}\r\n\0\u202e"
HOSTILE_ID, FORMER_ID = "ab" * 24, "ab" * 16 + "cd" * 8


def hostile_record():
    text = HOSTILE
    call = ToolCall(text, {text: text}, text, id=text, agent=text + "b", error=True, delegation=True)
    names = ("user_text", "final_response", "service", "environment", "version", "agent", "model", "framework")
    invocation = Invocation(
        id=HOSTILE_ID,
        trace_id=HOSTILE_ID[:32],
        span_id=HOSTILE_ID[32:],
        **dict.fromkeys((*names, "session_id", "error", "finish_reason"), text),
        tool_calls=(call, ToolCall("inner", text, "x" * 50_000 + "END", parent_call_id=text), ToolCall("raw", text)),
        interim_responses=(text,),
        context=(text,),
        attachments=(Attachment(text, text, text),),
        history=(Turn(user_text=text, final_response=text, tool_calls=(call,)),),
        agents=(Agent(text, text, (ToolDefinition(text),)),),
        attributes={text: text},
    )
    evidence = (Evidence("final_response", start=3, end=40), Evidence("tool_call"), Evidence("tool_args", index=0))
    return Record(
        invocation=invocation,
        results=(
            Result("fine", Outcome.PASS, 1),
            Result(
                text.replace("\0", ""),
                Outcome.FAIL,
                0,
                text,
                text,
                evidence=evidence,
                threshold=1,
                trigger=Trigger.ESCALATION,
            ),
        ),
        pending=(text,),
        reference=Reference(case_id=text, final_response=text + "b", tool_calls=(call,), rubrics=(Rubric(text, text),)),
        resent_positions=(0,),
        former_ids=(FORMER_ID,),
        received_at=time.time(),  # Or retention would remove it.
    )


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    config = {"trace_url": 'http://127.0.0.1:1/t/{trace_id}?s={span_id}&q={"a":1}'}
    with Service(tmp_path_factory.mktemp("service"), config) as running:
        running.post(otlp.traces(turn("first", session="s") + quote("bad", "$95", session="s", later=9)))
        running.bad, running.first = (each["id"] for each in running.wait_for_invocations(2))
        database = open_store(running.store)
        with database.writing() as connection:
            Invocations(database).save(connection, [row_of(hostile_record())])
        database.close()
        yield running


@pytest.fixture(scope="module")
def page():
    with browser_page(java_script_enabled=False) as opened:
        yield opened


def visit(page, service, invocation_id):
    fetch(f"{service.web_url}/api/v1/invocations/{invocation_id}/review", method="DELETE")
    page.goto(f"{service.web_url}/invocations/{invocation_id}")


def press(page, name):
    if name == "Delete for good":
        page.click(".delete summary")
    with page.expect_response(lambda reply: reply.request.is_navigation_request() and reply.status != 303):
        page.get_by_role("button", name=name).press("Enter")
    page.wait_for_load_state()


def review_of(service, invocation_id):
    return json.loads(service.get(f"/api/v1/invocations/{invocation_id}").body)["review"]


def test_the_page_shows_what_failed_and_leads_to_the_rest(service, page):
    visit(page, service, service.bad)
    assert page.locator("#final_response mark").all_inner_texts() == ["$95"]
    assert "grounding" in page.locator("#verdicts li").first.inner_text()
    assert page.inner_text("#tool_result-0") == '{"fee": 80}'
    assert page.inner_text("#turn-1-user_text") == "Where is order 7?"
    link = page.get_by_role("link", name="Open the trace").get_attribute("href")
    assert link == f'http://127.0.0.1:1/t/{service.bad[:32]}?s={service.bad[32:]}&q={{"a":1}}'
    assert page.locator("[rel=prev]").get_attribute("href") == f"/invocations/{service.first}"
    assert service.get("/invocations/nothing").status == 404


def test_hostile_text_stays_text_and_untouched_fields_correct_nothing(service, page):
    visit(page, service, FORMER_ID)
    assert page.locator("#injected, main script, [style]").count() == 0
    assert "<script>throw 1</script>{{7*7}}" in page.inner_text("#final_response")
    assert all(word in page.inner_text("#verdicts") for word in ("escalated", "pending"))
    page.get_by_label("Bad", exact=True).check()
    page.fill("#note", "</textarea><img id=injected>")
    press(page, "Save review")
    saved = review_of(service, HOSTILE_ID)
    assert (saved["label"], saved["expected_response"], saved["expected_tool_calls"]) == ("bad", None, None)
    assert (page.input_value("#note"), page.locator("#injected").count()) == ("</textarea><img id=injected>", 0)


def test_a_huge_value_is_cut_until_it_is_asked_for(service, page):
    visit(page, service, HOSTILE_ID)
    assert len(page.inner_text(".depth-1 #tool_result-1")) == 3000
    page.click("text=Show the other 47,003")
    assert page.inner_text(".depth-1 .rest").endswith("xEND")
    page.goto(f"{page.url}?whole=tool_result-1")
    assert page.inner_text("#tool_result-1").endswith("xEND")


def test_a_correction_survives_a_mistake_and_is_saved(service, page):
    visit(page, service, service.bad)
    page.get_by_label("Bad", exact=True).check()
    page.fill("#answer", "The fee is $80.\nAnything else?")
    page.fill("#name-1", "verify")
    page.fill("#args-1", "{user: 7}")
    page.fill("#position-1", "1")
    assert (page.is_visible("#name-2"), page.is_visible("#name-3")) == (True, False)
    page.fill("#name-2", "log")
    press(page, "Save review")
    assert "Call 2, arguments: not valid JSON" in page.get_by_role("alert").inner_text()
    assert (page.input_value("#args-1"), review_of(service, service.bad)) == ("{user: 7}", None)
    page.fill("#args-1", '{"user": 7}')
    page.get_by_label("Remove call 3").check()
    for _ in range(2):
        press(page, "Save review")
        saved = review_of(service, service.bad)
        assert (saved["label"], saved["expected_response"]) == ("bad", "The fee is $80.\nAnything else?")
        assert saved["expected_tool_calls"] == [
            {"name": "verify", "args": {"user": 7}},
            {"name": "get_fee", "args": {}},
        ]
    press(page, "Delete for good")
    assert review_of(service, service.bad) is None


def test_a_form_on_another_origin_cannot_review(service, page):
    visit(page, service, service.bad)
    page.goto(f"{service.otlp_url}/elsewhere")
    action = f"{service.web_url}/invocations/{service.bad}"
    page.set_content(f'<form method=post action="{action}"><button name=label value=good>Go</button></form>')
    with page.expect_response(action) as refused:
        page.click("button")
    assert refused.value.request.header_value("origin") == service.otlp_url
    assert (refused.value.status, review_of(service, service.bad)) == (403, None)


def test_a_note_that_is_too_long_comes_back(service):
    note = "é" * 200_000
    reply = fetch(f"{service.web_url}/invocations/{service.first}", urllib.parse.urlencode({"note": note}).encode())
    assert (reply.status, note in reply.body.decode(), b"the most is 10,000" in reply.body) == (400, True, True)


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_the_download_is_a_draft_until_the_answer_is_corrected(service, page):
    def downloaded():
        with page.expect_download() as download:
            page.get_by_role("button", name="Download evalset").click()
        assert download.value.suggested_filename == "triage.zip"
        return unzipped(download.value.path().read_bytes())

    visit(page, service, service.bad)
    assert "triage_drafts.evalset.json" in downloaded()
    page.fill("#answer", "The fee is $80.")
    press(page, "Save review")
    files = downloaded()
    assert sorted(files) == ["summary.txt", "test_config.json", "triage.evalset.json"]
    assert ("The fee is $80." in files["triage.evalset.json"], "$95" in files["triage.evalset.json"]) == (True, False)


def test_a_filter_exports_from_the_form_and_the_api_alike(service):
    chosen = {"eval_set_id": "a", "trace_id": service.first[:32]}
    form = fetch(f"{service.web_url}/export", urllib.parse.urlencode({**chosen, "tool": ""}).encode())
    api = fetch(f"{service.web_url}/api/v1/export", json.dumps(chosen).encode())
    for reply in (form, api):
        [case] = json.loads(unzipped(reply.body)["a.evalset.json"])["eval_cases"]
        assert len(case["conversation"]) == 1


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"eval_set_id": '../a"\r\n'}, "an eval set id"),
        ({"ids": []}, "ids"),
        ({"ids": ["7"]}, "no invocation '7'"),
        ({"service": "other"}, "no invocation matches"),
        ({"text": "order 7", "review": "none", "reviewed_only": True}, "not reviewed"),
    ],
)
def test_an_export_that_cannot_be_made_says_why(service, given, cause):
    reply = fetch(f"{service.web_url}/api/v1/export", json.dumps({"eval_set_id": "a", **given}).encode())
    assert (reply.status, cause in json.loads(reply.body)["error"]) == (400, True)


@pytest.mark.parametrize(("button", "left"), [("Save review", "Mine."), ("Delete for good", None)])
def test_a_review_saved_meanwhile_is_replaced_only_after_a_warning(service, page, button, left):
    def other_saves(note):
        fetch(f"{service.web_url}/api/v1/invocations/{service.bad}/review", b'{"note": "%b"}' % note, method="PUT")

    other_saves(b"First.")
    page.goto(f"{service.web_url}/invocations/{service.bad}")
    page.fill("#note", "Mine.")
    other_saves(b"Theirs.")
    press(page, button)
    assert "Another review" in page.get_by_role("alert").inner_text()
    assert (page.input_value("#note"), review_of(service, service.bad)["note"]) == ("Mine.", "Theirs.")
    press(page, button)
    assert (review_of(service, service.bad) or {}).get("note") == left
