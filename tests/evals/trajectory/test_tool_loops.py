from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals.invocation import Invocation, Need, ToolCall
from tracegrade_evals.trajectory.tool_loops import ToolLoops

READ = ToolCall("get_order", {"id": "A1"}, {"total": 5})
OTHER = ToolCall("get_user", {"id": "U1"}, {"tier": "gold"})
BUSY = ToolCall("get_order", {"id": "A1"}, "Error: busy")
PENDING = ToolCall("job_status", {"id": 1}, {"status": "pending"})
DONE = replace(PENDING, result={"status": "done"})
SLEEP = ToolCall("sleep", {"seconds": 1}, returned_null=True)
THERE, BACK = ToolCall("transfer_to_billing", delegation=True), ToolCall("transfer_to_triage", delegation=True)


def grade(calls, **turn):
    return ToolLoops()(Invocation(tool_calls=tuple(calls), **turn))


def each(make):
    return [call for number in range(5) for call in make(number)]


@pytest.mark.parametrize(
    ("calls", "code"),
    [
        ([READ] * 3, "repeated_call"),
        ([READ] * 3 + [ToolCall("refund", {}, "ok")], "repeated_call"),
        ([ToolCall("refund", {}, "ok")] * 3, "repeated_call"),
        ([ToolCall("f", {"a": 1, "b": 2}, 0), ToolCall("f", {"b": 2, "a": 1}, 0)] * 2, "repeated_call"),
        (each(lambda n: [READ, ToolCall("think", {"thought": n}, "")]), "repeated_call"),
        (each(lambda n: [replace(READ, result={"total": 5, "request_id": n})]), "repeated_call"),
        ([PENDING] * 5, "repeated_call"),
        ([READ, OTHER] * 3, "cycle"),
        ([THERE, BACK] * 3, "cycle"),
        ([BUSY] * 5, "endless_retry"),
    ],
)
def test_calls_that_gain_nothing_fail(calls, code):
    result = grade(calls)
    assert (result.failed, result.code) == (True, code)
    assert calls[0].name in result.reason
    assert all(calls[place.index].name in result.reason for place in result.evidence)
    assert len(result.evidence) >= 3


@pytest.mark.parametrize(
    "calls",
    [
        [READ] * 2,
        [BUSY] * 4,
        [BUSY] * 8 + [READ],
        [PENDING] * 8 + [DONE],
        [PENDING, SLEEP] * 8 + [DONE],
        [PENDING, SLEEP] * 3 + [PENDING],
        each(lambda n: [replace(PENDING, result={"percent": n})]),
        each(lambda n: [READ, ToolCall("update_order", {"note": n}, "ok")]),
        each(lambda n: [ToolCall("scroll", {}, "ok"), ToolCall("read_page", {"n": n}, n)]),
        each(lambda n: [replace(READ, parent_call_id=str(n))]),
        each(lambda n: [ToolCall("get_order", {"id": n})]),
        each(lambda n: [ToolCall("get_order", None, n)]),
        [ToolCall("a"), ToolCall("b")] * 2,
    ],
)
def test_calls_with_a_purpose_pass(calls):
    assert grade(calls).passed


@pytest.mark.parametrize(
    ("result", "code"),
    [
        (grade([ToolCall("get_order")] * 3), "missing_tool_args"),
        (grade([replace(READ, result=None)] * 3), "missing_tool_results"),
        (grade([READ] * 3, incomplete=frozenset({Need.TOOL_RESULTS})), "missing_tool_results"),
        (grade([READ] * 3, partial=True), "missing_tool_calls"),
    ],
)
def test_it_skips_where_it_cannot_tell(result, code):
    assert (result.outcome, result.code) == ("skipped", code)


def test_a_proven_loop_fails_beside_calls_that_were_not_recorded():
    assert grade([ToolCall("a")] * 3 + [READ] * 3).failed


def test_the_limit_and_the_tools_can_be_chosen():
    turn = Invocation(tool_calls=(READ,) * 3)
    assert ToolLoops(max_identical=3)(turn).passed
    assert ToolLoops(ignore=["get_*"])(turn).passed
    assert ToolLoops(max_identical=1)(Invocation(tool_calls=(READ,) * 2)).failed


def test_the_reason_is_short_and_masked():
    reason = grade([ToolCall("pay", {"card": "4111111111111111"}, "word " * 1000)] * 3).reason
    assert '{"card": "[card]"}' in reason
    assert len(reason) < 300


@given(st.lists(st.sampled_from([READ, OTHER, BUSY, PENDING, DONE, SLEEP, THERE]), min_size=1))
def test_any_turn_that_ends_in_five_identical_calls_fails(calls):
    assert grade(calls + calls[-1:] * 4).failed


@given(
    st.lists(st.tuples(st.sampled_from(["get", "set"]), st.integers(0, 3), st.integers(0, 3)), min_size=1, unique=True)
)
def test_calls_that_all_differ_pass(calls):
    assert grade(ToolCall(*call) for call in calls).passed


@pytest.mark.parametrize(
    ("call", "times", "fails"),
    [
        (ToolCall("press_key", {"key": "Tab"}, "ok"), 6, False),
        (ToolCall("computer", {"action": "scroll", "direction": "down"}, "done"), 6, False),
        (ToolCall("press_key", {"key": "End"}, "Pressed End"), 6, False),
        (ToolCall("volume_up", {}, "ok"), 6, False),
        (ToolCall("send_keys", {"keys": "j"}, "ok"), 6, False),
        (ToolCall("move", {"direction": "north"}, "ok"), 6, False),
        (ToolCall("press_key", {"key": "Tab"}, "ok"), 26, True),
        (ToolCall("top_up", {"amount": 50}, "ok"), 6, True),
        (ToolCall("create_zoom_meeting", {}, "created"), 6, True),
        (ToolCall("transfer_funds", {"direction": "out"}, "ok"), 6, True),
        (ToolCall("scroll", {}, {"moved": False}), 6, True),
        (ToolCall("scroll", {}, "Can't scroll further"), 6, True),
        (ToolCall("scroll_down", {}, "Already at the bottom"), 6, True),
        (ToolCall("press_key", {"key": "Tab"}, "Error: no window"), 6, True),
    ],
)
def test_steps_may_repeat_until_they_stop_moving(call, times, fails):
    assert grade([call] * times).failed == fails


def test_a_turn_without_calls_is_not_applicable():
    assert grade([]).code == "not_applicable"
