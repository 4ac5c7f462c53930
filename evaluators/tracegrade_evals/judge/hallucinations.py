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
from tracegrade_evals.judge.prompt import Question, mask_sections, masker_for, render
from tracegrade_evals.judge.sections import PromptSection, sections_of
from tracegrade_evals.judge.session import MAX_REQUESTS, JudgeSession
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
# Keeps the verdicts of one request within the judge's token limit.
_MAX_SENTENCES_PER_REQUEST = 20
_MAX_QUOTED = 3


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

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if skip := skip_if_uncheckable(Analysis(invocation), allow_own_knowledge=False):
            return skip
        interim = invocation.interim_responses if self.evaluate_intermediate_nl_responses else ()
        messages = [(None, invocation.final_response or ""), *enumerate(interim)]
        evidence = sections_of(invocation, _EVIDENCE)
        masker = masker_for(evidence, *(text for _, text in messages))
        room = session.room(Question(_TASK, _CHOICES, ("1",)).prompt) // 3
        sentences = [
            _Sentence(
                Evidence("final_response" if index is None else "interim_response", index=index, start=start, end=end),
                masker.apply(text, start, end),
            )
            for index, text in messages
            for start, end in _spans(text, room // 2)
        ]
        if not sentences:
            return Skip("the answer is empty")
        evidence = mask_sections(evidence, masker)
        votes: list[Vote] = []
        for batch in islice(_batches(sentences, room), MAX_REQUESTS):
            question = Question(_TASK, _CHOICES, tuple(str(each.number) for each in batch))
            votes += session.decide_masked(question, [*evidence, *batch]).values()
        session.truncated |= len(votes) < len(sentences)
        return _score(list(zip(sentences, votes, strict=False)))


def _spans(text: str, max_length: int) -> Iterator[tuple[int, int]]:
    for start, end in sentence_spans(text):
        # Leave out rules, fences and table borders, which would count as supported and raise the score.
        if any(map(str.isalnum, text[start:end])):
            yield from ((start + first, start + last) for first, last in passage_spans(text[start:end], max_length))


def _batches(sentences: Sequence[_Sentence], room: int) -> Iterator[list[PromptSection]]:
    batch: list[PromptSection] = []
    for number, sentence in enumerate(sentences, 1):
        section = PromptSection("sentence", sentence.text, number=number, primary=True)
        if batch and (len(batch) == _MAX_SENTENCES_PER_REQUEST or len(render([*batch, section])) > room):
            yield batch
            batch = []
        batch.append(section)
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
    named = "; ".join(f'"{quote(sentence.text)}" is {vote.choice}' for sentence, vote in faults[:_MAX_QUOTED])
    more = f"; and {len(faults) - _MAX_QUOTED} more" if len(faults) > _MAX_QUOTED else ""
    return Score(
        fmean(map(fmean, by_message.values())),
        named + more,
        code=faults[0][1].choice,
        evidence=tuple(sentence.place for sentence, _ in faults),
        details=details,
    )
