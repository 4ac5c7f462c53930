"""Model calls and tool calls: each once, in order, with its own arguments and result."""

import pytest

from tests.support.spans import agent, asks, chat, says, shown, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade.ingest.otlp.spans import SpanEvent
from tracegrade_evals.invocation import Need, Usage

ADK = "gcp.vertex.agent"


def invocation(*spans):
    [one] = rebuild(spans).invocations
    return one.invocation


def calls(*spans):
    return [(call.name, call.args, call.result) for call in invocation(agent(1), *spans).tool_calls]


def test_an_agents_own_model_and_tokens_are_not_another_call():
    totals = {"gen_ai.usage.input_tokens": 30, "gen_ai.request.model": "model"}
    got = invocation(agent(1, attributes=totals), chat(2, 1, tokens=(10, 1)), chat(3, 1, tokens=(20, 2)))
    assert got.usage == Usage(2, 30, 3)


def test_a_model_call_recorded_by_two_instrumentations_is_one():
    inner = chat(4, 3, [user("Hi")], says("Hello."), tokens=(10, 2))
    got = invocation(agent(1), chat(2, 1, tokens=(10, 2)), span(3, 2), inner)
    assert (got.usage, got.final_response, got.interim_responses) == (Usage(1, 10, 2), "Hello.", ())


def test_a_model_span_that_totals_several_calls_is_not_one_itself():
    got = invocation(chat(1, tokens=(30, 3)), chat(2, 1, tokens=(10, 1)), chat(3, 1, tokens=(20, 2)))
    assert got.usage == Usage(2, 30, 3)


def test_a_tool_call_recorded_by_two_instrumentations_is_one():
    assert calls(tool(2, 1, "a", {"x": 1}, call_id="c"), tool(3, 2, "a", None, "done")) == [("a", {"x": 1}, "done")]


def test_the_span_that_merges_parallel_calls_is_no_call():
    spans = [tool(n, 1, name, scope=ADK) for n, name in ((2, "a"), (3, "b"), (4, "(merged tools)"))]
    assert [name for name, _, _ in calls(*spans)] == ["a", "b"]


def test_a_tool_span_beside_a_streamed_model_span_is_a_call():
    [call] = invocation(agent(1), chat(2, 1), tool(3, 1, "a", {"x": 1})).tool_calls
    assert (call.name, call.args, call.step, call.agent) == ("a", {"x": 1}, 0, "helper")


def test_calls_without_spans_take_their_results_from_the_next_model_call():
    earlier = [user("Before"), asks(("c", "a", {})), shown("c", "old"), says("Done."), user("Now")]
    request = asks(("c", "a", '{"x": 1}'))
    got = invocation(agent(1), chat(2, 1, earlier, request), chat(3, 1, [*earlier, request, shown("c", "[7]")]))
    assert [(call.args, call.result, call.error) for call in got.tool_calls] == [({"x": 1}, [7], None)]
    assert got.history[0].tool_calls[0].result == "old"


@pytest.mark.parametrize("ids", [("c1", "c2"), (None, None), ("same", "same")])
def test_parallel_calls_keep_the_models_order(ids):
    request = asks((ids[0], "a", {"x": 1}), (ids[1], "a", {"x": 2}))
    ran = tool(3, 1, "a", {"x": 2}, "two", call_id=ids[1]), tool(4, 1, "a", {"x": 1}, "one", call_id=ids[0])
    assert calls(chat(2, 1, None, request), *ran) == [("a", {"x": 1}, "one"), ("a", {"x": 2}, "two")]


def test_a_call_inside_an_agent_used_as_a_tool_names_it():
    outer, inner = invocation(agent(1), tool(2, 1, "ask", call_id="c"), agent(3, 2, "in"), tool(4, 3, "a")).tool_calls
    assert (outer.delegation, outer.agent) == (True, "helper")
    assert (inner.delegation, inner.agent, inner.parent_call_id) == (False, "in", "c")


def test_a_remote_agent_is_a_delegation():
    remote = agent(3, 1, "billing", until=4, kind=3, attributes={"gen_ai.output.messages": [says("Paid.")]})
    [call] = invocation(agent(1), chat(2, 1), remote).tool_calls
    assert (call.name, call.result, call.delegation, call.agent) == ("billing", "Paid.", True, "helper")


def test_wrapped_arguments_are_unwrapped():
    wrapped = {"input_str": "{'x': 1}", "inputs": {"x": 1}, "kwargs": {}}
    assert calls(tool(2, 1, "a", wrapped)) == [("a", {"x": 1}, None)]


def test_a_failed_calls_result_is_its_exception_then_what_the_model_saw_then_the_status():
    def result(events, sent):
        failed = tool(3, 1, "a", call_id="c", failed=True, status_message="status", events=events)
        return calls(chat(2, 1, None, asks(("c", "a", {}))), failed, chat(4, 1, sent))[0][2]

    raised = [SpanEvent("exception", attributes={"exception.message": "raised"})]
    seen = [shown("c", "seen")]
    assert [result(raised, seen), result([], seen), result([], None)] == ["raised", "seen", "status"]


@pytest.mark.parametrize(
    ("recorded", "value"),
    [
        ('{"n": 123456789012345678901234567890}', {"n": 123456789012345678901234567890}),
        ('{"n": NaN, "big": 1e999}', {"n": None, "big": None}),
        ('["\\ud800"]', ["\ufffd"]),
        ("42", 42),
        ("1.10", "1.10"),
        ("007", "007"),
        ('"quoted"', "quoted"),
        ("[INFO] done", "[INFO] done"),
        ("", ""),
        ("false", False),
        ("null", None),
    ],
)
def test_a_result_may_be_any_json_or_text(recorded, value):
    got = invocation(agent(1), tool(2, 1, "a", {}, recorded))
    assert (got.tool_calls[0].result, got.tool_calls[0].has_result) == (value, True)
    assert Need.TOOL_RESULTS not in got.incomplete


@pytest.mark.parametrize(
    ("recorded", "left"),
    [('{"a": 1, "b": "tw', {"a": 1, "b": "tw"}), ("x" * 1024, "x" * 1024), ("so...[truncated]", "so...[truncated]")],
    ids=["json", "at a limit", "marked"],
)
def test_what_is_left_of_a_truncated_result_is_read_and_marked(recorded, left):
    got = invocation(agent(1), tool(2, 1, "a", {}, recorded))
    assert got.tool_calls[0].result == left
    assert Need.TOOL_RESULTS in got.incomplete


def test_truncated_arguments_are_repaired_from_the_models_request():
    got = invocation(agent(1), chat(2, 1, None, asks(("c", "a", {"x": 12}))), tool(3, 1, "a", '{"x": 1', call_id="c"))
    assert got.tool_calls[0].args == {"x": 12}
    assert Need.TOOL_ARGS not in got.incomplete


def test_a_span_that_lost_its_oldest_attributes_is_known_by_its_name():
    evicted = span(2, 1, "execute_tool a", attributes={"gen_ai.tool.call.result": "done"}, dropped_attributes=3)
    assert calls(evicted) == [("a", None, "done")]


def test_tools_that_were_asked_for_but_recorded_nowhere_are_marked():
    got = invocation(chat(1, attributes={"gen_ai.response.finish_reasons": ["tool_calls"]}))
    assert Need.TOOL_CALLS in got.incomplete
