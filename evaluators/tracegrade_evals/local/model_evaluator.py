"""What the evaluators that run a local model share."""

from __future__ import annotations

from functools import cached_property

from pydantic import Field

from tracegrade_evals.evaluator import Evaluator


class ModelEvaluator(Evaluator):
    """Runs a model on the CPU. It is loaded for the first invocation, not when the evaluator is made."""

    slow = True

    threads: int = Field(default=1, ge=1, le=256)
    """How many CPU threads the model uses."""

    @cached_property
    def fingerprint(self) -> str:
        """Leaves out `threads`, so that more cores do not start a new baseline."""
        return super().fingerprint if self.threads == 1 else self.model_copy(update={"threads": 1}).fingerprint
