"""One score from several."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Reference
from tracegrade_evals.result import Outcome, Result, Score, Skip


class Aggregate(Evaluator):
    """The weighted mean of other evaluators' scores.

    Those that skipped or did not run are left out. If one ended in error, so does the aggregate.
    """

    uses_tool_settings = False
    codes = ("low_mean",)

    threshold: float = Field(default=0.8, ge=0, le=1)
    """The lowest mean that passes."""
    weights: dict[str, Annotated[float, Field(gt=0, lt=1e9)]] = Field(min_length=1)
    """The evaluators to combine, by name, each with its weight."""

    def evaluate(self, invocation: Invocation, reference: Reference | None) -> Score:
        raise TypeError("an aggregate scores other results: give it to evaluate() with its parts, or call combine()")

    def combine(self, results: Iterable[Result]) -> Result:
        parts = [result for result in results if result.evaluator in self.weights]
        if broken := [part.evaluator for part in parts if part.outcome is Outcome.ERROR]:
            reason = f"{', '.join(broken)} ended in error"
            return Result(self.name, Outcome.ERROR, None, reason, "part_in_error", version=self.fingerprint)
        scores = {part.evaluator: part.score for part in parts if part.score is not None}
        if not scores:
            if blocked := next((part for part in parts if not part.not_applicable), None):
                reason = f"none of its parts has a score; {blocked.evaluator}: {blocked.reason}"
                return self._result(Skip(reason, code=blocked.code or "no_score"))
            return self._result(Skip("none of its parts applies to this turn"))
        # Rounded, so that parts that all equal the threshold do not fall under it by a floating-point error.
        mean = round(
            sum(self.weights[name] * score for name, score in scores.items())
            / sum(map(self.weights.__getitem__, scores)),
            12,
        )
        reason = "from " + ", ".join(f"{name} {scores[name]:.2f}" for name in sorted(scores, key=scores.__getitem__))
        evidence = tuple(each for part in parts if part.failed for each in part.evidence)
        return self._result(Score(mean, reason, code="low_mean" if mean < self.threshold else None, evidence=evidence))
