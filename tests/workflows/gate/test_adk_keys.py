import asyncio
import json

import pytest

from tracegrade.gate import InputError, gate

RIGHT, WRONG, CRASH = "It is in Oslo.", "No idea.", None
FOUR_OF_FIVE = [RIGHT, RIGHT, WRONG, RIGHT, RIGHT]
TURN = {"user_content": {"parts": [{"text": "Where is it?"}]}, "final_response": {"parts": [{"text": RIGHT}]}}


@pytest.fixture
def suite(tmp_path):
    def write(multi_run=None, **keys):
        case = {"eval_id": "order", "conversation": [TURN], **keys}
        (tmp_path / "a.evalset.json").write_text(json.dumps({"eval_set_id": "s", "eval_cases": [case]}))
        config = {"criteria": {"response_match_score": 0.7}, "multiRunConfig": multi_run}
        (tmp_path / "test_config.json").write_text(json.dumps(config))
        return tmp_path

    return write


def saying(answers):
    answers = iter(answers)
    return lambda prompt: next(answers) or 1 / 0


def rule(method, threshold=None, k=None):
    return {"method": method, "threshold": threshold, "k": k}


@pytest.mark.parametrize(
    ("rules", "ships", "name", "score"),
    [
        ({}, True, "response_match_score", 0.8),
        ({"cross_run_scoring": "mean_of_runs"}, True, "response_match_score", 0.8),
        ({"crossRunScoring": "min_over_runs"}, False, "response_match_score", 0),
        ({"cross_run_scoring": rule("pass_rate", 1)}, False, "response_match_score", 0.8),
        ({"cross_run_scoring": rule("pass_rate", 0.8)}, True, "response_match_score", 0.8),
        ({"cross_run_scoring_by_metric": {"responseMatchScore": "min_over_runs"}}, False, "response_match_score", 0),
        ({"cross_run_criteria": [rule("pass_rate", 1)]}, False, "pass_rate", 0.8),
        ({"cross_run_criteria": [rule("pass_at_k", 1, k=2)]}, True, "pass@2", 1),
        ({"cross_run_criteria": [rule("pass_hat_k", 0.5, k=3)]}, False, "pass^3", 0.4),
        ({"cross_run_criteria": [rule("pass_hat_k", k=5)]}, True, "pass^5", 0),
    ],
)
def test_four_good_runs_of_five_are_judged_by_the_suites_rule(suite, rules, ships, name, score):
    report = gate(suite({"num_runs": 5, **rules}), agent=saying(FOUR_OF_FIVE))
    [case] = report.cases
    assert (report.passed, case.runs, {m.name: m.score for m in case.metrics}[name]) == (ships, 5, score)


def test_a_pass_rate_can_allow_what_the_mean_would_not_and_the_flag_sets_the_runs(suite):
    folder = suite({"num_runs": 5, "cross_run_scoring": rule("pass_rate", 0.5)})
    assert gate(folder, agent=saying([RIGHT, WRONG]), runs=2)


@pytest.mark.parametrize(
    ("allowed", "answers", "ships"),
    [(0, [RIGHT, CRASH], False), (1, [RIGHT, CRASH], True), (1, [WRONG, CRASH], False), (2, [CRASH, CRASH], False)],
)
def test_only_so_many_runs_may_crash(suite, allowed, answers, ships):
    rules = {"num_runs": 2, "max_crashed_runs": allowed, "cross_run_criteria": [rule("pass_rate", 1)]}
    assert gate(suite(rules), agent=saying(answers)).passed is ships


@pytest.mark.slow
def test_the_example_function_starts_an_adk_session_from_the_case(suite):
    from examples.adk_agent import ask

    said = {"author": "user", "content": {"role": "user", "parts": [{"text": "Hello."}]}}
    start = {"user_id": "u7", "session_id": "s1", "state": {"tier": "gold"}, "events": [said]}
    gate(suite(session_input=start), agent=ask.ask)
    found = ask._runner.session_service.get_session(app_name=ask._runner.app_name, user_id="u7", session_id="s1")
    session = asyncio.run(found)
    assert session.state == {"tier": "gold"}
    assert [event.content.parts[0].text for event in session.events[:2]] == ["Hello.", "Where is it?"]


def test_each_run_starts_from_the_cases_session(suite):
    def ask(prompt, session_input):
        assert (session_input["user_id"], session_input["events"]) == ("u7", [])
        assert "session_id" not in session_input
        return f"It is in {session_input['state'].pop('homeCity')}."

    folder = suite({"num_runs": 2}, sessionInput={"sessionId": "s1", "userId": "u7", "state": {"homeCity": "Oslo"}})
    gate(folder, agent=ask).assert_passed()
    legacy = [{"name": "a", "data": [{"query": "Where?"}], "initial_session": {"state": {"homeCity": "Oslo"}}}]
    (folder / "a.evalset.json").write_text(json.dumps(legacy))
    with pytest.raises(InputError, match="sets state; give the agent function a `session_input` parameter"):
        gate(folder, agent=saying([]))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"multi_run": {"num_run": 5}}, "did you mean 'num_runs'"),
        ({"multi_run": {"early_stop": True}}, "unknown key 'early_stop'"),
        ({"multi_run": {"cross_run_scoring": "median"}}, "'median' is not a method"),
        ({"multi_run": {"cross_run_scoring": "pass_rate"}}, "needs a threshold"),
        ({"multi_run": {"cross_run_scoring": rule("min_over_runs", 1)}}, "takes its threshold from criteria"),
        ({"multi_run": {"cross_run_scoring": "p25", "custom_methods": {"p25": {}}}}, "the gate does not run"),
        ({"multi_run": {"cross_run_scoring_by_metric": {"safety_v1": "min_over_runs"}}}, "is not in criteria"),
        ({"multi_run": {"cross_run_criteria": [rule("pass_at_k", 1)]}}, "needs k"),
        ({"multi_run": {"cross_run_criteria": [rule("pass_at_k", 1, k=3)]}}, "looks at 3 runs"),
        ({"multi_run_config": {"num_runs": 5}}, "belongs in test_config.json"),
        ({"final_session_state": {"refunded": True}}, "final_session_state cannot be checked"),
        ({"conversation": [{"user_content": {"parts": [{"inlineData": {"data": "AA=="}}]}}]}, "more than text"),
    ],
)
def test_what_cannot_be_honoured_is_refused(suite, keys, message):
    with pytest.raises(InputError, match=message):
        gate(suite(**keys), agent=saying([]))
