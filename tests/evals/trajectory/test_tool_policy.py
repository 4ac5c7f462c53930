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
        ({"allowed": []}, "", "a", "tool_not_allowed"),
        ({"before": {"c": ["a", "b"]}}, "bac", "acb", "prerequisite_unmet"),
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
        turn(),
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
