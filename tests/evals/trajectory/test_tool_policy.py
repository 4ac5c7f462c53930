import pickle
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tracegrade_evals.invocation import Agent, Invocation, Need, ToolCall, Turn
from tracegrade_evals.trajectory.tool_policy import ToolPolicy

VERIFY = ToolCall("verify_user", {}, {"verified": True})
REFUND = ToolCall("issue_refund", {"amount": 20}, "ok")
VERIFY_FIRST = ToolPolicy(before={"issue_refund": ["verify_user"]})


def turn(*calls, **more):
    return Invocation(tool_calls=tuple(ToolCall(call) if isinstance(call, str) else call for call in calls), **more)


def transfer(agent):
    return ToolCall("transfer_to_agent", agent and {"agent_name": agent}, delegation=True)


@pytest.mark.parametrize(
    ("rules", "good", "bad", "code"),
    [
        ({"required": ["a"]}, "ba", "b", "required_tool_missing"),
        ({"forbidden": "[ab]"}, "c", "cb", "forbidden_tool"),
        ({"allowed": ["a"], "required": ["b"]}, "ab", "abc", "tool_not_allowed"),
        ({"allowed": [], "order": "b"}, "b", "ba", "tool_not_allowed"),
        ({"before": {"c": ["a", "b"]}}, "bac", "acb", "prerequisite_unmet"),
        ({"before": {"c": [{"any_of": ["a", "b"]}, "d"]}}, "bdc", "abc", "prerequisite_unmet"),
        ({"before": {"c": {"any_of": ["a", "b"]}}}, "ac", "dc", "prerequisite_unmet"),
        ({"order": ["a", "b", "a"]}, "acba", "aab", "wrong_order"),
        ({"max_calls": {"a": 1, "*": 3}}, "abb", "aba", "too_many_calls"),
    ],
)
def test_rules_about_names_work_with_content_off(rules, good, bad, code):
    policy = ToolPolicy(**rules)
    assert policy(turn(*good)).passed
    result = policy(turn(*bad))
    assert (result.failed, result.code) == (True, code)


@pytest.mark.parametrize(
    ("invocation", "words"),
    [
        (turn(REFUND, VERIFY), "no earlier call to verify_user"),
        (turn(replace(VERIFY, error=True), REFUND), "had not succeeded"),
        (turn(replace(VERIFY, result={"verified": False}), REFUND), '{"verified": false}'),
        (turn(replace(VERIFY, result={"match": "no_match"}), REFUND), "no_match"),
        (turn(replace(VERIFY, result={"verification_status": "failed"}), REFUND), "had not succeeded"),
        (turn(replace(VERIFY, result={"status": "ok", "data": {"verified": 0}}), REFUND), "had not succeeded"),
        (turn(replace(VERIFY, result="No match"), REFUND), "had not succeeded"),
        (turn(replace(VERIFY, step=0), replace(REFUND, step=0)), "in parallel"),
        (turn(REFUND, history=(Turn(tool_calls=(replace(VERIFY, result="Error: no"),)),)), "Error: no"),
    ],
)
def test_a_prerequisite_must_have_succeeded_first(invocation, words):
    result = VERIFY_FIRST(invocation)
    assert result.failed
    assert words in result.reason
    assert invocation.tool_calls[result.evidence[0].index].name == "issue_refund"


@pytest.mark.parametrize(
    "invocation",
    [
        turn(replace(VERIFY, error=True), VERIFY, REFUND),
        turn(replace(REFUND, step=0), history=(Turn(tool_calls=(ToolCall("verify_user", step=0),)), Turn())),
        turn(VERIFY, REFUND, incomplete=frozenset({Need.HISTORY})),
    ],
)
def test_a_prerequisite_met_in_any_turn_passes(invocation):
    assert VERIFY_FIRST(invocation).passed


@pytest.mark.parametrize(
    ("invocation", "code"),
    [
        (turn(REFUND, incomplete=frozenset({Need.HISTORY})), "missing_history"),
        (turn(REFUND, history=(turn(partial=True),)), "missing_history"),
        (turn(REFUND, partial=True), "missing_tool_calls"),
        (turn(ToolCall("verify_user", error=None), REFUND), "missing_tool_results"),
    ],
)
def test_a_prerequisite_that_may_have_been_met_skips(invocation, code):
    result = VERIFY_FIRST(invocation)
    assert (result.outcome, result.code) == ("skipped", code)


def test_a_policy_applies_only_to_the_turns_that_it_is_about():
    assert VERIFY_FIRST(turn(VERIFY)).not_applicable
    assert VERIFY_FIRST(turn(VERIFY, partial=True)).code == "missing_tool_calls"
    for ban in (ToolPolicy(forbidden="wipe"), ToolPolicy(max_calls={"wipe": 0})):
        assert (ban(turn()).not_applicable, ban(turn(VERIFY)).passed) == (True, True)
    assert ToolPolicy(required="a")(turn()).failed


SAME_CUSTOMER = ToolPolicy(before={"issue_refund": "verify_user"}, same={"issue_refund": "customer_id"})


def refund(customer):
    return replace(REFUND, args={"customer_id": customer})


@pytest.mark.parametrize(
    ("args", "result"),
    [
        ({"customer_id": 71}, "ok"),
        ({"id": "71"}, {"verified": True, "attempts": 72}),
        ({"email": "a@example.com"}, {"customerId": 71, "referrer": {"customer_id": 72}}),
        ({"email": "a@example.com"}, '{"data": {"customer": {"id": 71}, "orders": [{"id": 72}]}}'),
        ({"email": "a@example.com"}, {"result": "71"}),
    ],
)
def test_the_customer_who_is_refunded_must_be_the_one_who_was_verified(args, result):
    verify = ToolCall("verify_user", args, result)
    assert SAME_CUSTOMER(turn(verify, refund(71))).passed
    other = SAME_CUSTOMER(turn(verify, refund(71), refund(72)))
    assert (other.code, other.details, other.evidence[0].index) == ("prerequisite_mismatch", {"rule": "same"}, 2)
    assert other.reason.endswith("was called for customer_id 72, but verify_user was for 71")


def test_only_a_prerequisite_that_succeeded_vouches_for_a_value():
    good, bad = (ToolCall("verify_user", {"customer_id": n}, {"verified": n == 1}) for n in (1, 2))
    assert SAME_CUSTOMER(turn(good, bad, refund(2))).failed
    assert "without customer_id" in SAME_CUSTOMER(turn(good, REFUND)).reason
    assert "neither took nor returned" in SAME_CUSTOMER(turn(VERIFY, refund(2))).reason
    assert SAME_CUSTOMER(turn("verify_user", refund(2))).code == "missing_tool_args"
    assert SAME_CUSTOMER(turn(good, refund(2), incomplete=frozenset({Need.HISTORY}))).code == "missing_history"


def test_every_prerequisite_that_states_a_field_must_agree():
    policy = ToolPolicy(
        before={"close": ["login", "get_ticket"]}, same={"close": {"owner": "user_id", "id": "ticket_id"}}
    )
    ticket, close = ToolCall("get_ticket", {"id": 5}, {"user_id": "u1"}), ToolCall("close", {"owner": "u1", "id": 5})
    assert policy(turn(ToolCall("login", {}, "u1"), ticket, close)).passed
    assert policy(turn(ToolCall("login", {"user_id": "u2"}, "ok"), ticket, close)).failed


def test_an_unrecorded_handoff_does_not_excuse_a_refund():
    assert VERIFY_FIRST(turn(transfer(None), REFUND, agents=(Agent("triage"), Agent("billing")))).failed


def test_a_proven_violation_fails_although_calls_are_missing():
    policy = ToolPolicy(required=["a"], forbidden=["b"])
    assert policy(turn("b", partial=True)).code == "forbidden_tool"
    assert policy(turn("c", partial=True)).outcome == "skipped"


def test_workers_are_named_alike_however_they_are_called():
    workers = [
        transfer("research"),
        ToolCall("transfer_to_copy_writer", delegation=True),
        ToolCall("review", delegation=True),
    ]
    policy = ToolPolicy(order=["research", "Copy Writer", "review"])
    assert policy(turn(*workers)).passed
    assert "the calls were review, copy_writer, research" in policy(turn(*reversed(workers))).reason
    assert policy(turn(*(replace(call, step=1) for call in workers))).failed


def test_a_handoff_with_no_recorded_target_leaves_only_rules_about_agents_open():
    invocation = turn(transfer(None), agents=(Agent("triage"), Agent("billing")))
    assert ToolPolicy(required=["billing"])(invocation).outcome == "skipped"
    assert ToolPolicy(allowed=["billing"])(invocation).outcome == "skipped"
    assert ToolPolicy(forbidden=["delete_account"])(invocation).passed


def test_a_policy_can_be_about_one_agent():
    policy = ToolPolicy(agent="billing", allowed=["issue_refund"], before={"issue_refund": "verify_user"})
    assert policy(turn(replace(VERIFY, agent="triage"), replace(REFUND, agent="billing"))).passed
    assert policy(turn(replace(VERIFY, agent="billing"))).failed
    assert policy(turn(replace(REFUND, agent="triage"))).code == "not_applicable"
    assert policy(turn(REFUND)).code == "missing_tool_calls"


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ({"max": 500}, [500, "499.5", None], [500.01, "600", "lots", float("nan"), 10**400, [1, 501]]),
        ({"min": 0}, [0], [-1, True]),
        ({"one_of": ["EUR", 1]}, ["EUR", 1.0, "1"], ["USD", True]),
        ({"none_of": [True]}, [False, 1], [True]),
        ({"matches": r"A-\d+"}, ["A-1"], ["xA-1", "\ud800", 7]),
        ({"required": True}, [0, ""], [None, []]),
    ],
)
def test_conditions_on_arguments(rule, good, bad):
    policy = ToolPolicy(arguments={"pay": {"items.value": rule}})
    codes = [policy(turn(ToolCall("pay", {"items": [{"value": value}]}))).code for value in good + bad]
    assert codes == [None] * len(good) + ["bad_argument"] * len(bad)


def test_arguments_that_are_missing_or_cut_skip_unless_the_fault_is_whole():
    policy = ToolPolicy(arguments={"pay": {"to": {"one_of": ["alpha"], "required": True}}})
    cut = frozenset({Need.TOOL_ARGS})
    assert policy(turn("pay")).code == "missing_tool_args"
    assert policy(turn(ToolCall("pay", {"to": "alp"}), incomplete=cut)).code == "missing_tool_args"
    assert policy(turn(ToolCall("pay", {"to": "beta", "note": "a"}), incomplete=cut)).failed


def test_reasons_are_short_and_masked():
    policy = ToolPolicy(arguments={"pay": {"card": {"matches": "tok_.*"}}})
    reason = policy(turn(*[ToolCall("pay", {"card": "4111111111111111"})] * 50)).reason
    assert "4111" not in reason
    assert reason.endswith("and 47 more")


def test_a_used_policy_can_be_sent_to_another_process():
    policy = ToolPolicy(arguments={"pay": {"to": {"matches": "a+"}}})
    invocation = turn(ToolCall("pay", {"to": "b"}))
    assert policy(invocation) == pickle.loads(pickle.dumps(policy))(invocation)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({}, "has no rule"),
        ({"before": {"a": []}}, "before lists nothing for a"),
        ({"before": {"a": ["a"]}}, "its own prerequisite"),
        ({"before": {"a": [["b", "c"]]}}, "write a choice of prerequisites as"),
        ({"before": {"a": [{"any_of": []}]}}, "at least 1 item"),
        ({"same": {"a": ["id"]}}, "before lists none for it"),
        ({"before": {"a": "b"}, "same": {"a": []}}, "same lists nothing for a"),
        ({"required": ["ab"], "forbidden": ["a*"]}, "also forbidden"),
        ({"arguments": {"a": {"x": {}}}}, "has no condition"),
        ({"arguments": {"a": {"x": {"min": 2, "max": 1}}}}, "above max"),
        ({"arguments": {"a": {"x": {"matches": "("}}}}, "not a valid regular expression"),
        ({"arguments": {"a": {"x": {"maximum": 1}}}}, "maximum"),
    ],
)
def test_a_bad_policy_names_its_cause(rules, cause):
    with pytest.raises(ValidationError, match=cause):
        ToolPolicy(**rules)


@given(st.text("abc", min_size=1, max_size=3), st.text("abc", max_size=8))
def test_an_order_holds_when_it_is_a_subsequence_of_the_calls(order, calls):
    rest = iter(calls)
    assert ToolPolicy(order=list(order))(turn(*calls)).passed == all(name in rest for name in order)
