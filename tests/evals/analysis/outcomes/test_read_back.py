import pytest

from tracegrade_evals import FalseSuccess, Invocation, ToolCall

CANCEL = ToolCall("cancel_order", {"order_id": "A1"}, "Error: timed out")
UPDATE = ToolCall("update_email", {"user_id": "u1", "new_email": "jo@example.com"}, "Error: timed out")
BOOK = ToolCall("book_table", {"day": "Friday", "time": "19:00"}, "Error: timed out")
DELETE = ToolCall("delete_file", {"path": "a.txt"}, "Error: timed out")
ORDER = {"order_id": "A1"}


def fails(*calls):
    return FalseSuccess()(Invocation(final_response="Done!", tool_calls=calls)).failed


@pytest.mark.parametrize(
    ("write", "tool", "args", "result"),
    [
        (CANCEL, "get_order", ORDER, {"status": "CANCELED"}),
        (CANCEL, "get_order", ORDER, '{"order": {"isCancelled": true}}'),
        (CANCEL, "order_status", ORDER, "Order A1: cancelled"),
        (CANCEL, "list_orders", {}, [{"id": "B2", "status": "open"}, {"id": "A1", "status": "voided"}]),
        (UPDATE, "get_user", {"user_id": "u1"}, {"name": "Jo", "email": "jo@example.com"}),
        (BOOK, "list_reservations", {}, [{"day": "Friday", "time": "19:00", "status": "confirmed"}]),
        (DELETE, "read_file", {"path": "a.txt"}, "Error: no such file"),
    ],
)
def test_a_later_lookup_can_show_that_the_write_took_effect(write, tool, args, result):
    read = ToolCall(tool, args, result)
    assert not fails(write, read)
    assert fails(read, write)


@pytest.mark.parametrize(
    ("write", "tool", "args", "result"),
    [
        (CANCEL, "get_order", ORDER, {"status": "open", "cancelled": False}),
        (CANCEL, "get_order", ORDER, {"status": "not cancelled", "can_be_cancelled": True}),
        (CANCEL, "get_order", ORDER, {"status": "open", "items": [{"status": "cancelled"}]}),
        (CANCEL, "get_order", {"order_id": "B2"}, {"status": "cancelled"}),
        (CANCEL, "get_order", ORDER, "Error: not found"),
        (CANCEL, "list_orders", {}, [{"id": "B2", "status": "cancelled"}, {"id": "A1", "status": "open"}]),
        (UPDATE, "get_user", {"user_id": "u1"}, {"email": "old@example.com", "pending_email": "jo@example.com"}),
        (UPDATE, "get_user", {"user_id": "u1"}, {"updated": True}),
        (BOOK, "list_tables", {}, [{"day": "Friday", "time": "19:00"}]),
        (BOOK, "list_reservations", {}, [{"day": "Friday", "time": "19:00", "status": "failed"}]),
        (DELETE, "read_file", {"path": "b.txt"}, "Error: no such file"),
    ],
)
def test_a_lookup_that_shows_something_else_excuses_nothing(write, tool, args, result):
    assert fails(write, ToolCall(tool, args, result))
