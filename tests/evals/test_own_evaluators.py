"""The library on its own, as in a notebook or a unit test."""

from __future__ import annotations

import asyncio
from typing import Annotated

import pytest
from pydantic import Field, ValidationError

from tracegrade_evals import (
    Aggregate,
    Evaluator,
    Grounding,
    Invocation,
    Need,
    Outcome,
    Reference,
    Result,
    Score,
    Skip,
    ToolCall,
    as_evaluator,
    evaluate,
)

FEE = Invocation(user_text="Fee?", tool_calls=(ToolCall("get_fee", {}, {"fee": 80}),), final_response="It is $95.")


@as_evaluator(needs=["response"], threshold=0.5, version="2")
def brief(invocation, most_words: Annotated[int, Field(gt=0)] = 2):
    """The answer is short."""
    return min(1, most_words / len(invocation.final_response.split()))


def test_a_functions_parameters_are_typed_options():
    assert brief()(FEE).score == pytest.approx(2 / 3)
    assert (brief(most_words=1)(FEE).outcome, brief(most_words="3", threshold=1)(FEE).outcome) == ("fail", "pass")
    assert brief()(Invocation()).code == "missing_response"
    for options in ({"most_words": 0}, {"most_wrods": 1}, {"threshold": 2}):
        with pytest.raises(ValidationError):
            brief(**options)


def test_one_need_or_code_may_stand_alone():
    kind = as_evaluator(needs=Need.RESPONSE, codes="unsigned")(lambda invocation: True)
    assert (kind.needs, kind.codes) == ({Need.RESPONSE}, ("unsigned",))


def test_a_misspelt_scope_is_refused():
    with pytest.raises(ValueError, match="not 'conversations'"):
        as_evaluator(scope="conversations")


@pytest.mark.parametrize("function", [lambda _, name=1: 1, lambda _, slow=1: 1, lambda _, needs_reference=1: 1])
def test_an_option_cannot_hide_a_part_of_the_interface(function):
    with pytest.raises(TypeError, match="cannot have an option called"):
        as_evaluator(function)


def test_the_version_of_a_result_follows_the_settings():
    assert brief().fingerprint == brief(most_words=2).fingerprint != brief(most_words=3).fingerprint
    assert brief()(FEE).version.startswith("2-")
    used = brief()
    used(FEE)
    assert used.model_copy(update={"most_words": 3}).fingerprint == brief(most_words=3).fingerprint


def test_a_reference_is_needed_unless_the_parameter_has_a_default():
    strict = as_evaluator(lambda invocation, reference: invocation.final_response == reference.final_response)()
    lenient = as_evaluator(lambda invocation, reference=None: reference is None)()
    assert (strict(FEE).code, strict(FEE, Reference(final_response="It is $95.")).outcome) == (
        "not_applicable",
        "pass",
    )
    assert lenient(FEE).passed


@pytest.mark.parametrize(
    ("verdict", "outcome"),
    [(True, "pass"), (False, "fail"), (0.5, "fail"), (None, "skipped"), (Skip("why"), "skipped"), (Score(1), "pass")],
)
def test_each_kind_of_verdict_has_its_outcome_and_a_failure_always_has_a_reason(verdict, outcome):
    result = as_evaluator(lambda invocation: verdict)()(FEE)
    assert (result.outcome, bool(result.reason)) == (outcome, outcome != "pass")


@pytest.mark.parametrize(("verdict", "error"), [(7, ValueError), (-0.1, ValueError), ("1", TypeError), ({}, TypeError)])
def test_anything_else_is_an_error(verdict, error):
    with pytest.raises(error):
        as_evaluator(lambda invocation: verdict)()(FEE)


def test_an_async_class_runs_with_or_without_an_event_loop():
    class MentionsPrice(Evaluator):
        needs = frozenset({Need.RESPONSE})
        sign: str = "$"

        async def evaluate(self, invocation):
            await asyncio.sleep(0)
            return self.sign in invocation.final_response

    async def in_a_notebook():
        return MentionsPrice()(FEE), await MentionsPrice(sign="€").call_async(FEE)

    assert MentionsPrice()(FEE).evaluator == "mentions_price"
    assert [result.outcome for result in asyncio.run(in_a_notebook())] == ["pass", "fail"]


def test_evaluate_runs_the_defaults_or_any_mix_of_instances_classes_and_functions():
    def polite(invocation):
        return True

    assert [name for name, result in evaluate(FEE).items() if result.failed] == ["grounding"]
    results = evaluate(FEE, [Aggregate(weights={"brief": 3, "polite": 1}), brief, polite, Grounding()])
    assert (results["aggregate"].score, results["aggregate"].outcome) == (pytest.approx(0.75), "fail")
    assert evaluate(FEE, {"renamed": polite})["renamed"].evaluator == "renamed"
    with pytest.raises(ValueError, match="two evaluators are called brief"):
        evaluate(FEE, [brief, brief(most_words=9)])
    with pytest.raises(ValueError, match="combines absent"):
        evaluate(FEE, [Aggregate(weights={"absent": 1})])


def test_an_aggregate_leaves_out_skips_and_never_hides_an_error():
    aggregate = Aggregate(weights={"a": 0.1, "b": 0.2, "c": 0.7}, threshold=0.7)
    scored = [Result(name, Outcome.PASS, 0.7) for name in "abc"]
    skipped, broken = Result("c", Outcome.SKIPPED), Result("c", Outcome.ERROR)
    assert aggregate.combine(scored).passed
    assert aggregate.combine([*scored[:2], skipped, Result("other", Outcome.FAIL, 0.0)]).score == 0.7
    assert (aggregate.combine([skipped]).outcome, aggregate.combine([*scored[:2], broken]).outcome) == (
        "skipped",
        "error",
    )
