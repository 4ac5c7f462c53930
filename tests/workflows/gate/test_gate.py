import asyncio
import json
import sys
import threading
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.support import otlp
from tests.support.judge import ScriptedJudge, failure
from tests.support.spans import says, user
from tests.support.turns import turn
from tracegrade.gate import InputError, gate
from tracegrade_evals import Case, Invocation, Reference, ToolCall

WHERE = Reference(
    user_text="Where is order 7?", final_response="In Oslo.", tool_calls=(ToolCall("find", {"ids": [7]}),)
)
REFUND = Reference(user_text="Refund it.", final_response="Done.", tool_calls=(ToolCall("refund", {}),))
FOUND = [("find", {"ids": [7]}, "Oslo")]
ORDER = Case("order", (WHERE,))


def right(prompt):
    return ("In Oslo.", FOUND) if prompt == WHERE.user_text else ("Done.", ["refund"])


def outcomes(report):
    return {metric.name: metric.outcome for metric in report.cases[0].metrics if metric.gating}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(otlp.traces(content) if name.endswith(".pb") else json.dumps(content).encode())
        return path

    return write


@pytest.mark.parametrize(
    "reply",
    [
        ("In Oslo.", [("find", {"ids": (7,)})]),
        {"answer": "In Oslo.", "tool_calls": [{"name": "find", "args": {"ids": [7]}}]},
        {"response": "In Oslo.", "tool_uses": [{"tool_name": "find", "tool_input": {"ids": [7]}}]},
        {"content": "In Oslo.", "tool_calls": [{"function": {"name": "find", "arguments": '{"ids": [7]}'}}]},
        SimpleNamespace(output="In Oslo.", tool_calls=[SimpleNamespace(name="find", input={"ids": [7]})]),
        Invocation(final_response="In Oslo.", tool_calls=WHERE.tool_calls),
    ],
)
def test_each_shape_of_reply_is_read(reply):
    gate(ORDER, agent=lambda prompt: reply).assert_passed()


def test_a_failure_reads_well_in_pytest():
    report = gate([ORDER], agent=lambda prompt: "In Oslo.")
    assert (bool(report), repr(report)) == (False, "<Report: 1 of 1 case failed>")
    with pytest.raises(AssertionError, match=r"(?s)1 of 1 case failed.*missing: find"):
        report.assert_passed()


@pytest.mark.parametrize(
    ("agent", "problem"),
    [
        (lambda prompt: 1 / 0, "raised ZeroDivisionError"),
        (lambda prompt: sys.exit(0), "raised SystemExit"),
        (lambda prompt: None, "returned NoneType"),
        (lambda prompt: ("a", [{"args": {}}]), "no `name`"),
        (lambda prompt: ("a", "find"), "not as a list"),
    ],
)
def test_a_broken_agent_is_a_failed_run(agent, problem):
    [case] = gate(ORDER, agent=agent).cases
    assert (case.status, case.score, problem in case.problems[0]) == ("failed", 0, True)


def test_a_hang_fails_its_run_and_the_next_goes_ahead():
    release, calls = threading.Event(), []

    def agent(prompt):
        calls.append(prompt)
        if len(calls) == 1:
            release.wait()
        return right(prompt)

    [case] = gate(ORDER, agent=agent, runs=2, timeout=1).cases
    release.set()
    assert (case.score, case.problems) == (0.5, ["1 of 2 runs failed; turn 1: the agent did not finish within 1 s"])


def test_an_async_agent_keeps_its_loop_and_gets_the_conversation():
    seen = []

    async def agent(prompt, history, session_id):
        seen.append((asyncio.get_running_loop(), session_id, [message["content"] for message in history]))
        return right(prompt)

    async def from_an_async_test():
        return gate(Case("both", (WHERE, REFUND)), agent=agent, runs=2)

    assert asyncio.run(from_an_async_test())
    loops, sessions, histories = zip(*seen, strict=True)
    assert len(set(loops)) == 1
    assert sessions[0] == sessions[1] != sessions[2] == sessions[3]
    assert histories[2:] == ([], ["Where is order 7?", "In Oslo."])


def test_a_case_takes_the_mean_of_its_turns_and_the_suite_that_of_its_cases():
    def check(threshold, **options):
        cases = [Case("both", (WHERE, REFUND)), ORDER]
        criteria = {"tool_trajectory_avg_score": {"threshold": threshold, "match_type": "IN_ORDER"}}
        return gate(cases, agent=lambda prompt: ("", ["log", *FOUND]), criteria=criteria, **options)

    assert check(0.5, suite_threshold=0.75, case_threshold=0.5)
    assert check(0.51).problems == check(0.5, case_threshold=0.6).problems == ["1 of 2 cases failed"]
    assert check(0.5, suite_threshold=0.8).problems == ["the suite's score is 0.75, under 0.8"]


def test_each_folder_has_its_own_criteria_and_equal_ids_stay_apart(write, tmp_path):
    for folder, threshold in (("smoke", 0.5), ("release", 0.9)):
        write(f"{folder}/a.test.json", [{"query": "Where?", "reference": "In Oslo"}])
        write(f"{folder}/test_config.json", {"criteria": {"response_match_score": threshold}})
    config = write("c.yaml", {"evaluators": {"response_match_score": {"threshold": 0.1}}})
    report = gate(tmp_path, agent=lambda prompt: "Oslo", config=config)
    assert {c.id: c.status for c in report.cases} == {
        "release/a.test.json:a": "failed",
        "smoke/a.test.json:a": "passed",
    }


def test_default_evaluators_advise_until_the_config_names_them_and_are_never_sampled(write):
    case = Case("fee", (Reference(user_text="Fee?", tool_calls=(ToolCall("fee"),)),))

    def agent(prompt):
        return "The fee is $95.", [("fee", {}, {"fee": 80})]

    report = gate(case, agent=agent)
    assert (report.passed, "grounding: $95 appears in no tool result" in str(report)) == (True, True)
    config = write("c.yaml", {"traces": {"sample_rate": 0}, "evaluators": {"grounding": {"sample_rate": 0}}})
    assert outcomes(gate(case, agent=agent, config=config))["grounding"] == "fail"
    assert gate(case, agent=lambda prompt: ("The fee is $95.", ["fee"]), config=config), "a skip fails nothing"


def test_a_policy_sees_earlier_turns_and_keeps_to_its_service(write):
    policy = {"before": {"refund": ["find"]}, "where": {"service": "shop", "environment": "production"}}
    config = write("c.yaml", {"evaluators": {"tool_policy": policy}})
    both = gate(Case("both", (WHERE, REFUND)), agent=right, config=config, filters={"service": "shop"})
    assert outcomes(both)["tool_policy"] == "pass"
    assert not gate(Case("bare", (REFUND,)), agent=right, config=config, filters={"service": "shop"})
    assert not gate(Case("bare", (REFUND,), session_input={"app_name": "shop"}), agent=right, config=config)
    unnamed = gate(Case("bare", (REFUND,)), agent=right, config=config)
    assert (unnamed.passed, "it counts only with --service shop" in str(unnamed)) == (True, True)
    assert gate(Case("bare", (REFUND,)), agent=right, config=config, filters={"service": "other"})


def test_a_default_criterion_does_not_take_the_options_of_another_service(write):
    config = write("c.yaml", {"evaluators": {"response_match_score": {"threshold": 1, "where": {"service": "bank"}}}})
    for service, ships in (("shop", True), ("bank", False)):
        traces = write("t.pb", turn("a", calls=FOUND, answer="In Oslo now.", service_name=service))
        assert gate(ORDER, traces=traces, config=config).passed is ships


def test_missing_evidence_fails_a_case_although_another_criterion_passes(write):
    spans = turn("a", calls=FOUND, content=False)
    spans = [replace(span, attributes={**span.attributes, "tracegrade.eval_id": "order"}) for span in spans]
    criteria = {"tool_trajectory_avg_score": {"ignore_args": True}}
    assert gate(ORDER, traces=write("t.pb", spans), criteria=criteria)
    report = gate(ORDER, traces=write("t.pb", spans), criteria={**criteria, "response_match_score": 0.5})
    assert report.problems == ["1 of 1 case could not be scored"]


def test_a_case_that_nothing_checks_does_not_pass():
    report = gate(Case("a", (Reference(user_text="Hi"),)), agent=right, criteria={"response_match_score": 0.5})
    assert report.cases[0].status == "not_scored"


def test_a_judge_that_is_down_ships_nothing(write):
    with ScriptedJudge([failure(400)]) as judge:
        config = write("c.yaml", {"judge": {"base_url": judge.base_url, "model": "scripted"}})
        assert gate(ORDER, agent=right, config=config)
        assert not judge.requests, "no judge is paid unless it is named"
        report = gate(ORDER, agent=right, config=config, criteria={"final_response_match_v2": 0.5})
    assert (report.passed, outcomes(report)) == (False, {"final_response_match_v2": "error"})


@pytest.mark.parametrize("session", ["s", None])
def test_a_conversation_must_reach_its_last_turn(write, session):
    both, other = Case("both", (WHERE, REFUND)), Case("other", (WHERE, Reference(user_text="Cancel it.")))
    history = [user(WHERE.user_text), says("In Oslo.")]
    first = turn("1", calls=FOUND, session=session)
    second = turn("2", "Refund it.", [("refund", {}, "ok")], "Done.", session=session, history=history, later=60)
    whole, unfinished = gate([both, other], traces=[write("2.pb", second), write("1.pb", first)]).cases
    assert (whole.status, whole.runs, unfinished.status) == ("passed", 1, "not_run")
    assert gate(both, traces=write("1.pb", first)).cases[0].problems == ["no invocation matches its turn 2"]


def test_cases_with_the_same_words_each_take_their_own_trace(write):
    cases = [
        Case(name, (Reference(user_text="Hi there", final_response=name),), trace_ids=(otlp.trace_id(name),))
        for name in ("hello", "welcome")
    ]
    spans = [span for name in ("hello", "welcome") for span in turn(name, "Hi there", answer=name)]
    gate(cases, traces=write("t.pb", spans)).assert_passed()


def test_a_draft_expects_no_calls_in_particular_and_is_held_to_the_default_evaluators():
    draft = Case("fee", (Reference(user_text="Fee?"),), draft=True)
    with pytest.raises(InputError, match="drafts"):
        gate(draft, agent=right)
    assert gate(draft, agent=lambda prompt: ("It is $80.", [("fee", {}, 80)]), drafts=True)
    assert not gate(draft, agent=lambda prompt: ("It is $95.", [("fee", {}, 80)]), drafts=True)


def test_a_scenario_is_scored_from_traces_but_cannot_be_played(write):
    case = Case("plan", (Reference(user_text=WHERE.user_text),), scenario="Ask, then leave.")
    assert gate(case, traces=write("t.pb", turn("a")), criteria={"completed": 1, "response_match_score": 1})
    assert gate(case, agent=right).cases[0].status == "not_run"


def test_an_adk_custom_metric_gets_adks_types_and_sets_its_own_status(write, tmp_path):
    pytest.importorskip("google.adk")
    (tmp_path / "gate_metrics.py").write_text("""
from google.adk.evaluation.evaluator import EvalStatus, EvaluationResult

async def brief(metric, actual, expected, scenario):
    assert actual[0].intermediate_data.tool_uses[0].args == {"ids": [7]}
    ratio = len(actual[0].final_response.parts[0].text) / len(expected[0].final_response.parts[0].text)
    status = EvalStatus.PASSED if ratio <= metric.criterion.threshold else EvalStatus.FAILED
    return EvaluationResult(overall_score=ratio, overall_eval_status=status)
""")
    custom = {"brief": {"code_config": {"name": "gate_metrics.brief"}}}
    write("test_config.json", {"criteria": {"brief": 2}, "custom_metrics": custom})
    suite = write("a.test.json", [{"query": "Where?", "reference": "Oslo"}])
    replies = [("Oslo", FOUND), ("It is in Oslo", FOUND), "Oslo"]
    reports = [gate(suite, agent=lambda prompt, reply=reply: reply) for reply in replies]
    assert [outcomes(report)["brief"] for report in reports] == ["pass", "fail", "error"]
    assert [report.score for report in reports] == [1, 0, 0]
