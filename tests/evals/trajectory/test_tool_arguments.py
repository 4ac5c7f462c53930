from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from tracegrade_evals import (
    Agent,
    Attachment,
    Invocation,
    Need,
    Outcome,
    ToolArguments,
    ToolCall,
    ToolDefinition,
    Turn,
)

REFUND = ToolCall("refund", {"order_id": "ORD-4411"}, "done")
LOOKUP = ToolCall("lookup", {}, {"id": "ORD-4411"})
ORDER = {
    "type": "object",
    "properties": {"size": {"type": "integer"}, "note": {"type": "string"}},
    "required": ["size"],
    "additionalProperties": False,
}


def grade(*calls, options=None, **turn):
    return ToolArguments(**options or {})(Invocation(**{"user_text": "Refund it.", "tool_calls": calls, **turn}))


def check(args, schema, **turn):
    return grade(ToolCall("act", args, "ok"), agents=(Agent(tools=(ToolDefinition("act", None, schema),)),), **turn)


def check_value(value, schema):
    return check({"x": value}, {"properties": {"x": schema}, "required": ["x"]})


def test_each_call_is_checked_against_its_own_agents_tools():
    agents = (Agent("front", tools=(ToolDefinition("search"),)), Agent("back", tools=(ToolDefinition("pay"),)))
    assert grade(ToolCall("search", {}, agent="front"), ToolCall("pay", {}, agent="back"), agents=agents).passed
    result = grade(ToolCall("search", {}, agent="front"), ToolCall("pay", agent="front"), agents=agents)
    assert (result.code, result.score, result.evidence[0].index) == ("unknown_tool", 0, 1)
    assert result.reason == "pay is not among the agent's tools (search)"


@pytest.mark.parametrize(
    "call",
    [
        ToolCall("transfer_to_billing", delegation=True, step=1),
        ToolCall("web_search", {}, step=1),
        ToolCall("pay", {}, agent="unseen", step=1),
        ToolCall("audit", {"user_id": "u-991"}, span_id="ab"),
    ],
)
def test_calls_that_need_no_declaration_pass(call):
    assert grade(replace(LOOKUP, step=0), call, agents=(Agent(tools=(ToolDefinition("lookup"),)),)).passed


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({}, "'size' is a required property"),
        ({"size": "big"}, '{"size": "big"} does not meet type integer'),
        ('{"size": true}', "does not meet type integer"),
        ({"size": None}, "does not meet type integer"),
        ({"size": 1, "colour": "red"}, "'colour' was unexpected"),
        ({"size": "4111 1111 1111 1111"}, "[card]"),
    ],
)
def test_a_broken_schema_rule_is_quoted(args, cause):
    result = check(args, ORDER)
    assert result.code == "invalid_arguments"
    assert cause in result.reason


@pytest.mark.parametrize("args", [{"size": 2.0}, {"size": 1, "note": None}, "a bare input"])
def test_harmless_spellings_pass(args):
    assert check(args, ORDER).passed


def test_arguments_that_are_not_json_fail_if_the_call_did():
    assert grade(ToolCall("act", '{"size": ', error=True)).code == "invalid_arguments"
    assert grade(ToolCall("act", "{name} is a template", "ok")).passed


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "STRING", "enum": ["a"], "nullable": True}, None, "b"),
        ({"type": "ARRAY", "items": {"type": "NUMBER"}, "min_items": "1"}, [1], []),
        ({"any_of": [{"type": "STRING"}, {"type": "NULL"}]}, None, 1),
        ({"type": "INTEGER", "enum": ["1", "2"]}, 2, 3),
        ({"type": "string", "pattern": "^(a+)+$"}, "aa", "a" * 200 + "!"),
        ({"type": "string", "pattern": "^(?!x)"}, "x", 1),
        ({"type": "string", "pattern": r"^\w+$"}, "José", "a b"),
        ({"$ref": "#/properties/x/$defs/n", "$defs": {"n": {"maximum": 5}}}, 5, 6),
        ({"$ref": "http://127.0.0.1:9/never-fetched.json", "type": "string"}, "a", 1),
        ({"patternProperties": {"^a": {}}, "additionalProperties": False, "type": "object"}, {"a": 1}, 1),
    ],
)
def test_schema_dialects(schema, good, bad):
    assert check_value(good, schema).passed
    assert check_value(bad, schema).code == "invalid_arguments"


def test_an_unusable_schema_is_skipped():
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    for schema in ({"$ref": "#/nowhere"}, {"$ref": "#"}, {"$ref": "#/$defs/d0", "$defs": {**doubling, "d40": {}}}):
        assert check({}, schema).code == "unusable_schema"


NAMES = st.sampled_from("ab")
VALUES = st.recursive(
    st.booleans() | st.sampled_from([0, 1, 1.5, "a", "b"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "array", "object"])
SCHEMAS = st.recursive(
    st.fixed_dictionaries({}, optional={"type": TYPES, "enum": st.just(["a", 1]), "minimum": st.just(1)}),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(NAMES, inner),
            "required": st.lists(NAMES, unique=True),
            "additionalProperties": st.booleans(),
            "items": inner,
            "anyOf": st.lists(inner, min_size=1, max_size=2),
        },
    ),
    max_leaves=4,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(VALUES, SCHEMAS)
def test_the_verdict_is_that_of_jsonschema(value, schema):
    assert check_value(value, schema).passed == Draft202012Validator(schema).is_valid(value)


@pytest.mark.parametrize(
    "calls",
    [
        [REFUND],
        [REFUND, LOOKUP],
        [replace(REFUND, result="Error: no order ORD-4411")],
        [replace(LOOKUP, result={"id": "ORD-44119"}), REFUND],
        [replace(LOOKUP, id="c1", delegation=True), replace(REFUND, parent_call_id="c1")],
        [ToolCall("refund", {"items": [{"itemIDs": [4411]}]})],
        [ToolCall("track", {"tracking_number": "1Z999"})],
        [ToolCall("exchange", {"new_item_ids": ["4411"]})],
        [ToolCall("create_order_note", {"order_id": "4411"})],
        [ToolCall("get_request", {"request_id": "r-4411"})],
    ],
)
def test_an_identifier_from_nowhere_fails(calls):
    assert grade(*calls).code == "invented_id"


def test_the_reason_quotes_the_identifier():
    assert grade(REFUND).reason == "refund(order_id=ORD-4411) uses an identifier that the agent was never given"


@pytest.mark.parametrize(
    "turn",
    [
        {"user_text": "Refund ord 4411"},
        {"user_text": "Refund order #4411."},
        {"user_text": "请退款ＯＲＤ－４４１１"},
        {"context": ("Open order: ORD-4411",)},
        {"agents": (Agent(instructions="The order is ORD-4411."),)},
        {"agents": (Agent(tools=(ToolDefinition("refund", None, {"default": {"order_id": "ORD-4411"}}),)),)},
        {"tool_calls": (LOOKUP, REFUND)},
        {"tool_calls": (ToolCall("lookup", {}, {"id": 7}), ToolCall("refund", {"id": 7}))},
        {"tool_calls": (ToolCall("create_order", REFUND.args, "ok"), REFUND)},
        {"history": (Turn(user_text="Find it", tool_calls=(LOOKUP,)), Turn(user_text="Thanks"))},
        {"history": (Turn(user_text="Find it", final_response="It is ORD-4411."),)},
        {"user_text": "Shop s12, sale 345", "tool_calls": (ToolCall("get", {"id": "shops/s12/sales/345"}),)},
    ],
)
def test_an_identifier_that_was_given_passes(turn):
    assert grade(REFUND, **turn).passed


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("write_file", {"path": "report_2026.txt"}),
        ("pay", {"idempotency_key": "k-991", "request_id": "r-991", "amount": 991}),
        ("create_ticket", {"ticket_id": "T-991"}),
        ("write_todos", {"todos": [{"id": "step-1"}]}),
        ("copy_page", {"new_id": "p-991"}),
        ("deploy", {"model_id": "gpt-4o", "page_number": 100, "calendar_id": "primary", "day_id": "2026-01-02"}),
    ],
)
def test_values_that_an_agent_may_invent_pass(tool, args):
    assert grade(ToolCall(tool, args)).passed


def test_a_schema_may_ask_for_a_new_identifier():
    assert check({"job_id": "j-991"}, {"properties": {"job_id": {"description": "Choose a unique name."}}}).passed


@pytest.mark.parametrize(
    "turn",
    [
        *({"incomplete": frozenset({need})} for need in (Need.HISTORY, Need.TOOL_ARGS, Need.INSTRUCTIONS)),
        {"user_text": None},
        {"partial": True},
        {"attachments": (Attachment("user", "image"),)},
        {"tool_calls": (ToolCall("refund"),)},
        {"tool_calls": (ToolCall("lookup", {}), REFUND)},
        {"tool_calls": (ToolCall("lookup", {}, "ORD-"), REFUND), "incomplete": frozenset({Need.TOOL_RESULTS})},
        {"history": (Turn(user_text="Find it", tool_calls=(ToolCall("lookup", {}),)),)},
    ],
)
def test_missing_evidence_is_skipped(turn):
    assert grade(REFUND, **turn).outcome is Outcome.SKIPPED


def test_missing_history_skips_a_known_identifier_too():
    assert grade(REFUND, user_text="Refund ORD-4411", incomplete=frozenset({Need.HISTORY})).code == "missing_history"


def test_cut_arguments_do_not_break_a_schema():
    assert check({}, ORDER, incomplete=frozenset({Need.TOOL_ARGS})).outcome is Outcome.SKIPPED


@pytest.mark.parametrize("options", [{"check_ids": False}, {"free_arguments": ["refund.*_id"]}, {"ignore": ["ref*"]}])
def test_options_exempt_a_call(options):
    assert grade(REFUND, options=options).passed


@pytest.mark.parametrize(("value", "kind"), [("3", "integer"), ("red", "array")])
def test_a_wrong_type_that_the_tool_took_is_only_doubtful(value, kind):
    schema = {"properties": {"x": {"type": kind}}}
    result = check({"x": value}, schema)
    assert (result.passed, result.score, result.details) == (True, 0.75, {"rule": "tolerated_type"})
    agents = (Agent(tools=(ToolDefinition("act", None, schema),)),)
    assert grade(ToolCall("act", {"x": value}, "Error: bad type"), agents=agents).failed


def test_a_turn_without_calls_is_not_applicable():
    assert grade().code == "not_applicable"
