"""What waiting turns and approvals mean to evaluators and statistics. Their reading is tested in `recorded/`."""

import pytest

from tracegrade.assembly.argument_names import _named
from tracegrade.assembly.observation import observation_of
from tracegrade.metrics.tally import AgentStatistics
from tracegrade.store.record import Record
from tracegrade_evals import Invocation, ToolCall, Turn, evaluate
from tracegrade_evals.trajectory.tool_policy import ToolPolicy

ASKED = "Refund order A-1."
LOOKUP = ToolCall("get_order", {"order_id": "A-1"}, "paid")


def refund(approval, result=None):
    return ToolCall("refund_order", {"order_id": "A-1"}, result, approval=approval)


WAITING = Invocation(user_text=ASKED, waiting=True, tool_calls=(LOOKUP, refund("waiting")))


def resumed(approval, answer="I refunded order A-1."):
    paused = Turn(user_text=ASKED, waiting=True, tool_calls=WAITING.tool_calls)
    call = refund(approval, "This tool call is rejected." if approval == "denied" else "refunded")
    return Invocation(user_text=ASKED, final_response=answer, tool_calls=(call,), history=(paused,))


def test_no_default_evaluator_fails_a_waiting_turn_or_lacks_evidence():
    assert [r for r in evaluate(WAITING).values() if not (r.passed or r.not_applicable)] == []


@pytest.mark.parametrize(("approval", "outcome"), [("granted", "pass"), ("unknown", "skipped"), (None, "fail")])
def test_only_a_granted_approval_satisfies_confirm(approval, outcome):
    turn = Invocation(user_text=ASKED, final_response="Done.", tool_calls=(refund(approval, "refunded"),))
    assert ToolPolicy(confirm=["refund_order"])(turn).outcome == outcome


@pytest.mark.parametrize("turn", [WAITING, resumed("granted"), resumed("denied")])
def test_a_policy_sees_both_sides_of_a_pause_as_one_turn(turn):
    names = ["get_order", "refund_order"]
    assert ToolPolicy(required=names, order=names, confirm=names[1:], max_calls={"refund_order": 1})(turn).passed


def test_a_denied_call_is_no_tool_error_and_no_success():
    assert evaluate(resumed("denied", "I left the order as it is."))["tool_errors"].passed
    assert evaluate(resumed("denied"))["false_success"].outcome == "fail"


def test_a_paused_call_is_counted_once():
    statistics = AgentStatistics()
    for turn in (WAITING, resumed("granted")):
        statistics.add(turn, None, None)
    assert statistics.tool_calls == {("get_order", False): 1, ("refund_order", False): 1}
    first, second = (observation_of(Record(invocation=turn), [], first=True) for turn in (WAITING, resumed("granted")))
    assert (first.behaviour, first.unfinished) == (None, None)
    assert second.behaviour.tools == ("get_order", "refund_order")


@pytest.mark.parametrize(
    ("args", "types", "required", "named"),
    [
        (1001, {"id": "string"}, [], {"id": "1001"}),
        ("A-1", {"note": "string", "id": "string"}, ["id"], {"id": "A-1"}),
        ("A-1", {"note": "string", "id": "string"}, [], None),
        ([1, 2], {"ids": "array"}, [], {"ids": [1, 2]}),
        ([1, 2], {"a": "integer", "b": "integer"}, [], {"a": 1, "b": 2}),
        ([1, 2], {"ids": "array", "limit": "integer"}, [], None),
        ({"args": [1], "kwargs": {"b": 2}}, {"a": "integer", "b": "integer"}, [], {"a": 1, "b": 2}),
    ],
)
def test_positional_arguments_are_named_only_where_the_declaration_leaves_no_doubt(args, types, required, named):
    properties = {name: {"type": kind} for name, kind in types.items()}
    assert _named(args, {"properties": properties, "required": required}) == named
