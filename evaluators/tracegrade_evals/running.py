"""Runs several evaluators at once, as in a notebook or a unit test."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tracegrade_evals.aggregate import Aggregate
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.catalog import ON_BY_DEFAULT
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.functions import as_evaluator
from tracegrade_evals.invocation import Invocation, Reference, ToolCall
from tracegrade_evals.result import Result
from tracegrade_evals.tool_settings import ToolsLike

EvaluatorLike = Evaluator | type[Evaluator] | Callable[..., Any]


def evaluate(
    invocation: Invocation,
    evaluators: Iterable[EvaluatorLike] | Mapping[str, EvaluatorLike] | None = None,
    reference: Reference | None = None,
    *,
    tools: ToolsLike | None = None,
) -> dict[str, Result]:
    """Return each evaluator's result by its name. Without `evaluators`, the service's defaults run.

    Each may be an instance, a class or a plain function; a mapping gives them other names. Exceptions propagate.
    `tools` takes what the config's `tools:` does.
    """
    invocation = invocation.with_tools(tools)
    named = by_name(ON_BY_DEFAULT if evaluators is None else evaluators)

    def run_one(name: str, analysis: Analysis, earlier: Sequence[Result]) -> Result:
        evaluator = named[name]
        if not isinstance(evaluator, Aggregate):
            return dataclasses.replace(evaluator.call_with(analysis, reference), evaluator=name)
        done = {result.evaluator for result in earlier}
        if absent := [part for part in evaluator.weights if part not in done]:
            raise ValueError(f"{name} combines {absent[0]}, which is not among the evaluators before it")
        return dataclasses.replace(evaluator.combine(earlier), evaluator=name)

    analysis = Analysis(invocation)
    results: list[Result] = []
    for name in sorted(named, key=lambda name: isinstance(named[name], Aggregate)):
        results.append(run_one(name, analysis, results))
    return {result.evaluator: result for result in results}


def warm_up() -> None:
    """Compile the patterns that nearly every turn needs. Processes forked afterwards share them."""
    result = {"status": "ok", "total": 42.5, "note": "The order was sent on 3 May, and it is due in 2 days."}
    evaluate(
        Invocation(
            user_text="Where is my order?",
            tool_calls=(ToolCall("get_order", {"order_id": "A-1042"}, result),),
            final_response="Your order of $42.50 is on its way. It should be with you in 3 days.",
        )
    )


def by_name(evaluators: Iterable[EvaluatorLike] | Mapping[str, EvaluatorLike]) -> dict[str, Evaluator]:
    if isinstance(evaluators, Mapping):
        return {name: _instance(each) for name, each in evaluators.items()}
    named: dict[str, Evaluator] = {}
    for each in map(_instance, evaluators):
        if named.setdefault(each.name, each) is not each:
            raise ValueError(f"two evaluators are called {each.name}; name them with a dict")
    return named


def _instance(each: EvaluatorLike) -> Evaluator:
    if isinstance(each, Evaluator):
        return each
    return each() if isinstance(each, type) and issubclass(each, Evaluator) else as_evaluator(each)()
