"""Checks an answer's sentences against the evidence with an NLI model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.support import Support, measure_support, unsupported_reason
from tracegrade_evals.evaluator import skip_if_uncheckable
from tracegrade_evals.invocation import Invocation, Need
from tracegrade_evals.local.assertions import Assertion, find_assertions
from tracegrade_evals.local.classifier import ModelError, load_classifier
from tracegrade_evals.local.model_evaluator import ModelEvaluator
from tracegrade_evals.local.premises import Premises, words_uncovered
from tracegrade_evals.local.statements import evidence_statements
from tracegrade_evals.result import Evidence, Score, Skip

_PASS_MARK = 0.4
_LIKELY = 0.5
# A small model often gives a true sentence about tool results a contradiction of 0.9 or more.
_CERTAIN = 0.99
_MOST_MARKED = 50
_MOST_CONSIDERED = 100
_MOST_DOUBTS = 6
_COST_OF_A_FAULT = 0.9
_COST_OF_A_DOUBT = 0.975


@dataclass(frozen=True)
class _Reading:
    sentence: Assertion
    entailed: float
    contradicted: bool


class Entailment(ModelEvaluator):
    """Checks with a local NLI model that the sentences of the answer follow from its evidence.

    The score joins the model's view with what `grounding` finds: unsupported values, and wording that is absent
    from the evidence. Needs the `local` extra.
    """

    needs = frozenset({Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS})
    codes = ("unsupported_value", "contradicted_sentence", "unsupported_sentence", "unsupported_wording")

    threshold: float = Field(default=_PASS_MARK, ge=0, le=1)
    """The lowest score that passes. An unsupported value or a contradicted sentence takes the score under 0.4."""
    model: str = Field(default="cross-encoder/nli-deberta-v3-xsmall", min_length=1)
    """An NLI model: its name on the Hugging Face hub, or a folder."""
    max_sentences: int = Field(default=6, ge=1)
    """The most sentences that the model reads. It takes those that the evidence's wording covers least."""
    allow_own_knowledge: bool = True
    """Skip rather than fail when the agent has no tools and no context. Turn it off if the prompt has all the facts."""

    def evaluate(self, invocation: Invocation) -> Score | Skip:  # type: ignore[override]
        answer = invocation.final_response or ""
        sentences = find_assertions(answer)
        analysis = Analysis(invocation)
        support = measure_support(analysis)
        if not sentences and not support.claims:
            return Skip("the answer asserts nothing")
        statements, whole = evidence_statements(invocation)
        readings = self._read(_spread(sentences, max(_MOST_CONSIDERED, self.max_sentences)), Premises(statements))
        score = _combined(readings, support)
        details = {
            "model": self.model,
            "sentences": [
                {"start": r.sentence.start, "end": r.sentence.end, "entailed": round(r.entailed, 3)} for r in readings
            ],
            "sentences_unread": len(sentences) - len(readings),
            "evidence_cut": not whole,
        }
        if score >= self.threshold:
            return Score(score, details=details)
        if skip := skip_if_uncheckable(analysis, self.allow_own_knowledge):
            return skip
        doubted = sorted((r for r in readings if r.entailed < _LIKELY), key=lambda r: r.entailed)
        code, reason = _fault(answer, support, doubted, len(readings))
        slices = [(claim.start, claim.end) for claim in support.unsupported]
        slices += [(reading.sentence.start, reading.sentence.end) for reading in doubted]
        evidence = tuple(Evidence("final_response", start=start, end=end) for start, end in slices[:_MOST_MARKED])
        return Score(score, reason, code=code, evidence=evidence, details=details)

    def _read(self, sentences: Sequence[Assertion], premises: Premises) -> list[_Reading]:
        classifier = load_classifier(self.model)
        if classifier.entailment_label is None:
            raise ModelError(f"{self.model} is not an NLI model: its labels are {', '.join(classifier.labels)}")
        pairs = [(premises.bearing_on(sentence.text), sentence) for sentence in sentences]
        pairs.sort(key=lambda pair: -words_uncovered(pair[1].text, pair[0]))
        readings = []
        for premise, sentence in pairs[: self.max_sentences]:
            shares = classifier.classify([premise, sentence.text], self.threads)
            against = shares[classifier.contradiction_label] if classifier.contradiction_label else 0
            # Where the words differ, the model is as sure of a contradiction in a true sentence as in a false one.
            contradicted = against >= _CERTAIN and not words_uncovered(sentence.text, premise)
            readings.append(_Reading(sentence, shares[classifier.entailment_label], contradicted))
        return sorted(readings, key=lambda reading: reading.sentence.start)


def _spread(sentences: Sequence[Assertion], most: int) -> Sequence[Assertion]:
    if len(sentences) <= most:
        return sentences
    return [sentences[round(step * (len(sentences) - 1) / (most - 1))] for step in range(most)]


def _combined(readings: Sequence[_Reading], support: Support) -> float:
    # Only the greatest doubts count, so that reading more of a long, true answer does not fail it.
    doubt = sum(sorted(1 - reading.entailed for reading in readings)[-_MOST_DOUBTS:])
    score: float = support.wording * _COST_OF_A_DOUBT**doubt
    faults = len(support.unsupported) + sum(reading.contradicted for reading in readings)
    return score * _PASS_MARK * _COST_OF_A_FAULT**faults if faults else score


def _fault(answer: str, support: Support, doubted: Sequence[_Reading], read: int) -> tuple[str, str]:
    """Reasons reach logs and alerts, so they count sentences, and the evidence points to them."""
    if support.unsupported:
        return "unsupported_value", unsupported_reason(answer, support.unsupported)
    if contradicted := sum(reading.contradicted for reading in doubted):
        return "contradicted_sentence", f"the evidence contradicts {contradicted} of {read} sentences read"
    if doubted:
        return "unsupported_sentence", f"the evidence does not bear out {len(doubted)} of {read} sentences read"
    return "unsupported_wording", "much of the wording appears in no tool result"
