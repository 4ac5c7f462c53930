"""Real frameworks' traffic, held against what the agents really did."""

import json
import random
from collections import defaultdict

import pytest

from tests.support.shared import SHARED, needs_shared
from tracegrade.assembly import rebuild
from tracegrade.assembly.dialects import parse_span
from tracegrade.ingest.markers import has_agent_marker
from tracegrade.ingest.otlp.chunks import Signal, read_logs, read_spans, split_request
from tracegrade_evals.invocation import Need

pytestmark = needs_shared

RECORDINGS = SHARED / "recordings"
OPENINFERENCE = tuple(
    f"{name}-openinference" for name in ("adk", "langgraph", "llamaindex", "openai-agents", "smolagents")
)
EMITTERS = (
    "adk-native",
    "adk-semconv",
    "adk-events",
    "adk-legacy",
    "adk-1x",
    "pydantic-ai",
    "openai-v2-logs",
    "openai-agents-responses",
    *OPENINFERENCE,
)
WITH_CONTENT = ("adk-semconv", "adk-events", "adk-legacy", "adk-1x", "pydantic-ai", *OPENINFERENCE)
REQUESTED_MODEL_ONLY = ("llamaindex-openinference", "smolagents-openinference")
FOLDERS = [folder for emitter in EMITTERS for folder in sorted(RECORDINGS.glob(f"{emitter}/*/"))]
every_recording = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")


def chunks(folder):
    for path in sorted(folder.glob("[0-9]*.pb")):
        yield from split_request(path.read_bytes(), Signal(path.name.split(".")[1])).chunks


def traces(folder):
    found = defaultdict(lambda: ([], []))
    for chunk in chunks(folder):
        spans, logs = found[chunk.trace_id]
        if chunk.signal is Signal.TRACES:
            spans += read_spans(chunk.groups)
        else:
            logs += read_logs(chunk.groups)
    return list(found.values())


def rebuilt(folder):
    results = [rebuild(*trace) for trace in traces(folder)]
    assert not any(result.unreadable for result in results)
    return sorted((one for result in results for one in result.invocations), key=lambda one: one.invocation.started_at)


@every_recording
def test_a_recording_is_read_as_it_happened(folder):
    expected = json.loads((folder / "expected.json").read_text())["invocations"]
    for want, one in zip(expected, rebuilt(folder), strict=True):
        got = one.invocation
        assert one.rooted
        assert not got.partial
        assert got.incomplete <= ({Need.HISTORY} if want["user_text"] else {Need.HISTORY, Need.TOOL_RESULTS})
        for key in ("user_text", "final_response", "session_id"):
            assert (getattr(got, key) and getattr(got, key).strip()) == want[key]
        for key, value in want["usage"].items():
            assert value is None or getattr(got.usage, key) == value
        assert [call.name for call in got.tool_calls] == [call["name"] for call in want["tool_calls"]]
        for wanted, call in zip(want["tool_calls"], got.tool_calls, strict=True):
            assert call.args == wanted["args"]
            assert wanted["error"] is None or bool(call.error) == wanted["error"]
            assert (wanted["result_contains"] or "") in json.dumps(call.result, ensure_ascii=False)
            assert call.delegation == wanted.get("delegation", False)


@every_recording
def test_order_and_duplicates_do_not_change_a_recording(folder):
    rng = random.Random(1)
    for spans, logs in traces(folder):
        mixed = [rng.sample(items * 2, len(items) * 2) for items in (spans, logs)]
        assert rebuild(*mixed) == rebuild(spans, logs)


@every_recording
def test_losing_any_one_span_still_gives_one_invocation(folder):
    for spans, logs in traces(folder):
        work = [span for span in spans if (found := parse_span(span, ())) and found.kind in ("model", "tool")]
        for lost in spans if len(spans) > 3 else ():
            if work == [lost]:
                continue  # nothing would be left to grade
            assert len(rebuild([span for span in spans if span is not lost], logs).invocations) == 1, lost.name


@every_recording
def test_every_span_that_a_dialect_reads_holds_a_marker(folder):
    for chunk in chunks(folder):
        if chunk.signal is Signal.TRACES:
            encoded = [item for _, _, items in chunk.groups for item in items]
            for item, span in zip(encoded, read_spans(chunk.groups), strict=True):
                assert parse_span(span, ()) is None or has_agent_marker(item)


# The LlamaIndex agent was recorded without a memory.
@pytest.mark.parametrize("emitter", [name for name in WITH_CONTENT if name != "llamaindex-openinference"])
def test_resent_history_repeats_the_earlier_invocations(emitter):
    *earlier, last = rebuilt(RECORDINGS / emitter / "multi_turn")

    def gist(turn):
        return turn.user_text, turn.final_response, [(call.name, call.args, call.result) for call in turn.tool_calls]

    assert not last.invocation.incomplete
    assert [gist(turn) for turn in last.invocation.history] == [gist(one.invocation) for one in earlier]


# OpenAI Agents records no tool definitions for chat completions.
@pytest.mark.parametrize("emitter", [name for name in WITH_CONTENT if name != "openai-agents-openinference"])
def test_each_agent_has_its_own_instructions_and_tools(emitter):
    [one] = rebuilt(RECORDINGS / emitter / "multi_agent")
    got = one.invocation
    assert [agent.name for agent in got.agents] == ["support_agent", "refund_agent"]
    assert got.agents[0].instructions != got.agents[1].instructions
    assert got.agent == "support_agent"
    assert got.model == ("gpt-4o-mini" if emitter in REQUESTED_MODEL_ONLY else "gpt-4o-mini-2024-07-18")
    assert [call.agent for call in got.tool_calls] == ["support_agent"] * 2 + ["refund_agent"] * 2
    for call in got.tool_calls:
        [declared] = [tool for tool in got.tools_of(call.agent) if tool.name == call.name]
        assert (call.delegation and declared.parameters is None) or declared.parameters["type"] == "object"
