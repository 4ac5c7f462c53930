"""A judge that is written in the config alone."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.judge.evaluator import JudgeEvaluator
from tracegrade_evals.judge.prompt import Question
from tracegrade_evals.judge.rubrics import CONVERSATION
from tracegrade_evals.judge.sections import PromptSection, sections_of
from tracegrade_evals.judge.session import JudgeSession
from tracegrade_evals.judge.verdicts import normalise_verdict
from tracegrade_evals.result import Score, Skip

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Part = Literal[
    "user_text",
    "response",
    "tool_calls",
    "tool_results",
    "instructions",
    "tool_definitions",
    "context",
    "history",
    "reference",
]
_MAX_SCALE_STEPS = 100

with warnings.catch_warnings():
    # Silence pydantic's shadowing warning: `scope` is a class variable in other evaluators, and an option here.
    warnings.filterwarnings("ignore", 'Field name "scope"')

    class CustomJudge(JudgeEvaluator):
        """Asks a judge a question of your own."""

        name = "judge"
        codes = ("criteria_not_met",)

        criteria: _Text
        """What a good answer or conversation is like, in your words."""
        choices: dict[_Text, Annotated[float, Field(ge=0, le=1)]] | None = Field(default=None, min_length=2)
        """The verdicts that the judge may give, each with its score. Without this or `scale`: yes 1, no 0."""
        scale: tuple[int, int] | None = None
        """The worst and the best rating, such as [1, 5]. They are stored as 0 and 1."""
        show: tuple[_Part, ...] = Field(default=("user_text", "response"), min_length=1)
        """What the judge sees. An invocation that lacks any of it is skipped. By default, the judge of a conversation
        also sees its tool calls, with whichever arguments and results were recorded."""
        scope: Literal["invocation", "conversation"] = "invocation"  # type: ignore[misc]
        """Whether to judge each invocation, or each conversation once it has gone quiet."""

        @field_validator("choices", mode="before")
        @classmethod
        def _as_words(cls, given: Any) -> Any:
            if not isinstance(given, dict):
                return given
            if len({normalise_verdict(choice) for choice in given}) < len(given):
                raise ValueError("two choices differ only in case or spacing")
            # Turn keys back into text, since YAML reads a bare yes, no or 3 as a boolean or a number.
            return {key if isinstance(key, str) else normalise_verdict(key): score for key, score in given.items()}

        @field_validator("show")
        @classmethod
        def _in_any_order(cls, parts: tuple[_Part, ...]) -> tuple[_Part, ...]:
            return tuple(sorted(set(parts)))

        @model_validator(mode="after")
        def _one_kind_of_verdict(self) -> Self:
            if self.scale and self.choices:
                raise ValueError("give either choices or a scale")
            if self.scale and not 0 < self.scale[1] - self.scale[0] <= _MAX_SCALE_STEPS:
                raise ValueError(f"scale should be [worst, best], rising by 1 to {_MAX_SCALE_STEPS}")
            if set(self.show) <= {"history", "reference"}:
                raise ValueError("show should name something of the agent's to judge, such as response")
            return self

        @property
        def needs_reference(self) -> bool:
            return "reference" in self.show

        @property
        def _adds_tools(self) -> bool:
            return self.scope == "conversation" and "show" not in self.model_fields_set

        @property
        def _prompt_version(self) -> str:
            return super()._prompt_version + "+tools" * self._adds_tools

        @cached_property
        def _ordered_needs(self) -> tuple[Need, ...]:
            needs = set(map(Need, self.show))
            if Need.TOOL_CALLS in needs:
                needs.add(Need.TOOL_ARGS)
            if Need.TOOL_RESULTS in needs:
                needs.add(Need.TOOL_CALLS)
            if self.scope == "conversation":
                needs.add(Need.HISTORY)
            if self._adds_tools:
                needs.add(Need.TOOL_CALLS)
            return tuple(need for need in Need if need in needs)

        @property
        def _question(self) -> Question:
            subject = "whole conversation" if self.scope == "conversation" else "last turn"
            task = (
                f"Judge the agent's work in the {subject} by these criteria, and by nothing else:\n{self.criteria}\n\n"
            )
            if self.scale:
                worst, best = self.scale
                ratings = {str(rating): (rating - worst) / (best - worst) for rating in range(worst, best + 1)}
                return Question(f"{task}Rate it from {worst}, the worst, to {best}, the best.", ratings)
            if self.choices:
                return Question(f"{task}Choose the verdict that fits best.", self.choices)
            return Question(f'{task}Say "yes" if they are met, and "no" if not.', {"yes": 1.0, "no": 0.0})

        def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
            primary = CONVERSATION if self.scope == "conversation" else {"user_message", "answer"}
            where_recorded = (Need.TOOL_ARGS, Need.TOOL_RESULTS) if self._adds_tools else ()
            sections = sections_of(invocation, (*self._ordered_needs, *where_recorded), primary=primary)
            if reference and self.needs_reference:
                if reference.final_response is None:
                    return Skip("the test case expects no particular answer")
                sections.append(PromptSection("reference_answer", reference.final_response, primary=True))
            vote = session.decide_whole(self._question, sections)
            reason = quote(vote.reason, 300) or f"the verdict is {vote.choice}"
            return Score(vote.score, reason, code="criteria_not_met", details={"verdict": vote.choice})
