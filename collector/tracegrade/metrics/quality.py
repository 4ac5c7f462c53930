"""Metrics of invocations and how they were graded."""

from __future__ import annotations

from tracegrade.grading.grader import Unscored
from tracegrade.metrics.distribution import SCORE_BOUNDS
from tracegrade.metrics.instruments import SUBJECT, Instruments
from tracegrade.metrics.labels import SubjectLabels, label_value
from tracegrade.metrics.tally import Tally
from tracegrade.text import OVERFLOW, Cap
from tracegrade_evals import Outcome

_MOST_CODES = 24


class QualityMetrics:
    def __init__(self, make: Instruments, subject: SubjectLabels) -> None:
        self._subject = subject
        self._codes: dict[str, Cap] = {}
        self._invocations = make.counter("invocations", "Invocations rebuilt", *SUBJECT)
        self._without_content = make.counter(
            "invocations_without_content", "Whole invocations with neither the user's text nor the answer", *SUBJECT
        )
        self._unscored = make.counter("invocations_unscored", "Invocations with no score", *SUBJECT, "reason")
        self._evaluations = make.counter("evaluations", "Sampled evaluations", *SUBJECT, "evaluator", "outcome")
        self._reasons = make.counter(
            "evaluation_reasons", "Evaluations that did not pass, by cause", *SUBJECT, "evaluator", "outcome", "code"
        )
        self._score = make.histogram("score", "Sampled scores", SCORE_BOUNDS, *SUBJECT, "evaluator")

    def record(self, tally: Tally) -> None:
        for (subject, _, evaluator, outcome, code), count in tally.outcomes.items():
            self._record_outcome(self._subject(subject), evaluator, outcome, code, count)
        for (subject, evaluator), scores in tally.scores.items():
            self._score.add((*self._subject(subject), evaluator), scores)
        for subject, count in tally.invocations.items():
            labels, conduct = self._subject(subject), tally.conduct.get(subject)
            for reason in Unscored:
                self._unscored.labels(*labels, reason).inc(tally.unscored[subject, reason])
            self._without_content.labels(*labels).inc(conduct.without_content if conduct else 0)
            self._invocations.labels(*labels).inc(count)

    def _record_outcome(
        self, labels: tuple[str, ...], evaluator: str, outcome: Outcome, code: str | None, count: int
    ) -> None:
        for each in Outcome:
            self._evaluations.labels(*labels, evaluator, each).inc(count if each is outcome else 0)
        if outcome is not Outcome.PASS:
            admitted = self._codes.setdefault(evaluator, Cap(_MOST_CODES)).admits(code)
            self._reasons.labels(*labels, evaluator, outcome, label_value(code) if admitted else OVERFLOW).inc(count)
