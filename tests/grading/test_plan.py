import json

import pytest

from tracegrade.errors import InputError
from tracegrade.grading.grader import Grader
from tracegrade.grading.plan import load_config
from tracegrade_evals import Invocation, ToolCall

PROBE = Invocation(
    user_text="what is the fee",
    tool_calls=(ToolCall("get_fee", {}, {"fee": 80}),),
    final_response="The fee is 80 euros.",
)


def case(**extra):
    turn = {
        "user_content": {"parts": [{"text": "What is the fee?"}]},
        "final_response": {"parts": [{"text": "It costs 80 euros."}]},
        "intermediate_data": {"tool_uses": [{"name": "get_fee", "args": {}}]},
    }
    return {"eval_id": "fee", "conversation": [turn], **extra}


@pytest.fixture
def grade(tmp_path):
    def grade_with(invocation, one_case=None, criteria=None, **evaluators):
        (tmp_path / "suite").mkdir(exist_ok=True)
        (tmp_path / "suite/a.evalset.json").write_text(
            json.dumps({"eval_set_id": "a", "eval_cases": [one_case or case()]})
        )
        if criteria:
            (tmp_path / "suite/test_config.json").write_text(json.dumps({"criteria": criteria}))
        (tmp_path / "config.yaml").write_text(json.dumps({"evalsets": ["suite"], "evaluators": evaluators}))
        with Grader(load_config(tmp_path / "config.yaml")).running() as grader:
            return {result.evaluator: result for result in grader.grade(invocation).results}

    return grade_with


def test_a_matching_invocation_also_gets_the_reference_evaluators_and_others_do_not(grade):
    matched, other = grade(PROBE), grade(Invocation(user_text="Where is my order?", final_response="On its way."))
    extra = {"tool_trajectory_avg_score", "tool_parameter_match", "response_match_score", "trajectory_overlap"}
    assert matched.keys() - other.keys() == extra
    assert (matched["tool_trajectory_avg_score"].outcome, matched["response_match_score"].outcome) == ("pass", "fail")


def test_a_case_wins_over_the_config_and_the_config_over_the_folder(grade):
    name = "response_match_score"
    own = case(tracegrade={"checks": {name: 0.3}})
    results = [
        grade(PROBE, criteria={name: 0.1})[name],
        grade(PROBE, **{name: {"threshold": 0.2}})[name],
        grade(PROBE, own, **{name: {"threshold": 0.2}})[name],
    ]
    assert [result.threshold for result in results] == [0.1, 0.2, 0.3]
    assert results[1].version == results[2].version
    assert name not in grade(PROBE, own, **{name: False})


def test_a_case_can_add_a_check_and_set_the_options_of_a_users_own(grade, tmp_path):
    (tmp_path / "own.py").write_text("def short(invocation, most=5): return len(invocation.final_response) <= most")
    own = case(tracegrade={"checks": {"mine": {"most": 50}, "uses": {"type": "tool_policy", "required": ["verify"]}}})
    results = grade(PROBE, own, mine={"type": "own.py:short"})
    assert (results["mine"].outcome, results["uses"].outcome) == ("pass", "fail")


def test_a_metric_that_only_adk_runs_is_passed_over_and_a_misspelt_one_is_an_error(grade):
    assert "per_turn_user_simulator_quality_v1" not in grade(PROBE, criteria={"per_turn_user_simulator_quality_v1": 1})
    with pytest.raises(InputError, match=r"test_config\.json.*did you mean response_match_score"):
        grade(PROBE, criteria={"response_match_scor": 0.5})
