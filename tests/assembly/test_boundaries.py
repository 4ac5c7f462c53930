"""Which spans make an invocation, and what happens when some are missing."""

from msgspec.structs import replace

from tests.support.spans import TRACE_ID, agent, chat, lookup_turn, says, span, span_id, tool, user
from tracegrade.assembly import rebuild
from tracegrade_evals.invocation import Need, Usage


def test_a_whole_turn_is_one_rooted_invocation():
    [one] = rebuild(lookup_turn()).invocations
    got = one.invocation
    assert (got.id, got.span_id) == (TRACE_ID + span_id(1), span_id(1))
    assert (got.user_text, got.final_response, got.session_id) == ("Where is order 7?", "In Oslo.", "s-1")
    assert (got.service, got.agent, got.model, got.usage) == ("support", "helper", "model", Usage(2, 30, 3))
    assert (one.rooted, got.partial, got.incomplete) == (True, False, frozenset())
    assert one.span_ids == {span_id(number) for number in range(1, 5)}


def test_ordinary_spans_and_agents_that_did_nothing_are_no_invocation():
    assert rebuild([span(1), span(2, 1)]).invocations == []
    assert rebuild([agent(1), span(2, 1)]).invocations == []
    assert rebuild([span(1), tool(2, 1, "served_over_mcp")]).invocations == []


def test_an_unfinished_span_is_partial_until_its_finished_copy_arrives():
    root, *rest = lookup_turn()
    unfinished = replace(root, end=0, size=10_000)
    assert rebuild([unfinished, *rest]).invocations[0].invocation.partial
    assert rebuild([unfinished, *rest, root, unfinished]) == rebuild([root, *rest])


def test_an_agent_whose_parent_never_arrives_is_whole_but_not_rooted():
    [one] = rebuild([agent(2, 1), chat(3, 2)]).invocations
    assert (one.rooted, one.invocation.partial, one.invocation.span_id) == (False, False, span_id(2))


def test_agents_under_a_plain_wrapper_are_an_invocation_each():
    spans = [span(1, until=9), agent(2, 1, until=4), chat(3, 2), agent(5, 1, until=7), chat(6, 5), chat(8, 1)]
    found = rebuild(spans).invocations
    assert [(one.invocation.span_id, one.invocation.usage.model_calls) for one in found] == [
        (span_id(2), 1),
        (span_id(5), 1),
    ]


def test_an_agent_that_was_handed_the_turn_joins_its_sibling():
    spans = [
        span(1, until=9),
        agent(2, 1, until=4),
        tool(3, 2, "transfer_to_agent", scope="gcp.vertex.agent"),
        agent(5, 1, "second", until=7),
        chat(6, 5, [user("Hi")], says("Hello.")),
    ]
    [one] = rebuild(spans).invocations
    assert (one.invocation.agent, one.invocation.final_response) == ("helper", "Hello.")


def test_a_parentless_model_call_is_an_invocation():
    [one] = rebuild([chat(1, None, [user("Hi")], says("Hello."))]).invocations
    assert (one.rooted, one.invocation.partial, one.invocation.final_response) == (True, False, "Hello.")


def test_the_id_survives_the_arrival_of_the_outermost_span():
    spans = lookup_turn()
    [early], [late] = rebuild(spans[1:]).invocations, rebuild(spans).invocations
    assert (early.invocation.partial, early.rooted) == (True, False)
    assert (early.invocation.id, early.span_ids) == (late.invocation.id, late.span_ids)


def test_orphans_join_the_invocation_that_was_running():
    spans = [span(1, until=20), agent(2, 1, until=9), chat(3, 2), agent(10, 1, until=19), chat(11, 10)]
    first, second = rebuild([*spans, tool(12, 99, "lookup"), span(4, 98)]).invocations
    assert (first.invocation.partial, second.invocation.partial, second.rooted) == (False, True, True)
    assert [call.name for call in second.invocation.tool_calls] == ["lookup"]
    assert span_id(99) in second.span_ids


def test_a_sub_agent_whose_tool_span_is_lost_does_not_give_the_answer():
    spans = [agent(1), chat(2, 1, [user("Hi")]), agent(4, 3, "inner", until=6), chat(5, 4, None, says("Inner."))]
    [one] = rebuild([*spans, chat(7, 1, None, says("Outer."))]).invocations
    assert (one.invocation.partial, one.invocation.final_response) == (True, "Outer.")


def test_parent_cycles_end():
    [one] = rebuild([agent(1, 2), chat(2, 1), span(3, 3)]).invocations
    assert one.invocation.usage.model_calls == 1


def test_deep_nesting_does_not_overflow_the_stack():
    wrappers = [span(1, attributes={"session.id": "s"}), *(span(n, n - 1) for n in range(2, 2000))]
    nested = [(agent(n, n - 1) if n % 2 == 0 else tool(n, n - 1, "ask")) for n in range(2000, 4001)]
    [one] = rebuild([*wrappers, *nested, chat(4001, 4000)]).invocations
    assert (len(one.invocation.tool_calls), one.invocation.session_id) == (1000, "s")


def test_absurd_times_are_read():
    [one] = rebuild([agent(1, start=2**64 - 1, end=1), chat(2, 1, start=0, end=2**64 - 1)]).invocations
    assert one.invocation.started_at.year == 2554


def test_a_span_that_cannot_be_understood_is_counted_and_loses_nothing_else():
    nameless = span(5, 1, attributes={"gen_ai.operation.name": "execute_tool"})
    result = rebuild([*lookup_turn(), nameless])
    got = result.invocations[0].invocation
    assert (result.unreadable, got.final_response, len(got.tool_calls)) == (1, "In Oslo.", 1)
    assert got.incomplete == {Need.TOOL_CALLS}
