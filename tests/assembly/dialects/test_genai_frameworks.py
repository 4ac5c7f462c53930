"""Real traffic of the frameworks that build on the GenAI conventions: what evaluators rely on."""

from collections import defaultdict

import pytest

from tests.support.shared import SHARED, needs_shared
from tracegrade.assembly import rebuild
from tracegrade.ingest.otlp.chunks import Signal, read_spans, split_request
from tracegrade.ingest.otlp.json_encoding import parse_json
from tracegrade.ingest.otlp.request import split_json

FRAMEWORKS = {
    "vercel-ai": "vercel-ai",
    "vercel-ai-legacy": "vercel-ai",
    "strands": "strands",
    "strands-semconv": "strands",
    "langgraph-openllmetry": "langgraph",
}
pytestmark = [needs_shared, pytest.mark.parametrize("emitter", FRAMEWORKS)]


def invocations(emitter, scenario):
    traces = defaultdict(list)
    for path in (SHARED / "recordings" / emitter / scenario).glob("*.traces.*"):
        body, signal = path.read_bytes(), Signal.TRACES
        export = split_json(parse_json(body), signal) if path.suffix == ".json" else split_request(body, signal)
        for chunk in export.chunks:
            traces[chunk.trace_id] += read_spans(chunk.groups)
    found = [one.invocation for spans in traces.values() for one in rebuild(spans).invocations]
    return sorted(found, key=lambda invocation: invocation.started_at)


def test_history_repeats_the_earlier_turns(emitter):
    def gist(turn):
        return turn.user_text, turn.final_response, [(call.name, call.args, call.result) for call in turn.tool_calls]

    *earlier, last = invocations(emitter, "multi_turn")
    assert len(last.history) == 2
    assert list(map(gist, last.history)) == list(map(gist, earlier))
    assert (last.framework, last.finish_reason, last.incomplete) == (FRAMEWORKS[emitter], "stop", frozenset())
    assert last.session_id is not None


def test_each_call_belongs_to_the_agent_that_declares_its_tool(emitter):
    [got] = invocations(emitter, "multi_agent")
    first, delegation, *inner = got.tool_calls
    assert first.result == {"verified": True, "customer": "CUST-48213"}
    assert [(call.agent, call.parent_call_id) for call in inner] == [("refund_agent", delegation.id)] * 2
    assert len({agent.instructions for agent in got.agents} - {None}) == 2
    assert all(call.name in [tool.name for tool in got.tools_of(call.agent)] for call in got.tool_calls)


def test_withheld_content_is_null(emitter):
    [got] = invocations(emitter, "no_content")
    assert (got.user_text, got.final_response, got.instructions) == (None, None, None)
    assert [(call.args, call.has_result) for call in got.tool_calls] == [(None, False)] * 3
