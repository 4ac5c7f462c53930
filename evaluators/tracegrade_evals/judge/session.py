"""Asks a judge the questions of one evaluation, and takes the majority of its samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tracegrade_evals.judge.client import Judge
from tracegrade_evals.judge.errors import JudgeError
from tracegrade_evals.judge.prompt import Question, mask_sections, masker_for, render, truncate_to_fit
from tracegrade_evals.judge.sections import PromptSection
from tracegrade_evals.judge.verdicts import WHOLE, Vote, read_votes
from tracegrade_evals.result import Score

MAX_REQUESTS = 8
"""How many requests a long answer may be divided among."""

_MIN_RECORD_CHARACTERS = 600
# Used for several samples, which at temperature 0 would all agree.
_VOTING_TEMPERATURE = 0.7
_TRUNCATION_NOTE = "the evidence was cut to fit the judge"


class NoRoomError(ValueError):
    """The judge's context cannot hold both the question and a useful part of the record."""


@dataclass
class JudgeSession:
    """The requests to a judge for one result. It records which model answered and whether input was truncated."""

    judge: Judge
    samples: int
    prompt_version: str
    model: str | None = None
    truncated: bool = False
    last_prompt_characters: int = 0

    def room(self, prompt: str = "") -> int:
        """Return how many characters of the judge's context are left after the prompt."""
        room = self.judge.context_characters - len(prompt)
        if room < _MIN_RECORD_CHARACTERS:
            raise NoRoomError(f"the judge's context is too small: the prompt alone has {len(prompt)} characters")
        return room

    def decide(self, question: Question, sections: Sequence[PromptSection]) -> dict[str, Vote]:
        """Mask the sections, ask the question, and return a vote for each of its ids."""
        # Criteria can name a value too, such as the address that an answer must give.
        masker = masker_for(sections, question.task)
        return self.decide_masked(replace(question, task=masker.apply(question.task)), mask_sections(sections, masker))

    def decide_whole(self, question: Question, sections: Sequence[PromptSection]) -> Vote:
        """Ask a question that has a single verdict."""
        return self.decide(question, sections)[WHOLE]

    def decide_masked(self, question: Question, sections: Sequence[PromptSection]) -> dict[str, Vote]:
        """Like `decide`, for sections that are masked already."""
        kept = truncate_to_fit(sections, self.room(question.prompt))
        self.truncated |= kept != list(sections)
        messages = [{"role": "system", "content": question.prompt}, {"role": "user", "content": render(kept)}]
        shown = "\n".join(text for each in kept for text in (each.name, each.text))
        return self.sample_votes(messages, question.schema, lambda reply: read_votes(reply, question, shown))

    def sample_votes(
        self,
        messages: list[dict[str, str]],
        schema: dict[str, Any] | None,
        read: Callable[[str], dict[str, Vote] | None],
    ) -> dict[str, Vote]:
        """Sample the judge, and return each item's lower median vote: the majority, or the worse side of a tie."""
        sampled = []
        self.last_prompt_characters = sum(len(message["content"]) for message in messages)
        for _ in range(self.samples):
            reply = self.judge.ask(messages, schema, temperature=_VOTING_TEMPERATURE if self.samples > 1 else None)
            self.model = reply.model
            if votes := read(reply.text):
                sampled.append(votes)
        if not sampled:
            raise JudgeError("unparsable", "the judge's reply holds no complete verdict of its own")
        middle = (len(sampled) - 1) // 2
        return {item: sorted(votes[item] for votes in sampled)[middle] for item in sampled[0]}

    def with_provenance(self, score: Score) -> Score:
        """Add the model, the prompt version and any truncation to the score."""
        details = {
            "model": self.model or self.judge.model,
            "prompt_version": self.prompt_version,
            "cut": self.truncated,
        }
        reason = score.reason
        if self.truncated:
            reason = f"{reason} ({_TRUNCATION_NOTE})" if reason else _TRUNCATION_NOTE
        return replace(score, reason=reason, details={**details, **(score.details or {})})
