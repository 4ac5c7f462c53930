"""The base of the evaluators that ask a model."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field, model_validator

from tracegrade_evals.analysis.text.words import snake_case
from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.judge.client import Judge
from tracegrade_evals.judge.errors import JudgeError
from tracegrade_evals.judge.prompt import FRAMING_VERSION
from tracegrade_evals.judge.session import JudgeSession, NoRoomError
from tracegrade_evals.reference.adk_options import INTERIM_OPTION
from tracegrade_evals.result import Score, Skip

_SHORTER_PROMPT = 0.6
_MIN_PROMPT_CHARACTERS = 2000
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
        identity = f"{super().fingerprint} {self._prompt_version} {self._judge_identity}"
        return f"{self.version}-{hashlib.blake2b(identity.encode(), digest_size=4).hexdigest()}"

    @property
    def _judge_version(self) -> str:
        """Covers the prompt and the judge's model alone."""
        return hashlib.blake2b(f"{self._prompt_version} {self._judge_identity}".encode(), digest_size=4).hexdigest()

    @property
    def _judge_identity(self) -> str:
        fields = self.judge.extra_body
        return f"{self.judge.model} {json.dumps(fields, sort_keys=True)}" if fields else self.judge.model

    @property
    def _prompt_version(self) -> str:
        return f"{FRAMING_VERSION}.{self.version}"

    def evaluate(self, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if reference is None and self.needs_reference:
            return skip_for(Need.REFERENCE)
        for turn in invocation.history if self.scope == "conversation" else ():
            if need := next(filter(turn.lacks, self._ordered_needs), None):
                return skip_for(need)
        session, verdict = self._grade_within_context(invocation, reference)
        if isinstance(verdict, Skip):
            return verdict
        return session.with_provenance(verdict if verdict.value < self.threshold else replace(verdict, code=None))

    def _grade_within_context(
        self, invocation: Invocation, reference: Reference | None
    ) -> tuple[JudgeSession, Score | Skip]:
        """Grade, and start over with shorter prompts for as long as the model cannot read them whole."""
        judge, overflow = self.judge, None
        while True:
            session = JudgeSession(judge, self.num_samples, self._prompt_version)
            try:
                return session, self._grade(session, invocation, reference)
            except NoRoomError as error:
                raise overflow or error from None
            except JudgeError as error:
                if error.code != "too_long":
                    raise
                shorter = int(min(session.last_prompt_characters, judge.context_characters) * _SHORTER_PROMPT)
                if shorter < _MIN_PROMPT_CHARACTERS:
                    raise
                judge, overflow = judge.model_copy(update={"context_characters": shorter}), error

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        """Ask the judge through the session. Each subclass implements this."""
        raise NotImplementedError(f"{type(self).__name__} does not implement evaluate()")


def in_snake_case(options: dict[Any, Any]) -> dict[str, Any]:
    renamed = {snake_case(str(key)): value for key, value in options.items()}
    if len(renamed) < len(options):
        raise ValueError("an option is given twice, in two spellings")
    return renamed
