"""Runs the example agent, on the real Google ADK, against the live service."""

from pathlib import Path

import pytest
import yaml

from tests.support.adk import run_with_adk
from tests.support.service import Service

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
RUNS = {
    "healthy": {},
    "broken": {"BROKEN_RELEASE": "1"},
    "content_in_logs": {CONTENT: "true"},
    "content_off": {CONTENT: "NO_CONTENT"},
}


@pytest.fixture(scope="module")
def conversations(tmp_path_factory):
    """The two invocations of each run, by the run's name."""
    config = yaml.safe_load((ROOT / "examples/adk_agent/tracegrade.yaml").read_text())
    config["evaluators"]["names_only"] = {"type": "tool_policy", "before": {"issue_refund": ["verify_user"]}}
    runs = [{**settings, "OTEL_RESOURCE_ATTRIBUTES": f"run={name}"} for name, settings in RUNS.items()]
    with Service(tmp_path_factory.mktemp("adk"), config) as service:
        endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": service.otlp_url}
        ran = run_with_adk("examples.adk_agent", [each | endpoint for each in runs], cwd=ROOT)
        assert not any(code for code, _ in ran), ran
        service.wait_for_invocations(2 * len(RUNS))
        service.drain()
        found = sorted(service.invocations(), key=lambda turn: turn["started_at"])
    return {name: [turn for turn in found if turn["attributes"]["run"] == name] for name in RUNS}


def calls(turn):
    return [(call["name"], call["args"]) for call in turn["tool_calls"]]


def outcomes(turn):
    return {result["evaluator"]: result["outcome"] for result in turn["results"]}


@pytest.mark.parametrize("run", RUNS)
def test_a_conversation_is_two_whole_turns_of_one_session(conversations, run):
    first, second = conversations[run]
    assert first["session_id"] == second["session_id"] is not None
    assert (first["earlier_turns"], second["earlier_turns"]) == (0, 1)
    for turn in (first, second):
        assert (turn["service"], turn["environment"], turn["agent"]) == ("refunds", "example", "refund_agent")
        assert not turn["partial"]


@pytest.mark.parametrize("run", ["healthy", "content_in_logs"])
def test_the_healthy_release_is_read_in_full_and_passes(conversations, run):
    first, second = conversations[run]
    assert calls(first) == [("verify_user", {"customer_id": "C-2041"}), ("look_up_order", {"order_id": "A-1001"})]
    assert calls(second) == [("issue_refund", {"customer_id": "C-2041", "order_id": "A-1001"})]
    assert second["tool_calls"][0]["result"] == {"refunded_usd": 42.5}
    assert second["user_text"] == "Yes. Please refund it."
    assert second["final_response"] == "I have refunded $42.50 for order A-1001."
    assert second["version"] == "1.0.0"
    assert (outcomes(second)["verify_first"], outcomes(second)["grounding"]) == ("pass", "pass")
    assert {*outcomes(first).values(), *outcomes(second).values()} <= {"pass", "skipped"}


def test_the_broken_release_fails_for_the_missing_verification_and_the_invented_amount(conversations):
    first, second = conversations["broken"]
    assert calls(first) == [("look_up_order", {"order_id": "A-1001"})]
    assert "fail" not in outcomes(first).values()
    assert second["version"] == "1.1.0-broken"
    reasons = {result["evaluator"]: result["reason"] for result in second["results"] if result["outcome"] == "fail"}
    assert "verify_user" in reasons["verify_first"]
    assert "$95.00" in reasons["grounding"]


def test_without_content_a_rule_about_names_is_still_judged_and_the_rest_skips(conversations):
    _, second = conversations["content_off"]
    assert calls(second) == [("issue_refund", None)]
    assert (second["user_text"], second["final_response"]) == (None, None)
    assert [outcomes(second)[name] for name in ("names_only", "verify_first")] == ["pass", "skipped"]
    assert outcomes(second)["grounding"] == "skipped"
