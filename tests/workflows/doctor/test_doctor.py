import json

import pytest
from msgspec.structs import replace
from prometheus_client import CollectorRegistry, Counter

from tests.support import otlp
from tests.support.pipeline import IDLE, Pipeline
from tests.support.programs import free_port
from tests.support.service import Service, run
from tests.support.shared import SHARED, needs_shared
from tests.support.spans import agent, chat, log, says, span, user
from tests.support.turns import quote, turn
from tracegrade.config import Config
from tracegrade.ingest.files import read_exports
from tracegrade.workflows.doctor.examination import examine, receiver_findings
from tracegrade.workflows.score import graded_store


def problems(database):
    report = examine(database)
    return {s.service: {f.code: f for f in s.findings if f.severity == "problem"} for s in report.services}


def test_a_healthy_service_has_no_problem_and_a_silent_one_is_told_its_setting(database):
    pipeline = Pipeline(database)
    pipeline.send(quote("a", session="s") + quote("b", session="s", content=False, service_name="silent"))
    pipeline.wait()
    found = problems(database)
    assert (found["support"], list(found["silent"])) == ({}, ["no_content"])
    assert {"grounding", "data_leak"} <= set(found["silent"]["no_content"].skipping)
    assert "CAPTURE_MESSAGE_CONTENT=SPAN_ONLY" in found["silent"]["no_content"].fix


def test_each_way_of_getting_no_score_is_told_apart(database):
    pipeline = Pipeline(database)
    pipeline.send(quote("a", service_name="rootless")[:-1])
    pipeline.wait(IDLE)
    no_result = turn("c", calls=[("find", {}, None)], service_name="resultless")
    pipeline.send(no_result[:2] + no_result[3:])
    pipeline.send(otlp.in_trace("d", [span(1, name="GET /cart")], service_name="web"))
    pipeline.send_logs([log(1, "gen_ai.choice")], otlp.trace_id("e"), {"service.name": "logger"})
    pipeline.send_logs([log(2, "gen_ai.choice")], otlp.trace_id("c"), {"service.name": "same-trace"})
    pipeline.wait()
    found = problems(database)
    assert {service: set(codes) for service, codes in found.items()} == {
        "rootless": {"partial", "no_roots"},
        "resultless": {"no_tool_results"},
        "web": {"no_agent_spans"},
        "logger": {"no_spans"},
    }
    assert "GET /cart" in found["web"]["no_agent_spans"].summary


def test_cut_content_and_a_where_that_matches_nothing_are_named(database):
    pipeline = Pipeline(database, default_evaluators=False, evaluators={"grounding": {"where": {"service": "cut"}}})
    spans = quote("a", service_name="cut")
    spans[2] = replace(
        spans[2], attributes={key: v[:-12] if "messages" in key else v for key, v in spans[2].attributes.items()}
    )
    pipeline.send(spans + quote("b"))
    pipeline.wait()
    found = problems(database)
    assert (found["cut"]["cut_short"].skipping, list(found["support"])) == (["grounding"], ["no_evaluator"])


def test_an_answer_that_side_calls_leave_in_doubt_is_not_called_cut_short(database):
    pipeline = Pipeline(database)
    reply = chat(2, 1, [user("Hi"), says("Hello."), user("When do you open?")], says("We open at nine."))
    note = chat(3, 1, [user("Remember: We open at nine.")], says("The user was told when we open."))
    pipeline.send(otlp.in_trace("a", [agent(1), reply, note]))
    pipeline.wait()
    found = problems(database)["support"]
    assert "cut_short" not in found
    assert "data_leak" in found["side_calls"].skipping


def test_instructions_in_external_storage_are_not_called_cut_short(database):
    pipeline = Pipeline(database)
    reply = chat(2, 1, [user("Hi")], says("Hello."), attributes={"gen_ai.system_instructions_ref": "file:///a.json"})
    pipeline.send(otlp.in_trace("a", [agent(1), reply]))
    pipeline.wait()
    assert list(problems(database)["support"]) == ["external_content"]


def test_a_running_service_is_examined_through_its_web_port(tmp_path):
    with Service(tmp_path) as service:
        assert "No traces have arrived" in run("doctor", "--url", service.web_url).stdout
        service.post(b"\xff")
        service.post(otlp.traces(quote("a", content=False, service_name="[bold]shop")))
        service.wait_for_invocations()
        done = run("doctor", "--url", service.web_url)
        wrong_port = run("doctor", "--url", service.otlp_url)
    assert done.returncode == 0
    for expected in (
        "[bold]shop",
        "carry no message content",
        "the start: 1 (malformed)",
        "2 problems",
    ):
        assert expected in done.stdout
    assert (wrong_port.returncode, "web port" in wrong_port.stderr) == (2, True)


def test_files_are_examined_and_an_absent_service_is_an_error(tmp_path):
    (tmp_path / "a.pb").write_bytes(otlp.traces(quote("a")))
    [service] = json.loads(run("doctor", "--json", tmp_path / "a.pb").stdout)["services"]
    assert {"name": "content", "present": 1, "of": 1} in service["arrives"]
    assert {"no_session", "no_version"} <= {finding["code"] for finding in service["findings"]}
    done = run("doctor", f"--url=http://127.0.0.1:{free_port()}")
    assert (done.returncode, "cannot reach" in done.stderr) == (2, True)
    done = run("doctor", f"http://127.0.0.1:{free_port()}")
    assert (done.returncode, "with --url" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("reason", "setting"),
    [
        ("unauthorized", "OTEL_EXPORTER_OTLP_HEADERS"),
        ("too_large", "limits.request_bytes"),
        ("overloaded", "workers"),
        ("unavailable", "store"),
        ("trace_too_large", "limits.trace_spans"),
        ("malformed", "4317"),
    ],
)
def test_a_refusal_gets_the_fix_for_its_reason(reason, setting):
    registry = CollectorRegistry()
    name = "items_rejected" if reason == "trace_too_large" else "requests_refused"
    Counter(f"tracegrade_{name}", "", ["reason"], registry=registry).labels(reason).inc()
    [finding] = receiver_findings(registry)
    assert (finding.code, setting in finding.fix) == (name, True)


@needs_shared
@pytest.mark.parametrize(
    ("emitter", "framework", "setting"),
    [
        ("adk-native", "adk", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"),
        ("adk-1x", "adk", "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"),
        ("adk-openinference", "adk", "OPENINFERENCE_HIDE_INPUTS"),
        ("langgraph-openinference", "langgraph", "OPENINFERENCE_HIDE_INPUTS"),
        ("langgraph-openllmetry", "langgraph", "TRACELOOP_TRACE_CONTENT=true"),
        ("llamaindex-openinference", "llamaindex", "OPENINFERENCE_HIDE_INPUTS"),
        ("openai-agents-responses", "openai-agents", "trace_include_sensitive_data"),
        ("openai-v2-logs", "openai", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true"),
        ("pydantic-ai", "pydantic-ai", "include_content=True"),
        ("smolagents-openinference", "smolagents", "OPENINFERENCE_HIDE_INPUTS"),
        ("strands", "strands", "gen_ai_unredacted_attributes"),
        ("vercel-ai", "vercel-ai", "recordInputs"),
    ],
)
def test_each_framework_with_content_off_is_recognised_and_given_its_own_setting(emitter, framework, setting):
    files = sorted((SHARED / "recordings" / emitter / "no_content").glob("[0-9]*"))
    with graded_store(read_exports(files), Config()) as graded:
        [service] = examine(graded.database).services
    assert service.frameworks == [framework]
    assert setting in next(finding.fix for finding in service.findings if finding.code == "no_content")


def test_a_check_that_does_not_apply_is_no_problem_and_leaves_nothing_unscored(database):
    policy = {"type": "tool_policy", "agent": "billing", "forbidden": ["wipe"]}
    evaluators = {"billing": policy, "overall": {"type": "aggregate", "weights": {"billing": 1}}}
    pipeline = Pipeline(database, default_evaluators=False, evaluators=evaluators)
    pipeline.send(quote("a", session="s"))
    pipeline.wait()
    [record] = pipeline.records()
    assert ([result.not_applicable for result in record.results], record.unscored) == ([True, True], None)
    assert problems(database) == {"support": {}}


def test_content_in_external_storage_is_named(database):
    pipeline = Pipeline(database)
    for trace, content in (("a", False), ("b", True)):
        spans = quote(trace, content=content, service_name=trace)
        reference = {"gen_ai.input.messages_ref": "file:///uploads/input.json"}
        pipeline.send([replace(each, attributes={**each.attributes, **reference}) for each in spans])
    pipeline.wait()
    found = problems(database)
    assert "gen_ai.input.messages_ref" in found["a"]["external_content"].summary
    assert found["b"] == {}
