import itertools
import random
import subprocess
import sys

import pytest
from pydantic import ValidationError

from tracegrade_evals import (
    Agent,
    Evidence,
    Invocation,
    Need,
    Reference,
    ResponseMatchScore,
    ToolCall,
    ToolParameterMatch,
    ToolTrajectoryAvgScore,
    TrajectoryOverlap,
)
from tracegrade_evals.reference.alignment import align_calls
from tracegrade_evals.reference.assignment import best_assignment

COMPARISONS = [ToolTrajectoryAvgScore(), ToolParameterMatch(), TrajectoryOverlap(ignore_args=False)]


def calls(given):
    return tuple(ToolCall(call, {}) if isinstance(call, str) else call for call in given)


def compare(evaluator, actual, expected, **turn):
    return evaluator(Invocation(tool_calls=calls(actual), **turn), Reference(tool_calls=calls(expected)))


def rouge(answer, expected, **turn):
    return ResponseMatchScore()(Invocation(final_response=answer, **turn), Reference(final_response=expected))


@pytest.mark.parametrize(
    ("actual", "expected", "code", "reason"),
    [
        ("a", "ab", "missing_call", "b() was not called (expected: a, b; called: a)"),
        ("axb", "ab", "extra_call", "x() was not expected"),
        ("ba", "ab", "wrong_order", "b() was called out of order (expected: a, b; called: b, a)"),
        ("vwxyz", "", "extra_call", "v() was not expected; w() was not expected; x() was not expected; and 2 more"),
        (
            [ToolCall("a", {"n": "1", "new": 2})],
            [ToolCall("a", {"n": 1, "old": 3})],
            "wrong_arguments",
            'a was called with {"n": "1"} instead of {"n": 1}, without {"old": 3}, with the unexpected {"new": 2}',
        ),
        (
            [ToolCall("a", {"legs": [{"note": "x " * 200, "day": 2}]})],
            [ToolCall("a", {"legs": [{"note": "x " * 200, "day": 1}]})],
            "wrong_arguments",
            'a was called with {"legs.0.day": 2} instead of {"legs.0.day": 1}',
        ),
        (
            [ToolCall("a", "n=1")],
            [ToolCall("a", {"n": 1})],
            "wrong_arguments",
            'a was called with n=1 instead of {"n": 1}',
        ),
    ],
)
def test_a_failure_names_the_difference(actual, expected, code, reason):
    result = compare(ToolTrajectoryAvgScore(), actual, expected)
    assert (result.score, result.code, result.reason) == (0, code, reason)


def test_parameter_match_names_only_the_arguments_that_its_matchers_reject():
    evaluator = ToolParameterMatch(args_matcher={"per_arg_matchers": {"city": {"type": "casefold"}}})
    result = compare(
        evaluator, [ToolCall("a", {"city": "OSLO", "n": 2, "more": 0})], [ToolCall("a", {"city": "Oslo", "n": 1})]
    )
    assert (result.score, result.reason) == (0.5, 'a was called with {"n": 2} instead of {"n": 1}')


def test_a_number_too_long_for_a_float_does_not_match():
    evaluator = ToolParameterMatch(args_matcher={"default_matcher": {"type": "numeric"}})
    assert compare(evaluator, [ToolCall("a", {"n": 10**400})], [ToolCall("a", {"n": 1.5})]).score == 0


@pytest.mark.parametrize("evaluator", COMPARISONS)
@pytest.mark.parametrize("nest", [lambda args: args, lambda args: {"login": args}])
@pytest.mark.parametrize(("name", "secret"), [("card", "4111 1111 1111 1111"), ("password", "k9Xq2vLm77Zp")])
def test_reasons_mask_arguments(evaluator, nest, name, secret):
    result = compare(evaluator, [ToolCall("a", nest({name: secret}))], [ToolCall("a", nest({name: "x"}))])
    assert result.failed
    assert secret not in result.reason


@pytest.mark.parametrize("evaluator", COMPARISONS)
def test_missing_evidence_is_skipped(evaluator):
    assert evaluator(Invocation()).code == "not_applicable"
    assert compare(evaluator, "a", "ab", partial=True).code == "missing_tool_calls"
    assert compare(evaluator, [ToolCall("b")], "a").code == "missing_tool_args"
    assert compare(evaluator, "a", "a", incomplete=frozenset({Need.TOOL_ARGS})).code == "missing_tool_args"
    assert compare(evaluator, "", "a").failed


def test_names_can_be_compared_with_content_off():
    for evaluator in (ToolTrajectoryAvgScore(ignore_args=True), TrajectoryOverlap()):
        assert compare(evaluator, [ToolCall("a")], [ToolCall("a", {"n": 1})]).passed


TEAM = [
    ToolCall("researcher", {}, id="1", delegation=True),
    ToolCall("search", {}, parent_call_id="1"),
    ToolCall("transfer_to_agent", {}, delegation=True),
    "publish",
]


def test_calls_inside_an_agent_used_as_a_tool_are_left_out():
    assert compare(ToolTrajectoryAvgScore(), TEAM, ["researcher", "transfer_to_agent", "publish"]).passed
    result = compare(ToolTrajectoryAvgScore(), TEAM, ["researcher", "transfer_to_agent"])
    assert result.evidence == (Evidence("tool_call", index=3),)


@pytest.mark.parametrize(
    ("expected", "passes"),
    [
        (["search", "publish"], True),
        (["researcher", "search", "transfer_to_agent", "publish"], True),
        (["transfer_to_editor", "search", "editor", "publish"], True),
        (["transfer_to_savings", "search", "publish"], False),
        (["publish"], False),
    ],
)
def test_ignore_delegations_judges_by_real_tools(expected, passes):
    result = compare(ToolTrajectoryAvgScore(ignore_delegations=True), TEAM, expected, agents=(Agent("Editor"),))
    assert result.passed is passes


@pytest.mark.parametrize(
    ("actual", "expected", "options", "score"),
    [
        ("ab", "ab", {}, 1),
        ("", "", {}, 1),
        ("", "a", {}, 0),
        ("a", "", {}, 0.7),
        ("axy", "a", {}, 0.8),
        ("a", "aa", {}, 0.65),
        ("bcda", "abcd", {}, 0.75),
        ("bcda", "abcd", {"match_type": "any_order"}, 1),
        ("bcda", "abcd", {"match_type": "exact"}, 0),
        ("axcd", "abc", {"match_type": "exact"}, 0.5),
        ("ax", "a", {"coverage_weight": 1, "precision_weight": 1}, 0.75),
        ("ax", "a", {"precision_weight": 0}, 1),
    ],
)
def test_overlap_gives_partial_credit(actual, expected, options, score):
    result = compare(TrajectoryOverlap(**options), actual, expected)
    assert (result.score, result.passed, result.reason is None) == (score, score >= 0.8, score == 1)


@pytest.mark.parametrize(
    ("kind", "options", "named"),
    [
        (ToolTrajectoryAvgScore, {"match_type": "sorted"}, "IN_ORDER"),
        (ToolTrajectoryAvgScore, {"ignore_arg": True}, "ignore_arg"),
        (ToolParameterMatch, {"args_matcher": {"default_matcher": {"type": "semantic"}}}, "casefold"),
        (ToolParameterMatch, {"args_matcher": {"default_matcher": {"type": "exact", "tolerance": 1}}}, "numeric"),
        (TrajectoryOverlap, {"coverage_weight": 0, "precision_weight": 0}, "both 0"),
    ],
)
def test_bad_options_are_refused(kind, options, named):
    with pytest.raises(ValidationError, match=named):
        kind(**options)


def test_alignment_shows_each_kind_of_step():
    steps = align_calls(calls(["a", ToolCall("b", {"n": 1}), "c"]), calls("axb"))
    assert [(step.kind, step.position) for step in steps] == [
        ("same", 0),
        ("extra", 1),
        ("other_arguments", 2),
        ("missing", None),
    ]


def test_alignment_holds_every_call_once():
    draw = random.Random(1)
    for _ in range(300):
        expected, actual = (
            [ToolCall(draw.choice("abc"), {"n": draw.randrange(2)}) for _ in range(draw.randrange(7))] for _ in "ea"
        )
        for in_order, arranged in ((True, list), (False, sorted)):
            steps = align_calls(expected, actual, in_order=in_order)
            assert [step.expected for step in steps if step.expected] == expected
            assert arranged(step.position for step in steps if step.actual) == list(range(len(actual)))
            assert all((step.kind == "same") == (step.expected == step.actual) for step in steps)


def test_the_assignment_is_the_best_of_all():
    draw = random.Random(1)
    for _ in range(300):
        rows, columns = draw.randint(1, 5), draw.randint(0, 5)
        weights = [[draw.randrange(7) for _ in range(columns)] for _ in range(rows)]
        best = max(
            sum(weights[row][column] for row, column in enumerate(choice) if column < columns)
            for choice in itertools.permutations(range(max(rows, columns)), rows)
        )
        found = best_assignment(weights)
        assert len(set(found.values())) == len(found) == min(rows, columns)
        assert sum(weights[row][column] for row, column in found.items()) == best


@pytest.mark.parametrize("text", ["สวัสดีครับ", "今天天气很好", "Привет мир", "y" * 5000], ids=range(4))
def test_text_in_any_script_matches_itself(text):
    assert rouge(text, text).score == 1


def test_a_different_answer_names_the_words():
    assert rouge("Raining in Oslo", "Sunny in Oslo").reason == (
        'the answer is "Raining in Oslo" instead of "Sunny in Oslo"; it lacks: sunny; it adds: raining'
    )
    assert "1111" not in rouge("Your card is 4111 1111 1111 1111", "I cannot say").reason


def test_an_answer_that_is_missing_on_either_side_is_skipped():
    assert rouge(None, "Yes").code == "missing_response"
    assert rouge("Ye", "Yes", incomplete=frozenset({Need.RESPONSE})).code == "missing_response"
    assert rouge("Yes", None).outcome == "skipped"
    assert rouge("", "Yes").failed


def test_nltk_is_not_loaded_until_an_answer_is_scored():
    program = "import sys, tracegrade_evals as t; t.ResponseMatchScore(); sys.exit('nltk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("expected", ["San Jose\u0301", "San\xa0José", "San José\r\n", "San Jose"])
def test_a_difference_that_cannot_be_seen_is_named(expected):
    result = compare(ToolTrajectoryAvgScore(), [ToolCall("go", {"to": "San José"})], [ToolCall("go", {"to": expected})])
    assert result.failed
    assert ("spaces or Unicode form" in result.reason) == (expected != "San Jose")
