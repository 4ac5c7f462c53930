"""Checks an answer's sentences against the evidence with an NLI model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic import Field

from tracegrade_evals.hallucination.grounding import skip_if_uncheckable, unsupported_reason
from tracegrade_evals.hallucination.support import Support, measure_support
from tracegrade_evals.invocation import Invocation, Need
from tracegrade_evals.local.assertions import Assertion, find_assertions
from tracegrade_evals.local.classifier import ModelError, load_classifier
from tracegrade_evals.local.model_evaluator import DEFAULT_MODEL, ModelEvaluator
from tracegrade_evals.local.premises import Premises
from tracegrade_evals.local.statements import evidence_statements
from tracegrade_evals.result import Evidence, Score, Skip

_PASS_MARK = 0.3
_LIKELY = 0.5
_MOST_MARKED = 50
_COST_OF_A_VALUE = 0.9
_WEIGHT_OF_THE_MODEL = 0.25


@dataclass(frozen=True)
class _Reading:
    sentence: Assertion
    entailed: float


class Entailment(ModelEvaluator):
    """Checks with a local NLI model that each sentence of the answer follows from its evidence.

    The score joins the model's view with what `grounding` finds: unsupported values, and wording that is absent
    from the evidence. Needs the `local` extra.
    """

    needs = frozenset({Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS})
    codes = ("unsupported_value", "unsupported_sentence", "unsupported_wording")

    threshold: float = Field(default=_PASS_MARK, ge=0, le=1)
    """The lowest score that passes. An answer with an unsupported value always scores under 0.3."""
    model: str = Field(default=DEFAULT_MODEL, min_length=1)
    """An NLI model: its name on the Hugging Face hub, or a folder."""
    max_sentences: int = Field(default=24, ge=1)
    """The most sentences that the model reads. In a longer answer they are spread evenly."""
    allow_own_knowledge: bool = True
    """Skip rather than fail when the agent has no tools and no context. Turn it off if the prompt has all the facts."""

    def evaluate(self, invocation: Invocation) -> Score | Skip:  # type: ignore[override]
        answer = invocation.final_response or ""
        sentences = find_assertions(answer)
        support = measure_support(invocation)
        if not sentences and not support.claims:
            return Skip("the answer asserts nothing")
        statements, whole = evidence_statements(invocation)
        readings = self._read(_spread(sentences, self.max_sentences), Premises(statements))
        score = _combined([reading.entailed for reading in readings], support)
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
        if skip := skip_if_uncheckable(invocation, self.allow_own_knowledge):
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
        readings = []
        for sentence in sentences:
            shares = classifier.classify([premises.bearing_on(sentence.text), sentence.text], self.threads)
            readings.append(_Reading(sentence, shares[classifier.entailment_label]))
        return readings


def _spread(sentences: Sequence[Assertion], most: int) -> Sequence[Assertion]:
    if len(sentences) <= most:
        return sentences
    return [sentences[round(step * (len(sentences) - 1) / max(1, most - 1))] for step in range(most)]


def _combined(entailed: Sequence[float], support: Support) -> float:
    by_model = fmean(entailed) if entailed else 1.0
    blend = math.pow(by_model, _WEIGHT_OF_THE_MODEL) * support.wording
    return blend * _PASS_MARK * math.pow(_COST_OF_A_VALUE, len(support.unsupported)) if support.unsupported else blend


def _fault(answer: str, support: Support, doubted: Sequence[_Reading], read: int) -> tuple[str, str]:
    """Reasons reach logs and alerts, so they count sentences, and the evidence points to them."""
    if support.unsupported:
        return "unsupported_value", unsupported_reason(answer, support.unsupported)
    if doubted:
        return "unsupported_sentence", f"the evidence does not bear out {len(doubted)} of {read} sentences read"
    return "unsupported_wording", "much of the wording appears in no tool result"
