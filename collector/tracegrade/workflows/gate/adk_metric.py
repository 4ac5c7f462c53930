"""Runs a custom metric that was written for Google ADK, on ADK's own types."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tracegrade.errors import InputError
from tracegrade.workflows.gate.caller import Caller, CallError, find_function
from tracegrade_evals import Case, Invocation, Outcome, Reference, Result
from tracegrade_evals.evalset import Criterion
from tracegrade_evals.reference import named_args


class AdkMetric:
    """A custom metric function written for Google ADK, bound to one case. It scores a whole run."""

    def __init__(self, criterion: Criterion, case: Case) -> None:
        try:
            self._metrics = importlib.import_module("google.adk.evaluation.eval_metrics")
            self._cases = importlib.import_module("google.adk.evaluation.eval_case")
        except ImportError as error:
            raise InputError(f"{criterion.origin}: a custom metric needs google-adk installed: {error}") from error
        if "threshold" not in criterion.options:
            raise InputError(f"{criterion.origin}: it needs a threshold")
        if case.path and (beside := str(case.path.absolute().parent)) not in sys.path:
            sys.path.append(beside)
        self._function = find_function(criterion.type, Path.cwd(), criterion.origin)
        self._criterion, self._case = criterion, case
        self.name: str = criterion.name
        self.threshold: float = criterion.options["threshold"]

    def score(self, turns: Sequence[Invocation], caller: Caller) -> Result:
        """Score one whole run. As in ADK, the function itself says whether that passes."""
        try:
            found = caller.call(partial(self._call, turns))
            score, status = found.overall_score, found.overall_eval_status.name
        except CallError as error:
            return Result(self.name, Outcome.ERROR, None, f"it {error}")
        except AttributeError:
            return Result(self.name, Outcome.ERROR, None, "it did not return an EvaluationResult")
        if status not in ("PASSED", "FAILED"):
            return Result(self.name, Outcome.SKIPPED, None, f"its status is {status}", "not_applicable")
        reason = f"its status is FAILED, with the score {score}"
        if score is None or not 0 <= score <= 1:
            score = float(status == "PASSED")  # Another scale would distort the suite's mean.
        if status == "PASSED":
            return Result(self.name, Outcome.PASS, score)
        return Result(self.name, Outcome.FAIL, score, reason)

    def _call(self, turns: Sequence[Invocation]) -> Any:
        case, criterion = self._case, self._metrics.BaseCriterion(**self._criterion.options)
        metric = self._metrics.EvalMetric(metric_name=self.name, criterion=criterion)
        actual = [self._invocation(turn) for turn in turns]
        if case.scenario is None:
            return self._function(metric, actual, [self._invocation(turn) for turn in case.turns], None)
        scenario = self._cases.ConversationScenario(
            starting_prompt=case.turns[0].user_text, conversation_plan=case.scenario
        )
        return self._function(metric, actual, None, scenario)

    def _invocation(self, turn: Invocation | Reference) -> Any:
        calls = [call for call in turn.tool_calls if call.parent_call_id is None]
        uses = [{"id": call.id, "name": call.name, "args": named_args(call)} for call in calls]
        responses = [
            {
                "id": c.id,
                "name": c.name,
                "response": c.result if isinstance(c.result, Mapping) else {"result": c.result},
            }
            for c in calls
            if c.has_result
        ]
        answer = turn.final_response
        return self._cases.Invocation(
            user_content={"role": "user", "parts": [{"text": turn.user_text or ""}]},
            final_response=None if answer is None else {"role": "model", "parts": [{"text": answer}]},
            intermediate_data=self._cases.IntermediateData(tool_uses=uses, tool_responses=responses),
        )
