"""The base of the evaluators that ask a model."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field, model_validator

from tracegrade_evals.analysis.text.words import snake_case
from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.judge.client import Judge
from tracegrade_evals.judge.prompt import FRAMING_VERSION
from tracegrade_evals.judge.session import JudgeSession
from tracegrade_evals.reference.adk_options import INTERIM_OPTION
from tracegrade_evals.result import Score, Skip

_ADK_JUDGE_OPTIONS = frozenset({"judge_model", "judge_model_config", "num_samples", "parallelism_limit"})


class JudgeEvaluator(Evaluator):
    """An evaluator that asks a judge. It raises `JudgeError` when no verdict can be had."""

    uses_tool_settings = False
    slow = True
    _adk_samples: ClassVar[bool] = True
    """Whether ADK's metric of this name heeds `num_samples`."""

    judge: Judge = Field(exclude=True)
    """The model to ask. In the config, only what differs from the top-level `judge:` is given."""
    num_samples: int = Field(default=1, ge=1, le=25)
    """How many times to ask. The majority decides, and a tie goes to the lower score."""

    @model_validator(mode="before")
    @classmethod
    def _from_adk(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        options = in_snake_case(given)
        if INTERIM_OPTION not in cls.model_fields:
            options.pop(INTERIM_OPTION, None)
        adk = options.pop("judge_model_options", None) or {}
        if not isinstance(adk, dict):
            raise ValueError("judge_model_options should be a map")
        adk = in_snake_case(adk)
        if unknown := sorted(adk.keys() - _ADK_JUDGE_OPTIONS):
            raise ValueError(f"judge_model_options has no option {unknown[0]!r}")
        if cls._adk_samples and adk.get("num_samples") is not None:
            options.setdefault("num_samples", adk["num_samples"])
        return options

    @cached_property
    def fingerprint(self) -> str:
        """Covers the options, the prompt and the judge's model, but not how the judge is reached."""
        identity = f"{super().fingerprint} {self._prompt_version} {self.judge.model}"
        return f"{self.version}-{hashlib.blake2b(identity.encode(), digest_size=4).hexdigest()}"

    @property
    def _judge_version(self) -> str:
        """Covers the prompt and the judge's model alone."""
        return hashlib.blake2b(f"{self._prompt_version} {self.judge.model}".encode(), digest_size=4).hexdigest()

    @property
    def _prompt_version(self) -> str:
        return f"{FRAMING_VERSION}.{self.version}"

    def evaluate(self, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if reference is None and self.needs_reference:
            return skip_for(Need.REFERENCE)
        for turn in invocation.history if self.scope == "conversation" else ():
            if need := next(filter(turn.lacks, self._ordered_needs), None):
                return skip_for(need)
        session = JudgeSession(self.judge, self.num_samples, self._prompt_version)
        verdict = self._grade(session, invocation, reference)
        if isinstance(verdict, Skip):
            return verdict
        return session.with_provenance(verdict if verdict.value < self.threshold else replace(verdict, code=None))

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        """Ask the judge through the session. Each subclass implements this."""
        raise NotImplementedError(f"{type(self).__name__} does not implement evaluate()")


def in_snake_case(options: dict[Any, Any]) -> dict[str, Any]:
    renamed = {snake_case(str(key)): value for key, value in options.items()}
    if len(renamed) < len(options):
        raise ValueError("an option is given twice, in two spellings")
    return renamed
