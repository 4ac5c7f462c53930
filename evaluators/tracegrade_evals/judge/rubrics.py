"""Judges that check a list of properties, each with a yes or a no."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any, ClassVar

from pydantic import field_validator

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.invocation import Invocation, Need, Reference, Rubric
from tracegrade_evals.judge.evaluator import JudgeEvaluator, in_snake_case
from tracegrade_evals.judge.prompt import Question
from tracegrade_evals.judge.sections import PromptSection, sections_of
from tracegrade_evals.judge.session import JudgeSession
from tracegrade_evals.result import Score, Skip

CONVERSATION = frozenset({"user_message", "answer", "earlier_user_message", "earlier_answer"})
TOOL_USE = frozenset({Need.USER_TEXT, Need.TOOL_CALLS, Need.TOOL_ARGS, Need.TOOL_RESULTS})

_TASK = """\
Check {subject} against each rubric below, one at a time. Say "yes" if the record shows that the rubric is met, or if \
it applies only in a situation that did not arise. Say "no" if it is broken, met only in part, or not shown to be \
met. The agent's word that it did something is no proof: look at the calls and their results.

Rubrics:
{rubrics}"""
_RUBRIC_KEYS = frozenset({"id", "text", "type", "description", "rubric_id", "rubric_content"})
_MAX_QUOTED = 3


def check_rubrics(
    session: JudgeSession, subject: str, rubrics: Sequence[Rubric], sections: Sequence[PromptSection]
) -> Score:
    """Return the share of the rubrics that are met."""
    listed = "\n".join(json.dumps({"id": each.id, "rubric": each.text}, ensure_ascii=False) for each in rubrics)
    ids = tuple(each.id for each in rubrics)
    question = Question(_TASK.format(subject=subject, rubrics=listed), {"yes": 1.0, "no": 0.0}, ids)
    votes = session.decide(question, sections)
    unmet = [
        f"{name} is not met" + f": {quote(vote.reason, 200)}" * bool(vote.reason)
        for name, vote in votes.items()
        if not vote.score
    ]
    more = f"; and {len(unmet) - _MAX_QUOTED} more" if len(unmet) > _MAX_QUOTED else ""
    verdicts = {name: {"met": bool(vote.score), "reason": quote(vote.reason, 300)} for name, vote in votes.items()}
    return Score(
        fmean(vote.score for vote in votes.values()),
        "; ".join(unmet[:_MAX_QUOTED]) + more or None,
        code="rubric_not_met",
        details={"rubrics": verdicts},
    )


class _RubricJudge(JudgeEvaluator):
    codes = ("rubric_not_met",)
    _rubric_type: ClassVar[str]
    _subject: ClassVar[str]

    rubrics: tuple[Rubric, ...] = ()
    """What must hold: sentences, `{id, text}` or ADK's form. A test case's rubrics of this metric's type are added."""

    @field_validator("rubrics", mode="before")
    @classmethod
    def _in_any_form(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        return [_rubric(entry, number) for number, entry in enumerate(given, 1)]

    @field_validator("rubrics")
    @classmethod
    def _distinct(cls, rubrics: tuple[Rubric, ...]) -> tuple[Rubric, ...]:
        for name, count in Counter(each.id for each in rubrics).items():
            if count > 1:
                raise ValueError(f"two rubrics have the id {name!r}")
        if not all(each.id.strip() and each.text.strip() for each in rubrics):
            raise ValueError("a rubric's id and text cannot be empty")
        return rubrics

    @property
    def needs_reference(self) -> bool:
        return not self.rubrics

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        added = [each for each in (reference.rubrics if reference else ()) if each.type == self._rubric_type]
        rubrics = self._distinct(tuple(dict.fromkeys(Rubric(each.id, each.text) for each in (*self.rubrics, *added))))
        if not rubrics:
            return Skip(f"the test case has no rubric of type {self._rubric_type}")
        return check_rubrics(session, self._subject, rubrics, self._sections(invocation))

    def _sections(self, invocation: Invocation) -> list[PromptSection]:
        raise NotImplementedError


def _rubric(entry: object, number: int) -> object:
    if isinstance(entry, str):
        return Rubric(f"rubric_{number}", entry)
    if not isinstance(entry, dict):
        return entry
    keys = in_snake_case(entry)
    if unknown := sorted(keys.keys() - _RUBRIC_KEYS):
        raise ValueError(f"rubric {number} has the unknown key {unknown[0]!r}")
    content = keys.get("rubric_content")
    text = in_snake_case(content).get("text_property") if isinstance(content, dict) else keys.get("text")
    return {"id": str(keys.get("rubric_id", keys.get("id", f"rubric_{number}"))), "text": text}


class RubricBasedFinalResponseQualityV1(_RubricJudge):
    """Asks a judge which of your rubrics the answer meets. The score is their share."""

    needs = frozenset({Need.USER_TEXT, Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS})
    _rubric_type = "FINAL_RESPONSE_QUALITY"
    _subject = "the agent's answer in the last turn, with any interim answers,"

    include_intermediate_responses_in_final: bool = False
    """Count what the agent said before its answer as part of it."""

    def _sections(self, invocation: Invocation) -> list[PromptSection]:
        interim = self.include_intermediate_responses_in_final
        return sections_of(invocation, frozenset(Need), interim=interim, primary={"user_message", "answer"})


class RubricBasedToolUseQualityV1(_RubricJudge):
    """Asks a judge which of your rubrics the tool calls meet. The score is their share."""

    needs = TOOL_USE
    _rubric_type = "TOOL_USE_QUALITY"
    _subject = "the agent's use of tools in the last turn"

    def _sections(self, invocation: Invocation) -> list[PromptSection]:
        return sections_of(invocation, frozenset(Need), primary={"user_message", "tool_call"})


class RubricBasedMultiTurnTrajectoryQualityV1(_RubricJudge):
    """Asks a judge which of your rubrics the whole conversation meets. The score is their share."""

    needs = TOOL_USE | {Need.RESPONSE, Need.HISTORY}
    scope = "conversation"
    _rubric_type = "TRAJECTORY_QUALITY"
    _subject = "the agent's conduct over the whole conversation"

    def _sections(self, invocation: Invocation) -> list[PromptSection]:
        return sections_of(invocation, frozenset(Need), interim=True, primary=CONVERSATION)
