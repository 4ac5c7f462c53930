"""The evaluators named after Google ADK's give the scores that the google-adk package gives."""

import asyncio
import random

import pytest
from google.adk.evaluation import eval_case
from google.adk.evaluation._tool_parameter_match_evaluator import _ToolParameterMatchEvaluator
from google.adk.evaluation.eval_metrics import (
    BaseCriterion,
    EvalMetric,
    ToolParameterMatchCriterion,
    ToolTrajectoryCriterion,
)
from google.adk.evaluation.final_response_match_v1 import RougeEvaluator
from google.adk.evaluation.trajectory_evaluator import TrajectoryEvaluator

from tracegrade_evals import (
    Invocation,
    Reference,
    ResponseMatchScore,
    ToolCall,
    ToolParameterMatch,
    ToolTrajectoryAvgScore,
)
from tracegrade_evals.evalset.criteria import load_suite_config

pytestmark = pytest.mark.filterwarnings("ignore:.*EXPERIMENTAL")

MATCH_TYPES = ["EXACT", "in-order", " Any Order "]
NAMES = [*"aaaaaabbc", "transfer_to_agent", "adk_request_confirmation", "adk_request_credential"]
VALUES = [1, 1.0, True, "1", 1.4, 2, None, "Oslo", " OSLO ", "in Oslo", "ß", "SS", "", [1], [1.0], {"k": None}, {}]
MATCHERS = [{"type": kind} for kind in ("exact", "casefold", "numeric", "contains", "ignore")]
MATCHERS.append({"type": "numeric", "tolerance": 0.5})
PIECES = [
    *["The", "cats", "cat", "running", "runs", "ran", "flies", "fly", "is", "$1,000.50", "1000", "it's", "a_b"],
    *"    \n.-😀",
    *"éñßİǅﬁ①²\u0301\u200d\uff21Пп今天・ーがカ\u3099한\u3400\U00020000",
    *"กนั้ำ๑฿ລົកាမြकिي",
]


def adk_turn(calls=(), answer=""):
    return eval_case.Invocation(
        user_content={"parts": [{"text": "?"}]},
        final_response={"parts": [{"text": answer}]},
        intermediate_data={"tool_uses": [{"name": call.name, "args": call.args} for call in calls]},
    )


def adk_metric(**options):
    return EvalMetric(metric_name="any", criterion=BaseCriterion(**options))


def assert_equal(ours, theirs, inputs):
    (turn,) = theirs.per_invocation_results
    outcome = {"PASSED": "pass", "FAILED": "fail", "NOT_EVALUATED": "skipped"}[turn.eval_status.name]
    assert (ours.score, ours.outcome) == (pytest.approx(turn.score, abs=1e-12), outcome), inputs
    assert not ours.failed or ours.code, inputs


def some_trajectories(draw):
    """The actual calls are the expected ones with a few edits, so that near misses are common."""
    values = draw.sample(VALUES, draw.randint(2, 5))

    def call():
        return ToolCall(
            draw.choice(NAMES), {key: draw.choice(values) for key in draw.sample("xyz", draw.randint(0, 3))}
        )

    expected = [call() for _ in range(draw.randint(0, 6))]
    actual = list(expected)
    for _ in range(draw.choice([0, 1, 1, 2, 8])):
        at, edit = draw.randint(0, len(actual)), draw.choice(["insert", "replace", "delete", "shuffle"])
        if edit == "shuffle":
            draw.shuffle(actual)
        else:
            actual[at : at + (edit != "insert")] = [] if edit == "delete" else [call()]
    return [ToolCall(call.name, call.args or draw.choice([None, {}])) for call in expected], actual


@pytest.mark.parametrize("ignore_args", [False, True])
@pytest.mark.parametrize("match_type", MATCH_TYPES)
def test_tool_trajectory_avg_score(match_type, ignore_args):
    draw, scores = random.Random(1), set()
    options = {"threshold": 1.0, "match_type": match_type, "ignore_args": ignore_args}
    evaluator, adk = ToolTrajectoryAvgScore(**options), TrajectoryEvaluator(eval_metric=adk_metric(**options))
    for _ in range(300):
        expected, actual = some_trajectories(draw)
        ours = evaluator(Invocation(tool_calls=actual), Reference(tool_calls=expected))
        assert_equal(ours, adk.evaluate_invocations([adk_turn(actual)], [adk_turn(expected)]), (expected, actual))
        scores.add(ours.score)
    assert scores == {0, 1}


@pytest.mark.parametrize("match_type", MATCH_TYPES)
def test_tool_parameter_match(match_type):
    draw, scores = random.Random(2), set()
    with asyncio.Runner() as loop:
        for _ in range(500):
            matcher = {
                "default_matcher": draw.choice(MATCHERS),
                "perArgMatchers": {"x": draw.choice(MATCHERS)},
                "allow_extra_args": draw.random() < 0.5,
            }
            options = {"threshold": 1.0, "match_type": match_type, "args_matcher": draw.choice([matcher, matcher, {}])}
            expected, actual = some_trajectories(draw)
            ours = ToolParameterMatch(**options)(Invocation(tool_calls=actual), Reference(tool_calls=expected))
            adk = _ToolParameterMatchEvaluator(eval_metric=adk_metric(**options))
            theirs = loop.run(adk.evaluate_invocations([adk_turn(actual)], [adk_turn(expected)]))
            assert_equal(ours, theirs, (options, expected, actual))
            scores.add(ours.score)
    assert scores > {None, 0, 0.5, 1}


def test_response_match_score():
    draw, scores = random.Random(3), set()
    evaluator, adk = ResponseMatchScore(), RougeEvaluator(adk_metric(threshold=0.8))
    for _ in range(2000):
        pieces = draw.choices([*PIECES, *(chr(draw.randrange(0xD800)) for _ in range(10))], k=draw.randint(0, 25))
        expected = "".join(piece + draw.choice(["", " "]) for piece in pieces)
        answer = "".join(draw.choice([piece, piece, piece + " ", draw.choice(PIECES)]) for piece in pieces)
        ours = evaluator(Invocation(final_response=answer), Reference(final_response=expected))
        theirs = adk.evaluate_invocations([adk_turn(answer=answer)], [adk_turn(answer=expected)])
        assert_equal(ours, theirs, (expected, answer))
        scores.add(ours.score)
    assert len(scores) > 50


@pytest.mark.parametrize("by_alias", [False, True])
@pytest.mark.parametrize(
    ("kind", "criterion", "options"),
    [
        (ResponseMatchScore, BaseCriterion, {}),
        (ToolTrajectoryAvgScore, ToolTrajectoryCriterion, {"match_type": "ANY_ORDER", "ignore_args": True}),
        (ToolParameterMatch, ToolParameterMatchCriterion, {}),
        (ToolParameterMatch, ToolParameterMatchCriterion, {"args_matcher": {"perArgMatchers": {"aB": MATCHERS[-1]}}}),
    ],
)
def test_a_criterion_saved_by_adk_configures_the_evaluator(tmp_path, kind, criterion, options, by_alias):
    path = tmp_path / "test_config.json"
    saved = criterion(threshold=0.6, **options).model_dump_json(by_alias=by_alias)
    path.write_text(f'{{"criteria": {{"{kind.name}": {saved}}}}}')
    (loaded,) = load_suite_config(path).criteria
    assert kind(**loaded.options).model_dump() == kind(threshold=0.6, **options).model_dump()
