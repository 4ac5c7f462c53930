import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals import Analysis, Invocation, ToolCall
from tracegrade_evals.analysis.outcomes.calls import failed, succeeded

ANALYSIS = Analysis(Invocation())


@pytest.mark.parametrize(
    "result",
    [
        "Error: no such user",
        "ValueError: bad id",
        "Error executing tool verify_user: boom",
        "An error occurred while running the tool.",
        "Verification failed.",
        "503 Service Unavailable",
        {"error": "no such user"},
        {"error": {"code": 7}},
        {"errors": [{"message": "no"}]},
        {"success": False},
        {"status": "FAILED"},
        {"statusCode": 500},
        {"result": "Error: no such user"},
        {"isError": True, "content": []},
        {"isError": False, "content": [{"type": "text", "text": '{"ok": false}'}]},
        '{"error": "cut sho',
    ],
)
def test_a_failure_reported_inside_the_result_counts(result):
    call = ToolCall("verify_user", {}, result)
    assert failed(ANALYSIS, call)
    assert succeeded(ANALYSIS, call) is False


@pytest.mark.parametrize(
    "result",
    [
        {"verified": False},
        {"isVerified": "false"},
        {"valid": False},
        {"status": "denied"},
        False,
        "User is not verified",
    ],
)
def test_a_no_is_neither_a_failure_nor_a_success(result):
    call = ToolCall("verify_user", {}, result)
    assert (failed(ANALYSIS, call), succeeded(ANALYSIS, call)) == (False, False)


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("verify_user", {"verified": True, "approved": False, "error": None, "errors": []}),
        ("verify_user", {"error": "none", "error_code": 0}),
        ("verify_user", "No errors found"),
        ("verify_user", ""),
        ("search_docs", "Error handling is described in chapter 3"),
        ("get_payment", {"payment_id": "p1", "status": "failed"}),
        ("get_user", {"name": "A", "verified": False}),
        ("list_jobs", [{"error": "disk full"}]),
        ("fit_model", {"error": 0.02}),
    ],
)
def test_data_that_speaks_of_failure_is_a_success(tool, result):
    assert succeeded(ANALYSIS, ToolCall(tool, {}, result)) is True


def test_a_failed_lookup_that_echoes_the_id_is_a_failure():
    assert failed(ANALYSIS, ToolCall("get_order", {}, {"id": "A1", "error": "not found", "retry": False}))


@pytest.mark.parametrize(("error", "outcome"), [(False, True), (True, False), (None, None)])
def test_with_no_result_the_flag_decides(error, outcome):
    assert succeeded(ANALYSIS, ToolCall("verify_user", error=error)) is outcome


KEYS = st.sampled_from(["error", "status", "result", "content", "text", "type", "isError", "verified", "ok", "id"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=6))
def test_any_json_is_judged_the_same_when_wrapped(result):
    assert succeeded(ANALYSIS, ToolCall("act", {}, result)) == succeeded(
        ANALYSIS, ToolCall("act", {}, {"output": result})
    )


@pytest.mark.parametrize(
    ("result", "fails"),
    [
        ("HTTP/2 502\ncontent-type: text/html", True),
        ("HTTP/1.0 409 Conflict", True),
        ("Status: 422 Unprocessable Entity", True),
        ("fatal: not a git repository", True),
        ("bash: line 1: helm: command not found", True),
        ({"code": 429, "message": "slow down", "data": None}, True),
        ({"rc": 2, "stdout": "", "stderr": "no such unit"}, True),
        ({"code": 127, "stderr": "helm: not found"}, True),
        ({"exit": 3, "stderr": "refused"}, True),
        ("HTTP/1.1 201 Created", False),
        ("HTTP/1.1 401 Unauthorized\n\nHTTP/1.1 200 OK", False),
        ("409 conflicts resolved", False),
        ("Fatal: A Novel", False),
        ({"code": 200, "message": "fine"}, False),
        ({"code": 403}, False),
        ({"code": 437, "message": "Use it at the door"}, False),
        ({"code": 404, "message": "Your room", "floor": 4}, False),
        ({"code": 500, "message": "Ledger account added"}, False),
        ({"code": 410, "message": "Coupon created"}, False),
        ({"code": 409, "message": "Coupon already created"}, True),
        ({"exit": 12, "road": "A9"}, False),
        ({"exit": 0, "stderr": "Switched to branch main"}, False),
        ({"rc": 1, "stdout": "2 files differ", "stderr": "warning"}, False),
    ],
)
def test_status_lines_and_codes_are_told_from_data(result, fails):
    assert failed(ANALYSIS, ToolCall("act", {"account": "500"}, result)) is fails


def test_a_code_that_was_asked_for_is_data():
    assert succeeded(ANALYSIS, ToolCall("get_area_code", {}, {"code": 408, "detail": "San Jose"}))


def test_a_wide_result_is_read_like_any_other():
    assert failed(ANALYSIS, ToolCall("act", {}, {f"field{n}": n for n in range(50)} | {"ok": False}))


def test_a_status_line_that_was_asked_for_is_data():
    assert succeeded(ANALYSIS, ToolCall("shell", {"command": "curl -sI example.com/old"}, "HTTP/2 404"))
    assert failed(ANALYSIS, ToolCall("shell", {"command": "curl -i -X PUT example.com/old"}, "HTTP/2 404"))
