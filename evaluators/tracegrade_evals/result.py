"""What evaluators return, and the result that is recorded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum
from typing import Any, Literal

from tracegrade_evals._frozen import quick_init

MAX_EVIDENCE = 10
"""How many places a built-in evaluator points to, where it could name any number."""

NOT_APPLICABLE = "not_applicable"
"""The code of a skip on a turn that gives the check nothing to judge. Any other code says that it could not judge."""


class Outcome(StrEnum):
    """How an evaluation ended. Only a pass or a failure has a score."""

    PASS = "pass"
    FAIL = "fail"
    SKIPPED = "skipped"
    ERROR = "error"


# Python 3.11 is slow to look up an enum's member, and `passed` and `failed` are read many times for each result.
_PASS, _FAIL = Outcome.PASS, Outcome.FAIL


class Trigger(StrEnum):
    """Why an invocation was chosen. Only samples are unbiased, so only they feed rates and detectors."""

    SAMPLE = "sample"
    ESCALATION = "escalation"
    BACKFILL = "backfill"


@quick_init
@dataclass(frozen=True)
class Evidence:
    """Where in the invocation the grounds for a verdict lie."""

    where: Literal[
        "user_text", "final_response", "interim_response", "tool_call", "tool_args", "tool_result", "context"
    ]
    _: KW_ONLY
    index: int | None = None
    """Which tool call, interim response or piece of context."""
    start: int | None = None
    """With `end`, a slice of that text. For JSON, of `json.dumps(value, ensure_ascii=False, indent=2)`."""
    end: int | None = None


@quick_init
@dataclass(frozen=True)
class Score:
    """A grade from 0 to 1, higher being better."""

    value: float
    reason: str | None = None
    _: KW_ONLY
    code: str | None = None
    """The kind of fault, from a small fixed set, so that failures can be counted by cause."""
    evidence: tuple[Evidence, ...] = ()
    details: Mapping[str, Any] | None = None
    """Further JSON to store with the result."""


@quick_init
@dataclass(frozen=True)
class Skip:
    """No grade can be given. A skip counts as neither a pass nor a failure."""

    reason: str
    _: KW_ONLY
    code: str = NOT_APPLICABLE


Verdict = Score | Skip | float | bool | None
"""What an evaluator may return. A bare number or truth value is a score; None is a skip."""


@dataclass(frozen=True)
class Dismissal:
    """Why a failure is a false alarm, and so counts as a pass."""

    score: float | None
    """The score that the evaluator gave."""
    marked_wrong: bool = False
    mute: str | None = None
    """The id of the mute that matches it."""


@quick_init
@dataclass(frozen=True)
class Result:
    """One evaluator's finding on one invocation. `score` is None unless it passed or failed."""

    evaluator: str
    outcome: Outcome
    score: float | None = None
    reason: str | None = None
    code: str | None = None
    _: KW_ONLY
    evidence: tuple[Evidence, ...] = ()
    threshold: float | None = None
    version: str | None = None
    """Changes when the evaluator's logic or settings do, so that scores are compared only with their like."""
    trigger: Trigger = Trigger.SAMPLE
    details: Mapping[str, Any] | None = None
    dismissed: Dismissal | None = None
    """Set by the service on a failure that it has turned into a pass. No evaluator sets it."""

    @property
    def as_graded(self) -> Result:
        """The result as its evaluator gave it, before any dismissal."""
        if self.dismissed is None:
            return self
        return replace(self, outcome=Outcome.FAIL, score=self.dismissed.score, dismissed=None)

    def dismiss(self, *, marked_wrong: bool = False, mute: str | None = None) -> Result:
        """Return the result as it counts, given these reasons to dismiss a failure and no others."""
        graded = self.as_graded
        if not (graded.failed and (marked_wrong or mute)):
            return graded
        return replace(graded, outcome=Outcome.PASS, score=1.0, dismissed=Dismissal(graded.score, marked_wrong, mute))

    @property
    def passed(self) -> bool:
        return self.outcome is _PASS

    @property
    def failed(self) -> bool:
        return self.outcome is _FAIL

    @property
    def not_applicable(self) -> bool:
        """Whether the turn gave the check nothing to judge. Unlike other skips, that is no lack of coverage."""
        return self.outcome is Outcome.SKIPPED and self.code == NOT_APPLICABLE
