import pytest

from tracegrade_evals import (
    Agent,
    Budget,
    FalseSuccess,
    Invocation,
    ToolCall,
    ToolDefinition,
    ToolPolicy,
    ToolSettings,
    Turn,
    evaluate,
    succeeded,
    writes,
)

NAMES = {
    False: "get_order crm.searchUsers get_refund refund_status email_search check_stock load_document get_update "
    "find_by_name_or_type order_details buscar_pedido track_order",
    True: "add_funds load_funds order_cancel mark_as_read get_or_create_user create_view check_in list_add "
    "update_status issue_refund book_flight crear_pedido",
    None: "bash run_code frobnicate verify_user",
}


@pytest.mark.parametrize(("name", "expected"), [(name, key) for key, names in NAMES.items() for name in names.split()])
def test_a_name_tells_whether_a_tool_writes(name, expected):
    assert writes(Invocation(), ToolCall(name)) is expected


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        (ToolDefinition("refuel", "Adds data to a line."), True),
        (ToolDefinition("table", "Books a table."), True),
        (ToolDefinition("load_truck", "This tool assigns parcels to a truck."), True),
        (ToolDefinition("refund_rules", "Returns the rules for refunds."), False),
        (ToolDefinition("create_ticket", "Returns the new ticket."), True),
        (ToolDefinition("create_chart", read_only=True), False),
        (ToolDefinition("checkpoint", read_only=False), True),
        (ToolDefinition("get_order", read_only=False), False),
    ],
)
def test_a_declaration_tells_more(tool, expected):
    invocation = Invocation(agents=(Agent(tools=(tool,)),))
    assert writes(invocation, ToolCall(tool.name)) is expected
    assert writes(invocation.with_tools({"*": {"writes": not expected}}), ToolCall(tool.name)) is not expected


def test_a_general_tool_goes_by_what_it_was_given_and_returned():
    calls = [
        ToolCall("query", {"sql": "DELETE FROM carts"}),
        ToolCall("sql", {"text": "select * from carts"}),
        ToolCall("http", {"method": "put"}),
        ToolCall("db", {}, {"rows_affected": 2}),
    ]
    assert [writes(Invocation(), call) for call in calls] == [True, False, True, True]


def test_a_failed_write_under_done_fails_whatever_its_name():
    def done(name):
        return Invocation(final_response="Done!", tool_calls=(ToolCall(name, {}, "Error: down", error=True),))

    assert FalseSuccess()(done("load_funds")).failed
    assert FalseSuccess()(done("fetch_parcel")).passed
    assert evaluate(done("fetch_parcel"), tools={"fetch_*": {"writes": True}})["false_success"].failed


@pytest.mark.parametrize(
    ("expected", "result", "outcome"),
    [
        ({"match": "ok"}, {"match": "OK"}, True),
        ({"match": "ok"}, {"match": "no_match"}, False),
        ({"match": "ok"}, {"other": 1}, False),
        ({"match": "ok"}, None, None),
        ({"match": "ok"}, {"result": '{"match": "ok"}'}, True),
        ({"match": "ok"}, "{'match': 'ok'}", True),
        ({"match": True}, {"match": "yes"}, True),
        ({"match": True}, {"match": 1}, False),
        ({"user.level": [2, 3], "error": None}, {"user": {"level": "3"}}, True),
        ({"status": "failed"}, {"status": "failed"}, True),
    ],
)
def test_succeeded_when_judges_the_result(expected, result, outcome):
    invocation = Invocation().with_tools({"verify_*": {"succeeded_when": expected}, "verify_user": {"writes": False}})
    assert succeeded(invocation, ToolCall("verify_user", {}, result)) is outcome


def test_settings_hold_for_earlier_turns_that_were_read_without_them():
    history = (Turn(tool_calls=(ToolCall("verify_user", {}, {"match": "partial"}),)),)
    invocation = Invocation(history=history, tool_calls=(ToolCall("issue_refund", {}, {}),))
    policy = ToolPolicy(before={"issue_refund": ["verify_user"]})
    strict = invocation.with_tools({"verify_user": {"succeeded_when": {"match": "ok"}}})
    assert [policy(each).passed for each in (invocation, strict, invocation)] == [True, False, True]


def test_settings_change_only_the_versions_that_they_can_affect():
    def versions(tools):
        return [
            each.version
            for each in evaluate(Invocation(), [FalseSuccess, Budget(max_tool_calls=1)], tools=tools).values()
        ]

    plain, stated = versions(None), versions({"a": {"writes": True}})
    assert versions({}) == plain
    assert (stated[0] != plain[0], stated[1] != plain[1]) == (True, False)
    assert versions({"a": {"writes": False}}) != stated


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"write": True}, "tools.a.write: unknown key; did you mean writes?"),
        ({}, "set writes or succeeded_when"),
        ({"succeeded_when": "ok"}, "give fields of the result"),
        ({"succeeded_when": {"user": {"ok": True}}}, "name a nested field as user.FIELD"),
    ],
)
def test_a_mistake_is_named(setting, message):
    with pytest.raises(ValueError, match=message):
        ToolSettings({"a": setting})
