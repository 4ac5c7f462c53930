"""Asks a judge, sentence by sentence, whether the answer follows from its evidence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text.passages import passage_spans, sentence_spans
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import skip_if_uncheckable
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.judge.evaluator import JudgeEvaluator
from tracegrade_evals.judge.exhibits import Exhibit, exhibits_of
from tracegrade_evals.judge.hearing import MOST_PIECES, Hearing
from tracegrade_evals.judge.question import Question
from tracegrade_evals.judge.record import masked, masks_for, written
from tracegrade_evals.judge.verdicts import Vote
from tracegrade_evals.result import Evidence, Score, Skip

_TASK = """\
The lines of kind "sentence" are what the agent told the user, in order. All other lines are the evidence it had. \
Give each sentence a verdict:
- supported: the evidence states all that it asserts, or that follows by rewording, translation, rounding or simple \
calculation.
- contradictory: the evidence says otherwise. This includes reporting success for a call that failed.
- disputed: the evidence both backs it and says otherwise.
- unsupported: it asserts something that the evidence does not show, however plausible. One such detail is enough. \
The arguments of a tool call show what the agent tried, not what is true.
- not_applicable: there is nothing to check, as in a greeting, question, offer, apology, heading, opinion or \
something that everybody knows.
Read each sentence in the light of those around it, but never count one as evidence for another."""
_CHOICES = {"supported": 1.0, "contradictory": 0.0, "disputed": 0.0, "unsupported": 0.0, "not_applicable": 1.0}
# The agent's earlier answers are not evidence: they may be invented too.
_EVIDENCE = frozenset(Need) - {Need.RESPONSE}
# More verdicts than this would overrun the judge's reply.
_SENTENCES_IN_A_REQUEST = 20
_MOST_QUOTED = 3


class _Sentence(NamedTuple):
    place: Evidence
    text: str


class HallucinationsV1(JudgeEvaluator):
    """Asks a judge which sentences of the answer its evidence supports. The score is their share, so 1 is best."""

    needs = frozenset({Need.USER_TEXT, Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS})
    codes = ("unsupported", "contradictory", "disputed")
    _adk_samples = False

    evaluate_intermediate_nl_responses: bool = False
    """Also judge what the agent said before its answer. Each message then weighs the same."""

    def _hear(self, hearing: Hearing, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if skip := skip_if_uncheckable(Analysis(invocation), allow_own_knowledge=False):
            return skip
        interim = invocation.interim_responses if self.evaluate_intermediate_nl_responses else ()
        messages = [(None, invocation.final_response or ""), *enumerate(interim)]
        evidence = exhibits_of(invocation, _EVIDENCE)
        masks = masks_for(evidence, *(text for _, text in messages))
        room = hearing.room(Question(_TASK, _CHOICES, ("1",)).prompt) // 3
        sentences = [
            _Sentence(
                Evidence("final_response" if index is None else "interim_response", index=index, start=start, end=end),
                masks.apply(text, start, end),
            )
            for index, text in messages
            for start, end in _spans(text, room // 2)
        ]
        if not sentences:
            return Skip("the answer is empty")
        evidence = masked(evidence, masks)
        votes: list[Vote] = []
        for batch in islice(_batches(sentences, room), MOST_PIECES):
            question = Question(_TASK, _CHOICES, tuple(str(each.number) for each in batch))
            votes += hearing.decide_masked(question, [*evidence, *batch]).values()
        hearing.cut |= len(votes) < len(sentences)
        return _score(list(zip(sentences, votes, strict=False)))


def _spans(text: str, longest: int) -> Iterator[tuple[int, int]]:
    for start, end in sentence_spans(text):
        # Rules, fences and table borders would count as sound sentences and raise the score.
        if any(map(str.isalnum, text[start:end])):
            yield from ((start + first, start + last) for first, last in passage_spans(text[start:end], longest))


def _batches(sentences: Sequence[_Sentence], room: int) -> Iterator[list[Exhibit]]:
    batch: list[Exhibit] = []
    for number, sentence in enumerate(sentences, 1):
        exhibit = Exhibit("sentence", sentence.text, number=number, central=True)
        if batch and (len(batch) == _SENTENCES_IN_A_REQUEST or len(written([*batch, exhibit])) > room):
            yield batch
            batch = []
        batch.append(exhibit)
    yield batch


def _score(judged: Sequence[tuple[_Sentence, Vote]]) -> Score:
    by_message: dict[int | None, list[float]] = {}
    for sentence, vote in judged:
        by_message.setdefault(sentence.place.index, []).append(vote.score)
    faults = [(sentence, vote) for sentence, vote in judged if not vote.score]
    details = {
        "sentences": len(judged),
        "unsupported": [
            {"sentence": quote(sentence.text, 300), "verdict": vote.choice, "reason": quote(vote.reason, 300)}
            for sentence, vote in faults
        ],
    }
    if not faults:
        return Score(1.0, details=details)
    named = "; ".join(f'"{quote(sentence.text)}" is {vote.choice}' for sentence, vote in faults[:_MOST_QUOTED])
    more = f"; and {len(faults) - _MOST_QUOTED} more" if len(faults) > _MOST_QUOTED else ""
    return Score(
        fmean(map(fmean, by_message.values())),
        named + more,
        code=faults[0][1].choice,
        evidence=tuple(sentence.place for sentence, _ in faults),
        details=details,
    )
