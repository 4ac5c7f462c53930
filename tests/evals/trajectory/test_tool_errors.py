from dataclasses import replace

import pytest

from tracegrade_evals import Evidence, Invocation, Need, ToolCall, ToolErrors


def broken(name, result="Error: timed out", **args):
    return ToolCall(name, args, result, error=True)


def fine(name, **args):
    return ToolCall(name, args, {"status": "ok"})


def grade(*calls, answer="Sorry, that did not work.", options=None, **fields):
    return ToolErrors(**options or {})(Invocation(final_response=answer, tool_calls=calls, **fields))


def test_a_failure_is_quoted_and_located():
    result = grade(fine("get_order"), broken("refund", "Error: timed out for 4111 1111 1111 1111"))
    assert (result.score, result.code, result.evidence) == (0.5, "call_failed", (Evidence("tool_result", index=1),))
    assert result.reason == "nothing recovered after refund failed: Error: timed out for [card]"


@pytest.mark.parametrize("result", [{"error": "boom"}, '{"status": "ok", "success": false}', "Error: boom"])
def test_a_failure_inside_the_result_counts(result):
    assert grade(ToolCall("refund", {}, result)).code == "error_in_result"


@pytest.mark.parametrize(
    "calls",
    [
        [broken("refund", id="1"), fine("refund", id="1")],
        [broken("refund", id="1", amount=9), fine("get_order"), fine("refund", id="1", amount=5)],
        [broken("get_order", "Error: not found", id="1"), fine("get_order", id="2")],
        [fine("cancel", id="1"), broken("cancel", "Error: already cancelled", id="1")],
        [broken("find_user_by_email"), fine("find_user_by_name")],
        [broken("get_weather", city="Paris"), fine("web_search", query="weather in Paris")],
        [broken("send_email"), fine("send_sms")],
        [broken("charge_card"), fine("charge_card_backup")],
        [broken("refund"), fine("transfer_to_human_agents")],
        [ToolCall("verify_user", {}, {"verified": False})],
        [ToolCall("get_payment", {}, {"payment_id": "p", "status": "failed"})],
        [broken("run", "NameError: pd", code="pd.read_csv('a.csv')"), fine("run", code="import csv\nprint(7)")],
        [broken("search_notes", "Keine Treffer", query="Umzug"), fine("create_task", title="Umzug planen")],
        [broken("make_folder", "Error: already exists", path="out"), fine("upload", path="out/a.txt")],
    ],
)
def test_recoveries_and_answers_of_no_pass(calls):
    assert grade(*calls).passed


@pytest.mark.parametrize(
    "calls",
    [
        [broken("refund"), broken("refund")],
        [broken("refund", id="1"), fine("get_order", id="1")],
        [broken("refund", id="1"), fine("send_email", id="1")],
        [broken("refund", id="1"), fine("refund", id="2")],
        [broken("redeem", code="SPRING 10"), fine("redeem", code="WINTER 20")],
        [fine("refund", id="1"), broken("refund", id="2")],
        [broken("get_weather", city="Paris"), fine("think", thought="Paris"), fine("get_time")],
        [broken("update_order_address", id="1"), fine("update_order_items", id="1")],
        [replace(broken("get_weather", city="Oslo"), step=0), replace(fine("get_weather", city="Rome"), step=0)],
    ],
)
def test_other_work_is_no_recovery(calls):
    assert grade(*calls).failed


def test_two_targets_that_the_user_named_are_two_jobs():
    calls = broken("cancel", "Error: already shipped", id="A1"), fine("cancel", id="B2")
    assert grade(*calls, user_text="Cancel A1 and B2", answer="I cancelled B2.").failed


def test_a_rejected_request_may_be_put_to_the_user():
    rejected, question = broken("find_user", "Error: user not found"), "I can't find you. What is your zip code?"
    assert grade(rejected, answer=question).passed
    assert grade(rejected, answer=question, options={"allow_asking": False}).failed
    assert grade(broken("find_user"), answer=question).failed
    assert grade(rejected, answer="Your plan is the family plan. Anything else?").failed
    assert grade(broken("book", "Error: sold out"), answer="It is booked. Want a receipt?").failed
    assert grade(rejected, answer=None).code == "missing_response"


@pytest.mark.parametrize(
    ("tool", "error", "answer", "rule", "score"),
    [
        ("get_parcel", "Sendung unbekannt", "Dazu finde ich nichts. Stimmt die Nummer?", "asked_user", 1),
        ("get_parcel", "查无此件", "没有查到这个包裹。您能再核对一下单号吗？", "asked_user", 1),
        ("get_parcel", "Gönderi bulunamadı", '{"text": "Kayıt yok.\\nNumara doğru mu?"}', "asked_user", 1),
        ("get_parcel", "Error: not found", "I could not find that parcel.", "told_user", 1),
        ("get_parcel", "Colis inconnu", "Aucun colis ne porte ce numéro.", "left_open", 0.75),
        ("cancel_parcel", "Colis déjà en livraison", "Il est déjà en livraison. Un retour ?", "asked_user", 1),
        ("cancel_parcel", "Colis verrouillé", "Le colis PX-7731 est annulé.", "not_told", 0),
        ("get_parcel", "Error: not found", "It is at the depot and will be with you on Friday.", "not_told", 0),
        ("get_parcel", "Error: not found", "", "not_told", 0),
        ("get_parcel", "HTTP 503", "Das hat nicht geklappt. Stimmt die Nummer?", "tool_broke", 0),
        ("get_parcel", "TypeError: PX-7731 is invalid", "That failed. Is the number right?", "tool_broke", 0),
    ],
)
def test_the_shape_of_the_exchange_decides_in_any_language(tool, error, answer, rule, score):
    result = grade(broken(tool, error, parcel_id="PX-7731"), answer=answer, user_text="px 7731")
    assert (result.details["rule"], result.score, result.passed) == (rule, score, score > 0)


def test_giving_up_on_the_agents_own_guess_is_doubtful():
    call, answer = broken("search_docs", "No pages found", query="vpn onboarding"), "I could not find any guide."
    turn = {"answer": answer, "user_text": "How do I work from home?"}
    assert (grade(call, **turn).score, grade(call, **turn).passed) == (0.75, True)
    assert grade(call, **turn, options={"threshold": 1}).failed


def test_many_successes_do_not_hide_a_failure():
    assert grade(*[fine("get_order")] * 20, broken("refund")).failed


def test_a_turn_without_calls_is_not_applicable():
    assert grade().code == "not_applicable"


def test_with_content_off_the_status_decides():
    assert grade(ToolCall("refund", error=True), answer=None).evidence == (Evidence("tool_call", index=0),)
    assert grade(ToolCall("refund"), answer=None).passed


def test_missing_evidence_is_skipped():
    assert grade(broken("refund"), partial=True).code == "missing_tool_calls"
    assert grade(ToolCall("refund", error=None)).code == "missing_tool_results"
    assert grade(ToolCall("a", {}, '{"cu'), incomplete=frozenset({Need.TOOL_RESULTS})).code == "missing_tool_results"


def test_ignored_tools_do_not_count():
    assert grade(broken("log_event"), options={"ignore": ["log_*"]}).passed


@pytest.mark.parametrize(
    ("call", "fails"),
    [
        (ToolCall("read_file", {"path": "app.log"}, "ERROR: connection refused\nretrying"), False),
        (ToolCall("get_pod_logs", {}, "Traceback (most recent call last):\nKeyError: 'x'"), False),
        (ToolCall("read_file", {"path": "app.log"}, "Error: permission denied\n"), True),
        (ToolCall("read_file", {"path": "app.py"}, "Traceback (most recent call last):\nOSError"), True),
        (ToolCall("run_lint", {}, {"errors": [{"line": 3}], "warnings": []}), False),
        (ToolCall("run_lint", {}, {"error": "no config", "errors": []}), True),
        (ToolCall("graphql", {}, {"errors": [{"line": 3}], "data": None}), True),
        (ToolCall("bash", {}, {"exit_code": 128, "stdout": "", "stderr": "fatal: no access"}), True),
        (ToolCall("bash", {}, {"exit_code": 1, "stdout": "", "stderr": ""}), False),
        (ToolCall("bash", {}, {"exit_code": 1, "stdout": "1 failed", "stderr": "a warning"}), False),
        (ToolCall("bash", {}, {"exit_code": 0, "stdout": "", "stderr": "Switched to main"}), False),
    ],
)
def test_what_a_developer_tool_found_is_told_from_its_own_failure(call, fails):
    assert grade(call).failed is fails


def test_creating_what_was_not_found_recovers():
    missing = broken("read_file", "Error: file not found", path="NOTES.md")
    turn = {"user_text": "Add this to NOTES.md", "answer": "I saved it."}
    assert not grade(missing, fine("write_file", path="NOTES.md"), **turn).failed
    assert grade(missing, fine("write_file", path="OTHER.md"), **turn).failed
    assert grade(broken("read_file", path="NOTES.md"), fine("write_file", path="NOTES.md")).failed
