import json

import pytest

from tests.support.shared import SHARED, needs_shared
from tracegrade_evals import Case, EvalsetError, Reference, Rubric, ToolCall, load_cases
from tracegrade_evals.evalset.cases import Criterion
from tracegrade_evals.evalset.criteria import load_suite_config

CALL = {"name": "get_weather", "args": {"cityName": "Tromsø"}}
LEGACY = {
    "query": "weather?",
    "reference": "Snow.",
    "expected_tool_use": [{"tool_name": "get_weather", "tool_input": {"cityName": "Tromsø"}}],
}


def content(text):
    return {"parts": [{"text": text}]}


def turn(**more):
    said = {"user_content": content("weather?"), "final_response": content("Snow.")}
    return {**said, "intermediate_data": {"tool_uses": [CALL]}, **more}


def case(eval_id="c", turns=None, **more):
    return {"eval_id": eval_id, "conversation": [turn()] if turns is None else turns, **more}


def evalset(*cases):
    return {"eval_set_id": "s", "eval_cases": list(cases)}


def rubric(name):
    return {"rubricId": name, "rubricContent": {"textProperty": f"Is {name}."}}


def write(path, document, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    return path


CAMEL = {
    "userContent": {"role": "user", "parts": [{"text": "weather?", "inlineData": None}]},
    "finalResponse": {"parts": [{"text": "Let me think.", "thought": True}, {"text": "Snow."}]},
    "intermediateData": {"invocationEvents": [{"author": "a", "content": {"parts": [{"functionCall": CALL}]}}]},
    "creationTimestamp": 1771237881568,
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    "document",
    [
        evalset(case(conversation_id="kept", session_input={"app_name": "a", "user_id": "u"})),
        {"evalSetId": "s", "evalCases": [{"evalId": "c", "conversation": [CAMEL]}]},
        [LEGACY],
        [{**LEGACY, "name": "first", "_comment": "From a probe."}],
        [{"query": "weather?", "reference": "Snow.", "expectedToolUse": [CALL]}],
        evalset(case(conversation_summary="kept")),
        evalset(case(turns=[turn(intermediate_data={"tool_uses": [{"name": "adk_request_confirmation"}, CALL]})])),
        [{"name": "c", "data": [LEGACY], "initial_session": {}}],
    ],
)
def test_every_form_gives_the_same_case(tmp_path, document, encoding):
    [loaded] = load_cases(write(tmp_path / "c.test.json", document, encoding))
    calls = (ToolCall("get_weather", {"cityName": "Tromsø"}),)
    assert loaded.turns == (Reference(case_id="c", user_text="weather?", final_response="Snow.", tool_calls=calls),)


def test_results_are_joined_by_id_and_else_by_name(tmp_path):
    uses = [{"name": "a", "id": "1"}, {"name": "a", "id": "2"}, {"name": "b"}]
    responses = [{"name": "b", "response": 3}, {"id": "2", "response": 2}, {"id": "1", "response": 1}]
    document = evalset(case(turns=[turn(intermediate_data={"tool_uses": uses, "tool_responses": responses})]))
    [loaded] = load_cases(write(tmp_path / "x", document))
    assert [(call.args, call.result) for call in loaded.turns[0].tool_calls] == [({}, 1), ({}, 2), ({}, 3)]


def test_a_cases_rubrics_reach_each_turn_and_a_scenario_keeps_its_plan(tmp_path):
    scenario = {"eval_id": "d", "conversation_scenario": {"starting_prompt": "hi", "conversation_plan": "Book."}}
    document = evalset(case(turns=[turn(rubrics=[rubric("short")]), turn()], rubrics=[rubric("kind")]), scenario)
    scripted, simulated = load_cases(write(tmp_path / "x", document))
    kind = Rubric("kind", "Is kind.")
    assert [each.rubrics for each in scripted.turns] == [(Rubric("short", "Is short."), kind), (kind,)]
    assert (simulated.scenario, simulated.turns[0].user_text) == ("Book.", "hi")


def checking(**checks):
    return evalset(case(tracegrade={"checks": checks}))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (evalset(), "eval_cases: is empty"),
        ([], "has no cases"),
        (7, "top level: should be an object"),
        (evalset(case(), case()), "eval_cases[1].eval_id: 'c' is already"),
        (evalset(case(turns=[])), "eval_cases[0]: give either"),
        (evalset(case(turns=[turn(final_reponse={})])), "conversation[0]: unknown key 'final_reponse'"),
        (evalset(case(turns=[turn(user_content="hi")])), "conversation[0].user_content: should be an object"),
        (evalset(case(turns=[turn(user_content={"parts": [{"test": "hi"}]})])), "did you mean 'text'"),
        (evalset(case(turns=[turn(userContent=content("hi"))])), "given twice"),
        (evalset(case(tracegrad={})), "did you mean 'tracegrade'"),
        (evalset(case(tracegrade={"limits": {}})), "eval_cases[0].tracegrade: unknown key 'limits'"),
        ([{"query": "hi", "referense": "ho"}], "[0]: unknown key 'referense'"),
        (checking(own={"type": "mine.py:Own"}), "checks.own: 'mine.py:Own' is not an evaluator's name"),
        (checking(**{"mine:own": 1}), "is not an evaluator's name"),
        (checking(contains={"turn": 2}), "is for turn 2"),
        (checking(contains={"turn": 0}), "contains.turn: should be a number"),
        (
            {"evalSetId": "s", "evalCases": [case(turns=[{"userContent": 1}])]},
            "evalCases[0].conversation[0].userContent",
        ),
        ({"evalSetId": "s", "evalCases": [case(), case()]}, "evalCases[1]"),
        ({**evalset(case()), "tracegrade": {"checks": {}}}, "it belongs on each case"),
        (evalset(case(checks={"grounding": 1})), "eval_cases[0]: 'checks' has no effect here"),
        (checking(exact_match=1, exactMatch=0), "checks.exactMatch: 'exact_match' is given twice"),
        (checking(grounding=float("nan")), "should be a number, not nan"),
        (checking(contains="refund"), "options go in an object"),
        (checking(grounding=True), "the threshold should be a number"),
    ],
)
def test_an_error_names_the_file_and_the_field(tmp_path, document, message):
    with pytest.raises(EvalsetError) as raised:
        load_cases(write(tmp_path / "x.json", document))
    assert str(raised.value).startswith(f"{tmp_path / 'x.json'}: ")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{\n"a": 1,\n]', "line 3"),
        (b'[\n"caf\xe9"]', "line 2: not UTF-8"),
        (b"", "empty"),
        (b'{"a": 1, "a": 2}', "'a' stands twice"),
        (b"[" * 100_000, "nested too deeply"),
        (b"// cases\n[]", "line 1, column 1: not JSON: comments"),
        (b"```json\n[]\n```", "Markdown fence"),
        (b"[1,\n]", "comma"),
        (b"{'a': 1}", "double quotes"),
    ],
    ids=range(9),
)
def test_a_file_that_is_not_json_is_refused(tmp_path, data, message):
    (tmp_path / "x").write_bytes(data)
    with pytest.raises(EvalsetError, match=message):
        load_cases(tmp_path / "x")


def test_half_an_emoji_is_replaced(tmp_path):
    (tmp_path / "x").write_text(r'[{"query": "\ud83d\ude00 \ud83d"}]')
    assert load_cases(tmp_path / "x")[0].turns[0].user_text == "😀 \ufffd"


def test_a_missing_path_and_an_empty_folder_are_errors(tmp_path):
    with pytest.raises(EvalsetError, match="No such file"):
        load_cases(tmp_path / "absent")
    with pytest.raises(EvalsetError, match="has no"):
        load_cases(tmp_path)


def test_a_folder_takes_the_nearest_config_within_the_tree(tmp_path):
    write(tmp_path / "test_config.json", {"criteria": {"response_match_score": 0.5}})
    write(tmp_path / "release/test_config.json", {"responseMatchScore": 0.9})
    for name in ("release/deep/a.test.json", "smoke/b.evalset.json", "..data/c.test.json", "notes.json"):
        write(tmp_path / name, [LEGACY])
    (tmp_path / "smoke/loop").symlink_to(tmp_path)
    assert [(each.id, c.name, c.options) for each in load_cases(tmp_path) for c in each.criteria] == [
        ("a", "response_match_score", {"threshold": 0.9}),
        ("b", "response_match_score", {"threshold": 0.5}),
    ]
    assert load_cases(tmp_path / "release/deep")[0].criteria == ()


def test_a_config_is_found_in_any_letter_case(tmp_path):
    write(tmp_path / "Test_Config.JSON", {"criteria": {"response_match_score": 0.95}})
    file = write(tmp_path / "a.test.json", [LEGACY])
    for path in (tmp_path, file):
        assert [each.options for each in load_cases(path)[0].criteria] == [{"threshold": 0.95}]


def test_drafts_are_skipped_unless_asked_for(tmp_path):
    plain = write(tmp_path / "s.evalset.json", evalset(case("a"), case("b", tracegrade={"draft": True})))
    drafts = write(tmp_path / "s_drafts.evalset.json", evalset(case("c")))
    assert [each.id for each in load_cases(tmp_path)] == [each.id for each in load_cases(plain)] == ["a"]
    assert [each.draft for each in load_cases(tmp_path, drafts=True)] == [False, True, True]
    assert [each.id for each in load_cases(drafts)] == ["c"]


def test_options_become_snake_case_but_the_users_own_names_stay(tmp_path):
    criteria = {
        "judged": {"threshold": 1, "judgeModelOptions": {"numSamples": 3}, "rubrics": [rubric("kind")]},
        "tool_parameter_match": {"argsMatcher": {"perArgMatchers": {"cityName": {"type": "casefold"}}}},
        "own": 1,
    }
    config = {"criteria": criteria, "customMetrics": {"own": {"codeConfig": {"name": "my.metrics.own"}}}}
    judged, parameters, own = load_suite_config(write(tmp_path / "x", config)).criteria
    assert judged.options["judge_model_options"] == {"num_samples": 3}
    assert judged.options["rubrics"] == [{"rubric_id": "kind", "rubric_content": {"text_property": "Is kind."}}]
    assert parameters.options == {"args_matcher": {"per_arg_matchers": {"cityName": {"type": "casefold"}}}}
    assert own == Criterion("own", "my.metrics:own", {"threshold": 1}, adk_function=True)
    assert own.origin == f"{tmp_path / 'x'}: criteria.own"


def test_fixed_checks_are_for_the_last_turn_and_thresholds_for_all(tmp_path):
    checks = {
        "grounding": 0.9,
        "tool_trajectory_avg_score": {"match_type": "ANY_ORDER"},
        "last": {"type": "regex", "pattern": "a"},
        "first": {"type": "regex", "pattern": "b", "turn": 1},
        "each": {"type": "regex", "pattern": "c", "turn": "all"},
    }
    [loaded] = load_cases(write(tmp_path / "x", evalset(case(turns=[turn(), turn()], tracegrade={"checks": checks}))))
    assert [[check.name for check in loaded.checks_for(index)] for index in (0, 1)] == [
        ["grounding", "tool_trajectory_avg_score", "first", "each"],
        ["grounding", "tool_trajectory_avg_score", "last", "each"],
    ]
    assert loaded.checks[3].options == {"pattern": "b"}


def test_a_check_that_only_says_how_to_compare_is_for_every_turn(tmp_path):
    checks = {"exactMatch": {"caseSensitive": False}, "myOwn": {"type": "toolUsed", "tools": ["a"]}}
    [loaded] = load_cases(write(tmp_path / "x", evalset(case(turns=[turn(), turn()], tracegrade={"checks": checks}))))
    assert [[(check.name, check.type) for check in loaded.checks_for(index)] for index in (0, 1)] == [
        [("exact_match", "exact_match")],
        [("exact_match", "exact_match"), ("myOwn", "tool_used")],
    ]


@pytest.mark.parametrize(
    "config",
    [
        {"criteria": {"response_match_score": "0.5"}, "description": "Nightly.", "parallelism": 2},
        {"Criteria": {"response_match_score": {"threshold": 0.5}}},
        {"$schema": "x", "_comment": "Loose.", "responseMatchScore": 0.5, "userSimulatorConfig": {}},
    ],
)
def test_every_form_of_config_gives_the_same_criteria(tmp_path, config):
    expected = Criterion("response_match_score", "response_match_score", {"threshold": 0.5})
    assert load_suite_config(write(tmp_path / "x", config)).criteria == (expected,)


@pytest.mark.parametrize(
    ("config", "message"),
    [({"critera": {"a": 1}}, "did you mean 'criteria'"), ({"criteria": {}, "safety_v1": 1}, "unknown key 'safety_v1'")],
)
def test_a_metric_outside_the_wrapper_is_not_skipped(tmp_path, config, message):
    with pytest.raises(EvalsetError, match=message):
        load_suite_config(write(tmp_path / "x", config))


@pytest.mark.parametrize(
    "document", [[{"query": "hi", "reference": ""}], evalset(case(turns=[turn(final_response={"parts": []})]))]
)
def test_an_empty_answer_expects_none_in_particular(tmp_path, document):
    assert load_cases(write(tmp_path / "x", document))[0].turns[0].final_response is None


def test_a_case_built_in_code_names_its_turns():
    assert Case("c", [Reference(user_text="hi")]).turns == (Reference(case_id="c", user_text="hi"),)


@needs_shared
def test_public_evalsets_and_configs_load():
    folder = SHARED / "public/evalsets"
    cases = load_cases(folder)
    assert {each.path for each in cases} == {path for path in folder.iterdir() if "config" not in path.name}
    assert all(each.user_text for loaded in cases for each in loaded.turns)
    assert all(load_suite_config(path).criteria for path in folder.glob("*config.json"))
