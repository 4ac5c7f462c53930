"""Checks an answer's sentences against the evidence with an NLI model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.support import Support, measure_support, unsupported_reason
from tracegrade_evals.evaluator import skip_if_uncheckable
from tracegrade_evals.invocation import Invocation, Need
from tracegrade_evals.lexicon.en.entailment import ATTRIBUTION, COURTESY
from tracegrade_evals.local.classifier import ModelError, ModelEvaluator, load_classifier
from tracegrade_evals.local.premises import Premises, count_uncovered_words, evidence_statements
from tracegrade_evals.result import Evidence, Score, Skip
from tracegrade_evals.stages import run_alone

_MIN_WORDS = 3
_MAX_SENTENCE_LENGTH = 600
_CODE_BLOCK = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_MARKUP = re.compile(r"^(?:[-*•>]|\d{1,2}[.)])\s+|\*\*|`")
_ATTRIBUTION = re.compile(ATTRIBUTION, re.IGNORECASE)
_COURTESY = re.compile(COURTESY, re.IGNORECASE)


@dataclass(frozen=True)
class Assertion:
    """A slice of the answer, and its text without markup."""

    start: int
    end: int
    text: str


def find_assertions(answer: str) -> list[Assertion]:
    """Return the sentences that evidence could support: no questions, headings, code or courtesies."""
    prose = _CODE_BLOCK.sub(lambda block: "\n" * len(block[0]), answer)
    found = []
    for start, end in sentence_spans(prose):
        text = _ATTRIBUTION.sub("", _MARKUP.sub("", prose[start:end][:_MAX_SENTENCE_LENGTH]))
        if text.endswith(("?", "？", "؟", ":", "：")) or text.startswith("#") or _COURTESY.match(text):
            continue
        if len(words(text)) >= _MIN_WORDS:
            found.append(Assertion(start, end, text))
    return found


_DEFAULT_THRESHOLD = 0.4
_LIKELY = 0.5
# The probability from which a contradiction counts. A small model often gives a true sentence 0.9 or more.
_CERTAIN = 0.99
_MAX_EVIDENCE = 50
_MAX_CANDIDATES = 100
_MAX_DOUBTS = 6
_FAULT_FACTOR = 0.9
_DOUBT_FACTOR = 0.975


@dataclass(frozen=True)
class _Prediction:
    """The model's verdict on one sentence."""

    sentence: Assertion
    entailed: float
    contradicted: bool


class Entailment(ModelEvaluator):
    """Checks with a local NLI model that the sentences of the answer follow from its evidence.

    The score joins the model's view with what `grounding` finds: unsupported values, and wording that is absent
    from the evidence. Needs the `local` extra.
    """

    version = "2"
    needs = frozenset({Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS})
    codes = ("unsupported_value", "contradicted_sentence", "unsupported_sentence", "unsupported_wording")

    threshold: float = Field(default=_DEFAULT_THRESHOLD, ge=0, le=1)
    """The lowest score that passes. An unsupported value or a contradicted sentence takes the score under 0.4."""
    model: str = Field(default="cross-encoder/nli-deberta-v3-xsmall", min_length=1)
    """An NLI model: its name on the Hugging Face hub, or a folder."""
    max_sentences: int = Field(default=6, ge=1)
    """The most sentences that the model reads. It takes those that the evidence's wording covers least."""
    allow_own_knowledge: bool = True
    """Skip an agent that has no tools and no context. Turn it off if the prompt has all the facts."""

    def evaluate(self, invocation: Invocation) -> Score | Skip:  # type: ignore[override]
        answer = invocation.final_response or ""
        sentences = find_assertions(answer)
        analysis = Analysis(invocation)
        if skip := skip_if_uncheckable(analysis, self.allow_own_knowledge):
            return skip
        support = run_alone(measure_support(analysis))
        if not sentences and not support.answer.claims:
            return Skip("the answer asserts nothing")
        statements, whole = evidence_statements(invocation)
        predictions = self._predict(_spread(sentences, max(_MAX_CANDIDATES, self.max_sentences)), Premises(statements))
        score = _combined(predictions, support)
        details = {
            "model": self.model,
            "sentences": [
                {"start": p.sentence.start, "end": p.sentence.end, "entailed": round(p.entailed, 3)}
                for p in predictions
            ],
            "sentences_unread": len(sentences) - len(predictions),
            "evidence_cut": not whole,
        }
        if score >= self.threshold:
            return Score(score, details=details)
        doubted = sorted((p for p in predictions if p.entailed < _LIKELY), key=lambda p: p.entailed)
        code, reason = _failure(answer, support, doubted, len(predictions))
        slices = [(claim.start, claim.end) for claim in support.unsupported]
        slices += [(prediction.sentence.start, prediction.sentence.end) for prediction in doubted]
        evidence = tuple(Evidence("final_response", start=start, end=end) for start, end in slices[:_MAX_EVIDENCE])
        return Score(score, reason, code=code, evidence=evidence, details=details)

    def _predict(self, sentences: Sequence[Assertion], premises: Premises) -> list[_Prediction]:
        classifier = load_classifier(self.model)
        if classifier.entailment_label is None:
            raise ModelError(f"{self.model} is not an NLI model: its labels are {', '.join(classifier.labels)}")
        pairs = [(premises.relevant_to(sentence.text), sentence) for sentence in sentences]
        pairs.sort(key=lambda pair: -count_uncovered_words(pair[1].text, pair[0]))
        predictions = []
        for premise, sentence in pairs[: self.max_sentences]:
            probabilities = classifier.classify([premise, sentence.text], self.threads)
            against = probabilities[classifier.contradiction_label] if classifier.contradiction_label else 0
            # Trust a contradiction only if the premise has all the sentence's words; otherwise it is unreliable.
            contradicted = against >= _CERTAIN and not count_uncovered_words(sentence.text, premise)
            predictions.append(_Prediction(sentence, probabilities[classifier.entailment_label], contradicted))
        return sorted(predictions, key=lambda prediction: prediction.sentence.start)


def _spread(sentences: Sequence[Assertion], limit: int) -> Sequence[Assertion]:
    """Return at most `limit` sentences, evenly spaced."""
    if len(sentences) <= limit:
        return sentences
    return [sentences[round(step * (len(sentences) - 1) / (limit - 1))] for step in range(limit)]


def _combined(predictions: Sequence[_Prediction], support: Support) -> float:
    # Only the greatest doubts count, so that reading more of a long, true answer does not fail it.
    """Combine the model's verdicts with the support that `grounding` measures into one score."""
    doubt = sum(sorted(1 - prediction.entailed for prediction in predictions)[-_MAX_DOUBTS:])
    score: float = support.wording * _DOUBT_FACTOR**doubt
    faults = len(support.unsupported) + sum(prediction.contradicted for prediction in predictions)
    return score * _DEFAULT_THRESHOLD * _FAULT_FACTOR**faults if faults else score


def _failure(answer: str, support: Support, doubted: Sequence[_Prediction], read: int) -> tuple[str, str]:
    """Return the failure's code and reason. The reason reaches logs and alerts, so it quotes no sentence."""
    if support.unsupported:
        return "unsupported_value", unsupported_reason(answer, support.unsupported)
    if contradicted := sum(prediction.contradicted for prediction in doubted):
        return "contradicted_sentence", f"the evidence contradicts {contradicted} of {read} sentences read"
    if doubted:
        return "unsupported_sentence", f"the evidence does not bear out {len(doubted)} of {read} sentences read"
    return "unsupported_wording", "much of the wording appears in no tool result"
