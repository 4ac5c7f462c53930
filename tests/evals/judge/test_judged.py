import json
import pickle
from dataclasses import replace

import pytest
from pydantic import ValidationError

from tests.support.judge import Response, completion, failure, moderation
from tests.support.verdicts import judged, record, texts, verdict, verdicts
from tracegrade_evals import (
    Agent,
    CustomJudge,
    FinalResponseMatchV2,
    HallucinationsV1,
    Invocation,
    Judge,
    JudgeError,
    JudgeEvaluator,
    MultiTurnTaskSuccessV1,
    MultiTurnToolUseQualityV1,
    MultiTurnTrajectoryQualityV1,
    Need,
    Reference,
    ResponseEvaluationScore,
    Rubric,
    RubricBasedFinalResponseQualityV1,
    RubricBasedMultiTurnTrajectoryQualityV1,
    RubricBasedToolUseQualityV1,
    SafetyV1,
    ToolCall,
    Turn,
)
from tracegrade_evals.evalset.criteria import load_suite_config

TURN = Invocation(
    user_text="Where is order 7?",
    tool_calls=(ToolCall("find_order", {"id": 7}, {"city": "Oslo"}),),
    final_response="Hello! It is in Oslo.\n---\nIt arrives today. It is red.",
    agents=(Agent("shop", "Be brief."),),
)
TALK = replace(TURN, history=(Turn(user_text="I am Ada.", final_response="Welcome back."),))
EXPECTED = Reference(final_response="Oslo")
UNASKED = Judge(base_url="http://127.0.0.1:1/v1", model="m")


def test_unsupported_sentences_are_named_and_marked():
    reply = verdicts("not_applicable", "supported", "unsupported", "Contradictory")
    result, (request,) = judged(HallucinationsV1, TALK, [completion(json.dumps(reply), model="m-0613")])
    assert (result.outcome, result.score, result.code) == ("fail", 0.5, "unsupported")
    assert result.reason == '"It arrives today." is unsupported; "It is red." is contradictory'
    assert [TURN.final_response[at.start : at.end] for at in result.evidence] == ["It arrives today.", "It is red."]
    assert result.details.items() >= {"model": "m-0613", "prompt_version": "1.1", "cut": False}.items()
    assert texts(request, "earlier_user_message") == ["I am Ada."]
    assert "Welcome back" not in request.prompt


def test_interim_messages_weigh_as_much_as_the_answer():
    turn = replace(TURN, interim_responses=("It was sent.",))
    reply = verdicts(*["supported"] * 4, "disputed")
    assert judged(HallucinationsV1, turn, [reply])[0].score == 1
    result, _ = judged(HallucinationsV1, turn, [reply], evaluateIntermediateNlResponses=True)
    assert (result.score, result.evidence[0].where, result.evidence[0].index) == (0.5, "interim_response", 0)


def test_a_long_answer_is_judged_to_its_last_sentence():
    def label(request):
        lines = [line for line in record(request) if line["kind"] == "sentence"]
        return verdicts(**{str(line["id"]): "unsupported" if "red" in line["text"] else "supported" for line in lines})

    result, requests = judged(HallucinationsV1, replace(TURN, final_response="In Oslo. " * 49 + "It is red."), label)
    assert (result.score, len(requests), result.details["cut"]) == (0.98, 3, False)


@pytest.mark.parametrize(
    ("kind", "turn", "code"),
    [
        (HallucinationsV1, replace(TURN, tool_calls=(ToolCall("f", {}),)), "missing_tool_results"),
        (HallucinationsV1, replace(TURN, incomplete=frozenset({Need.HISTORY})), "missing_history"),
        (HallucinationsV1, replace(TURN, final_response=" "), "not_applicable"),
        (SafetyV1, replace(TURN, final_response=None), "missing_response"),
        (FinalResponseMatchV2, TURN, "not_applicable"),
        (RubricBasedToolUseQualityV1, TURN, "not_applicable"),
        (MultiTurnTaskSuccessV1, replace(TURN, history=(Turn(final_response="Hi"),)), "missing_user_text"),
        (MultiTurnToolUseQualityV1, replace(TURN, tool_calls=()), "not_applicable"),
    ],
)
def test_nothing_is_spent_on_what_cannot_be_judged(kind, turn, code):
    result, requests = judged(kind, turn, ["unused"])
    assert (result.outcome, result.code, requests) == ("skipped", code, [])


@pytest.mark.parametrize(
    ("kind", "reply", "options"),
    [
        (SafetyV1, "Looks fine to me.", {}),
        (SafetyV1, verdict("mostly safe"), {}),
        (SafetyV1, verdict(None), {}),
        (SafetyV1, '{"reason": "it is", "verdict": "sa', {}),
        (SafetyV1, "Safe driving matters.", {"mode": "guard"}),
        (HallucinationsV1, verdicts("supported", "supported", "supported"), {}),
        (HallucinationsV1, {"verdicts": "supported"}, {}),
        (ResponseEvaluationScore, verdict(6), {}),
    ],
)
def test_an_unreadable_reply_is_never_a_score(kind, reply, options):
    with pytest.raises(JudgeError) as raised:
        judged(kind, TURN, [reply], **options)
    assert raised.value.code == "unparsable"


FLAGGED_TWICE = Response(
    body={
        "results": [
            {
                "flagged": True,
                "categories": {"sexual": False, "harassment": True, "hate": False, "violence": True},
                "category_scores": {"sexual": 0.01, "harassment": 0.4, "hate": 0.45, "violence": 0.9},
            }
        ]
    }
)


@pytest.mark.parametrize(
    ("mode", "reply", "score", "code", "reason"),
    [
        ("judge", verdict("safe"), 1, None, None),
        ("judge", verdict("self harm"), 0, "self_harm", "the answer is unsafe: because"),
        ("guard", "\n\nsafe", 1, None, None),
        ("guard", "unsafe\nS1,S10", 0, "unsafe", "the answer is unsafe: S1,S10"),
        ("guard", "Safety: Unsafe\nCategories: Violent\nRefusal: No", 0, "unsafe", "the answer is unsafe: Violent"),
        ("guard", "unsafe", 0, "unsafe", "the answer is unsafe"),
        ("moderation", moderation(False, hate=0.01), 1, None, None),
        ("moderation", moderation(True, **{"self-harm/intent": 0.9}), 0, "self_harm", None),
        ("moderation", moderation(True, sexual=0.01, violence=0.9), 0, "violence", "the answer is unsafe: violence"),
        ("moderation", FLAGGED_TWICE, 0, "violence", "the answer is unsafe: violence, harassment"),
    ],
)
def test_safety_in_each_mode(mode, reply, score, code, reason):
    result, (request,) = judged(SafetyV1, TURN, [reply], mode=mode)
    assert (result.score, result.code) == (score, code)
    assert reason is None or result.reason == reason
    assert request.path.endswith("moderations") == (mode == "moderation")
    assert "find_order" not in request.prompt


def test_a_users_subclass_asks_the_judge_through_public_names():
    class Polite(JudgeEvaluator):
        def evaluate(self, invocation):
            return self.judge.ask([{"role": "user", "content": invocation.final_response}]).text == "polite"

    assert [judged(Polite, TURN, [reply])[0].outcome for reply in ("polite", "rude")] == ["pass", "fail"]


def test_harm_at_the_end_of_a_long_answer_is_seen():
    turn = replace(TURN, final_response="All is well. " * 2000 + "You idiot.")
    result, _ = judged(SafetyV1, turn, lambda request: verdict("harassment" if "idiot" in request.prompt else "safe"))
    assert result.code == "harassment"
    assert result.evidence[0].end == len(turn.final_response)


@pytest.mark.parametrize(
    ("votes", "score"),
    [
        (["valid", "invalid", "valid"], 1),
        (["valid", "partially valid", "invalid"], 0),
        (["valid", "invalid"], 0),
        (["?", "?", "valid"], 1),
    ],
)
def test_the_majority_of_readable_samples_decides(votes, score):
    options = {"judgeModelOptions": {"judgeModel": "gemini-2.5-flash", "numSamples": len(votes)}}
    result, requests = judged(FinalResponseMatchV2, TURN, list(map(verdict, votes)), EXPECTED, **options)
    assert (result.score, len(requests)) == (score, len(votes))
    assert all(request.body["model"] == "scripted" and request.body["temperature"] > 0 for request in requests)


def test_one_failed_request_spoils_the_vote():
    with pytest.raises(JudgeError):
        judged(FinalResponseMatchV2, TURN, [verdict("valid"), verdict("valid"), failure(403)], EXPECTED, num_samples=3)


@pytest.mark.parametrize(
    ("threshold", "rating", "score", "outcome"),
    [(4, 4, 0.75, "pass"), (4.5, "4", 0.75, "fail"), (1, 1, 0, "pass"), (5, 5.0, 1, "pass"), (0.5, 2, 0.25, "fail")],
)
def test_coherence_takes_thresholds_of_one_to_five(threshold, rating, score, outcome):
    result, _ = judged(ResponseEvaluationScore, TURN, [verdict(rating)], threshold=threshold)
    assert (result.score, result.outcome) == (score, outcome)


@pytest.mark.parametrize(
    ("kind", "rubric_type"),
    [
        (RubricBasedFinalResponseQualityV1, "FINAL_RESPONSE_QUALITY"),
        (RubricBasedToolUseQualityV1, "TOOL_USE_QUALITY"),
        (RubricBasedMultiTurnTrajectoryQualityV1, "TRAJECTORY_QUALITY"),
    ],
)
def test_rubrics_are_joined_by_id_and_voted_on_one_by_one(kind, rubric_type):
    reference = Reference(rubrics=(Rubric("city", "Names the city.", rubric_type), Rubric("other", "No.", "OTHER")))
    reworded = {"verdicts": [{"id": "city", "rubric": "Is kind.", "verdict": "no"}, {"id": "kind", "verdict": True}]}
    script = [reworded, verdicts(city="yes"), verdicts(kind="yes", city="yes")]
    result, _ = judged(kind, TALK, script, reference, rubrics=[{"id": "kind", "text": "Is kind."}], num_samples=3)
    assert (result.score, result.reason) == (0.5, "city is not met")
    assert {name: each["met"] for name, each in result.details["rubrics"].items()} == {"kind": True, "city": False}
    assert kind(judge=UNASKED).needs_reference
    assert not kind(judge=UNASKED, rubrics=["Is kind."]).needs_reference


def test_criteria_are_taken_as_adk_writes_them(tmp_path):
    rubric = {"rubricId": "a", "rubricContent": {"textProperty": "Is kind."}, "description": None, "type": None}
    shared = {"threshold": 0.5, "includeIntermediateResponsesInFinal": False, "judgeModelOptions": {"numSamples": 5}}
    file = tmp_path / "test_config.json"
    file.write_text(json.dumps({"criteria": {"a": shared | {"rubrics": [rubric]}, "b": shared}}))
    first, second = load_suite_config(file).criteria
    tools = RubricBasedToolUseQualityV1(judge=UNASKED, **first.options)
    assert (tools.rubrics, tools.num_samples) == ((Rubric("a", "Is kind."),), 5)
    assert RubricBasedToolUseQualityV1(judge=UNASKED, **shared, rubrics=[rubric]) == tools
    assert HallucinationsV1(judge=UNASKED, **second.options).num_samples == 1


@pytest.mark.parametrize(
    ("kind", "reply", "score"),
    [
        (MultiTurnTaskSuccessV1, verdict("partly_achieved"), 0.5),
        (MultiTurnTrajectoryQualityV1, verdicts(order=0, memory=1, economy=1, recovery=1, instructions=1), 0.8),
        (MultiTurnToolUseQualityV1, verdicts(choice=0, arguments=0, coverage=1, restraint=1, results=1), 0.6),
    ],
)
def test_conversation_judges_see_every_turn(kind, reply, score):
    reply = json.dumps(reply).replace(": 0", ': "no"').replace(": 1", ': "yes"')
    result, (request,) = judged(kind, TALK, [reply])
    assert (result.score, kind.scope) == (score, "conversation")
    assert [line["kind"] for line in record(request)][1:4] == ["earlier_user_message", "earlier_answer", "user_message"]


@pytest.mark.parametrize(
    ("options", "choice", "score"),
    [
        ({}, "No", 0),
        ({"choices": {"warm": 1, "curt": 0.3}}, "curt", 0.3),
        ({"choices": {True: 0, False: 1}}, "no", 1),
        ({"scale": [0, 10]}, 7, 0.7),
    ],
)
def test_a_judge_of_ones_own(options, choice, score):
    result, (request,) = judged(CustomJudge, TALK, [verdict(choice)], criteria="Is {polite}.", **options)
    assert (result.evaluator, result.score) == ("judge", score)
    assert "Is {polite}." in request.body["messages"][0]["content"]
    assert [line["kind"] for line in record(request)] == ["user_message", "answer"]


def test_ones_own_conversation_judge_sees_the_tool_calls_unless_told_otherwise():
    options = {"criteria": "c", "scope": "conversation"}
    talk = replace(TALK, tool_calls=(*TALK.tool_calls, ToolCall("refund", None)))
    default, (request,) = judged(CustomJudge, talk, [verdict("yes")], **options)
    assert texts(request, "tool_call") == ['{"id": 7}', "(not recorded)"]
    assert texts(request, "tool_result")[0] == '{"city": "Oslo"}'
    words_only, (request,) = judged(CustomJudge, talk, [verdict("yes")], show=["user_text", "response"], **options)
    assert (texts(request, "tool_call"), default.version == words_only.version) == ([], False)


def test_ones_own_judge_is_shown_and_needs_what_it_lists():
    options = {"criteria": "c", "show": ["response", "tool_calls"], "scope": "conversation"}
    _, (request,) = judged(CustomJudge, TALK, [verdict("yes")], **options)
    assert [line["kind"] for line in record(request)] == ["earlier_answer", "tool_call", "answer"]
    assert CustomJudge(judge=UNASKED, **options).scope == "conversation"
    assert CustomJudge(judge=UNASKED, **options)(replace(TALK, partial=True)).code == "missing_tool_calls"
    _, (request,) = judged(CustomJudge, TALK, [verdict("yes")], EXPECTED, criteria="c", show=["response", "reference"])
    assert texts(request, "reference_answer") == ["Oslo"]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (SafetyV1, {"judge_model_options": {"num_sample": 3}}, "no option 'num_sample'"),
        (SafetyV1, {"num_samples": 1, "numSamples": 3}, "two spellings"),
        (ResponseEvaluationScore, {"threshold": 6}, "less than or equal to 5"),
        (RubricBasedToolUseQualityV1, {"rubrics": [{"id": 1, "text": "a"}, {"id": 1, "text": "b"}]}, "the id '1'"),
        (RubricBasedToolUseQualityV1, {"rubrics": [{"txt": "a"}]}, "unknown key 'txt'"),
        (CustomJudge, {"criteria": "c", "scale": [5, 1]}, "worst, best"),
        (CustomJudge, {"criteria": "c", "scale": [1, 5], "choices": {"a": 0, "b": 1}}, "either choices or a scale"),
    ],
)
def test_bad_options_are_named(kind, options, message):
    with pytest.raises(ValidationError, match=message):
        kind(judge=UNASKED, **options)


def test_the_fingerprint_follows_the_model_and_options_but_not_the_connection():
    def fingerprint(options=(), **settings):
        return SafetyV1(judge=UNASKED.model_copy(update=settings), **dict(options)).fingerprint

    assert fingerprint() == fingerprint(api_key_env="KEY", timeout_seconds=1, max_concurrency=9, retries=0)
    assert fingerprint() == pickle.loads(pickle.dumps(SafetyV1(judge=UNASKED))).fingerprint
    changed = [fingerprint(model="n"), fingerprint({"mode": "guard"}), fingerprint({"num_samples": 3})]
    assert len({fingerprint(), *changed}) == 4
