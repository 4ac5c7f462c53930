from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from tracegrade_evals import Budget, Invocation, Need, Outcome, ToolCall, Usage

START = datetime(2026, 1, 1, tzinfo=UTC)
TURN = Invocation(
    tool_calls=(ToolCall("search"),) * 4,
    usage=Usage(5, 900, 100),
    started_at=START,
    ended_at=START + timedelta(seconds=8),
)
LIMITS = [
    ("max_tool_calls", 4, "too_many_tool_calls"),
    ("max_model_calls", 5, "too_many_model_calls"),
    ("max_tokens", 1000, "too_many_tokens"),
    ("max_input_tokens", 900, "too_many_tokens"),
    ("max_output_tokens", 100, "too_many_tokens"),
    ("max_seconds", 8, "too_slow"),
]


@pytest.mark.parametrize(("option", "used", "code"), LIMITS)
def test_a_limit_may_be_reached_but_not_passed(option, used, code):
    assert Budget(**{option: used})(TURN).passed
    result = Budget(**{option: used - 1})(TURN)
    assert (result.outcome, result.code, result.score) == (Outcome.FAIL, code, (used - 1) / used)


@pytest.mark.parametrize(("option", "used", "code"), LIMITS)
def test_a_partial_trace_can_fail_but_not_pass(option, used, code):
    partial = replace(TURN, partial=True)
    assert Budget(**{option: used})(partial).outcome is Outcome.SKIPPED
    assert Budget(**{option: used - 1})(partial).code == code


def test_the_worst_overrun_leads_and_the_extra_calls_are_the_evidence():
    result = Budget(max_tool_calls=2, max_tokens=250)(TURN)
    assert result.reason == "the turn took 1,000 tokens, over the limit of 250; 4 tool calls, over the limit of 2"
    assert (result.code, [evidence.index for evidence in result.evidence]) == ("too_many_tokens", [2, 3])


def test_only_what_is_limited_must_be_recorded():
    assert Budget(max_tool_calls=0)(Invocation()).passed
    assert Budget(max_seconds=1)(Invocation()).code == "missing_times"
    assert Budget(max_tokens=99)(Invocation(usage=Usage(1, 10, None))).code == "missing_usage"
    assert Budget(max_tokens=5000)(replace(TURN, incomplete=frozenset({Need.USAGE}))).code == "missing_usage"


def test_a_budget_without_a_limit_is_an_error():
    with pytest.raises(ValidationError, match="the budget has no limit; give at least one of max_tool_calls"):
        Budget()
