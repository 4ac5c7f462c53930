import json

import pytest

from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.service import Service
from tests.support.spans import says, user
from tests.support.turns import quote


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service")) as running:
        history = [user("What is the fee?"), says("The fee is $80.")]
        running.post(
            otlp.traces(quote("good", session="s") + quote("bad", "$95", session="s", history=history, later=9))
        )
        wait_for(lambda: running.metric("tracegrade_invocations_total") == 2)
        yield running


def test_an_invocation_has_the_published_shape(service):
    [got] = service.invocations(evaluator="grounding", outcome="fail", service="")
    expected = {
        "trace_id": otlp.trace_id("bad"),
        "started_at": "2067-01-15T08:00:10.000000Z",
        "service": "support",
        "environment": None,
        "version": None,
        "agent": "helper",
        "session_id": "s",
        "partial": False,
        "doubts": [],
        "user_text": "What is the fee?",
        "final_response": "The fee is $95.",
        "earlier_turns": 1,
    }
    assert got.items() >= expected.items()
    assert got["usage"].items() >= {"model_calls": 2, "input_tokens": 30, "output_tokens": 3, "cost_usd": None}.items()
    call = {"id": "bad-0", "name": "get_fee", "args": {}, "result": {"fee": 80}, "error": False, "agent": "helper"}
    assert got["tool_calls"][0].items() >= (call | {"delegation": False, "parent_call_id": None}).items()
    [failure] = [result for result in got["results"] if result["outcome"] == "fail"]
    assert (failure["evaluator"], "$95" in failure["reason"], failure["score"] < 0.5) == ("grounding", True, True)


def test_one_invocation_comes_with_its_earlier_turns(service):
    later, earlier = service.invocations()
    detail = json.loads(service.get(f"/api/v1/invocations/{later['id']}").body)
    assert [turn["id"] for turn in detail["history"]] == [earlier["id"]]
    assert service.get("/api/v1/invocations/nothing").status == 404


@pytest.mark.parametrize("query", ["limit=501", "limit=x", "outcome=bad", "trace_id=7", "cursor=x", "servise=a"])
def test_a_bad_parameter_is_named(service, query):
    reply = service.get(f"/api/v1/invocations?{query}")
    assert (reply.status, query.partition("=")[0] in json.loads(reply.body)["error"]) == (400, True)


def test_the_metrics_have_the_published_names_and_every_outcome_from_the_start(service):
    labels = {"service": "support", "environment": "unknown", "agent": "helper", "evaluator": "grounding"}
    outcomes = {s.labels["outcome"]: s.value for s in service.samples("tracegrade_evaluations_total", **labels)}
    assert outcomes == {"pass": 1, "fail": 1, "skipped": 0, "error": 0}
    assert service.metric("tracegrade_score_count", **labels) == 2
    assert service.metric("tracegrade_spans_received_total") == 8
    service.drain()
    stages = {sample.labels["stage"] for sample in service.samples("tracegrade_backlog")}
    assert stages == {"commit", "assemble", "evaluate", "slow", "scores", "detect"}


def test_openmetrics_carries_the_failing_trace_as_an_exemplar(service):
    reply = service.get("/metrics", {"Accept": "application/openmetrics-text; version=1.0.0"})
    assert f'# {{trace_id="{otlp.trace_id("bad")}"}}' in reply.body.decode()
