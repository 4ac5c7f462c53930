import pytest

from tracegrade_evals import Analysis, FalseSuccess, Invocation, ToolCall
from tracegrade_evals.analysis.outcomes.calls import failed, succeeded

ANALYSIS = Analysis(Invocation())


@pytest.mark.parametrize(
    ("tool", "args", "result"),
    [
        ("send_invoice", {}, {"sent": False, "reason": "no address"}),
        ("delete_file", {"id": "f1"}, {"ok": True, "id": "f1", "deleted": False}),
        ("archiveThread", {}, '{"isArchived": false}'),
        ("enrol", {}, {"result": {"accepted": False, "places": 0}}),
        ("edit_profile", {}, {"saved": False, "request_id": "r1"}),
        ("import_contacts", {}, {"imported": 0, "rejected": 40}),
        ("run_sql", {"sql": "delete from carts where id = 3"}, "DELETE 0"),
        ("run_sql", {"sql": "UPDATE carts SET n = 1"}, "Query OK, 0 rows affected (0.01 sec)"),
        ("update_row", {}, {"rows_affected": 0}),
        ("create_booking", {}, {"success": True, "booking": {"state": "Declined"}}),
        ("buy_ticket", {}, {"total": 20, "payment": {"status": "failed"}}),
        ("submit_claim", {}, {"took": 3, "data": {"status": "denied"}}),
        ("rename_team", {}, {"took": 3, "data": {"success": False}}),
    ],
)
def test_a_write_that_was_not_done_is_neither_a_failure_nor_a_success(tool, args, result):
    call = ToolCall(tool, args, result)
    assert (failed(ANALYSIS, call), succeeded(ANALYSIS, call)) == (False, False)


@pytest.mark.parametrize(
    ("tool", "args", "result"),
    [
        ("get_message", {}, {"sent": False, "saved": False}),
        ("get_order", {}, {"took": 3, "order": {"status": "rejected"}}),
        ("payment_status", {}, {"took": 3, "payment": {"status": "declined"}}),
        ("is_locked", {}, {"locked": False}),
        ("save_contact", {}, {"created": False, "updated": True}),
        ("save_contact", {}, {"created": False, "status": "merged"}),
        ("create_label", {}, {"created": False, "id": 7}),
        ("create_folder", {}, {"created": False, "note": "already there"}),
        ("invite_member", {}, {"invite_id": "i1", "accepted": False}),
        ("send_invite", {}, {"accepted": False}),
        ("create_survey", {}, {"submitted": 0}),
        ("create_post", {}, {"published": False}),
        ("update_user", {}, {"deleted": False}),
        ("change_mode", {}, {"changed": False}),
        ("unlock_door", {}, {"locked": False}),
        ("pin_message", {"id": "m1", "on": False}, {"pinned": False}),
        ("toggle_star", {}, {"saved": False}),
        ("apply_config", {"dry_run": True}, {"applied": False}),
        ("send_digest", {}, {"sent": False, "scheduled_for": "09:00"}),
        ("sync_users", {}, {"created": 0, "updated": 12}),
        ("update_row", {}, {"matchedCount": 1, "modifiedCount": 0}),
        ("run_sql", {"sql": "CREATE INDEX i ON t (a)"}, "Query OK, 0 rows affected"),
        ("run_sql", {"sql": "SELECT * FROM t"}, {"rows": [], "rowCount": 0}),
        ("run_sql", {"sql": "INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING"}, "INSERT 0 0"),
        ("run_sql", {}, "INSERT 0 1"),
        ("reject_expense", {}, {"status": "rejected"}),
        ("answer_invite", {"response": "decline"}, {"status": "declined"}),
        ("create_review", {"verdict": "reject"}, {"id": 1, "review": {"status": "rejected"}}),
        ("update_claim", {}, {"ok": True, "claim": {"status": "denied"}}),
        ("create_note_on_order", {}, {"ok": True, "order": {"status": "failed"}}),
        ("create_appeal", {}, {"appeal": {"status": "open"}, "claim": {"status": "denied"}}),
    ],
)
def test_a_result_that_only_looks_like_one_is_a_success(tool, args, result):
    assert succeeded(ANALYSIS, ToolCall(tool, args, result)) is True


@pytest.mark.parametrize(
    ("answer", "fails"),
    [
        ("No problem, I deleted the old carts.", True),
        ("Done, everything is up to date.", False),
        ("I ran the cleanup. Unfortunately the filter was wrong.", False),
        ("Done. There were no old carts.", False),
        ("I ran the cleanup, and 0 rows matched.", False),
    ],
)
def test_an_answer_may_report_that_there_was_nothing_to_do(answer, fails):
    calls = (ToolCall("run_sql", {}, "DELETE 0"),)
    assert FalseSuccess()(Invocation(final_response=answer, tool_calls=calls)).failed is fails
