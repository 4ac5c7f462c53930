"""The requests made for one result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tracegrade_evals.judge.client import Judge
from tracegrade_evals.judge.errors import JudgeError
from tracegrade_evals.judge.exhibits import Exhibit
from tracegrade_evals.judge.question import Question
from tracegrade_evals.judge.record import fitted, masked, masks_for, written
from tracegrade_evals.judge.verdicts import WHOLE, Vote, read_votes
from tracegrade_evals.result import Score

MOST_PIECES = 8
"""How many requests a long answer may be divided among."""

_LEAST_ROOM = 600
# Samples taken at temperature 0 would all agree.
_VOTING_TEMPERATURE = 0.7
_CUT_NOTE = "the evidence was cut to fit the judge"


@dataclass
class Hearing:
    judge: Judge
    samples: int
    prompt_version: str
    model: str | None = None
    cut: bool = False

    def room(self, prompt: str = "") -> int:
        """Return how many characters are left for the record."""
        room = self.judge.context_characters - len(prompt)
        if room < _LEAST_ROOM:
            raise ValueError(f"the judge's context is too small: the prompt alone has {len(prompt)} characters")
        return room

    def decide(self, question: Question, exhibits: Sequence[Exhibit]) -> dict[str, Vote]:
        return self.decide_masked(question, masked(exhibits, masks_for(exhibits)))

    def decide_whole(self, question: Question, exhibits: Sequence[Exhibit]) -> Vote:
        return self.decide(question, exhibits)[WHOLE]

    def decide_masked(self, question: Question, exhibits: Sequence[Exhibit]) -> dict[str, Vote]:
        kept = fitted(exhibits, self.room(question.prompt))
        self.cut |= kept != list(exhibits)
        messages = [{"role": "system", "content": question.prompt}, {"role": "user", "content": written(kept)}]
        shown = "\n".join(text for each in kept for text in (each.name, each.text))
        return self.poll(messages, question.schema, lambda reply: read_votes(reply, question, shown))

    def poll(
        self,
        messages: list[dict[str, str]],
        schema: dict[str, Any] | None,
        read: Callable[[str], dict[str, Vote] | None],
    ) -> dict[str, Vote]:
        """Return each item's lower median vote: the majority if there is one, and the worse side of a tie."""
        ballots = []
        for _ in range(self.samples):
            reply = self.judge.ask(messages, schema, temperature=_VOTING_TEMPERATURE if self.samples > 1 else None)
            self.model = reply.model
            if ballot := read(reply.text):
                ballots.append(ballot)
        if not ballots:
            raise JudgeError("unparsable", "the judge's reply holds no complete verdict of its own")
        middle = (len(ballots) - 1) // 2
        return {item: sorted(ballot[item] for ballot in ballots)[middle] for item in ballots[0]}

    def signed(self, score: Score) -> Score:
        """Add how the score came about."""
        details = {"model": self.model or self.judge.model, "prompt_version": self.prompt_version, "cut": self.cut}
        reason = score.reason
        if self.cut:
            reason = f"{reason} ({_CUT_NOTE})" if reason else _CUT_NOTE
        return replace(score, reason=reason, details={**details, **(score.details or {})})
