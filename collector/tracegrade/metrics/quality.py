"""Metrics of invocations and how they were graded."""

from __future__ import annotations

from tracegrade.grading.grader import Unscored
from tracegrade.metrics.distribution import SCORE_BOUNDS
from tracegrade.metrics.instruments import AGENT_LABELS, Instruments
from tracegrade.metrics.labels import AgentLabels, label_value
from tracegrade.metrics.tally import Tally
from tracegrade.text import OVERFLOW, Cap
from tracegrade_evals import Outcome

_MAX_CODES = 24


class QualityMetrics:
    def __init__(self, make: Instruments, labels_of: AgentLabels) -> None:
        self._labels_of = labels_of
        self._codes: dict[str, Cap] = {}
        self._invocations = make.counter("invocations", "Invocations rebuilt", *AGENT_LABELS)
        self._without_content = make.counter(
            "invocations_without_content",
            "Whole invocations with neither the user's text nor the answer",
            *AGENT_LABELS,
        )
        self._unscored = make.counter("invocations_unscored", "Invocations with no score", *AGENT_LABELS, "reason")
        self._evaluations = make.counter("evaluations", "Sampled evaluations", *AGENT_LABELS, "evaluator", "outcome")
        self._reasons = make.counter(
            "evaluation_reasons",
            "Evaluations that did not pass, by cause",
            *AGENT_LABELS,
            "evaluator",
            "outcome",
            "code",
        )
        self._score = make.histogram("score", "Sampled scores", SCORE_BOUNDS, *AGENT_LABELS, "evaluator")

    def record(self, tally: Tally) -> None:
        for (agent_key, _, evaluator, outcome, code), count in tally.outcomes.items():
            self._record_outcome(self._labels_of(agent_key), evaluator, outcome, code, count)
        for (agent_key, evaluator), scores in tally.scores.items():
            self._score.add((*self._labels_of(agent_key), evaluator), scores)
        for agent_key, count in tally.invocations.items():
            labels, statistics = self._labels_of(agent_key), tally.statistics.get(agent_key)
            for reason in Unscored:
                self._unscored.labels(*labels, reason).inc(tally.unscored[agent_key, reason])
            self._without_content.labels(*labels).inc(statistics.without_content if statistics else 0)
            self._invocations.labels(*labels).inc(count)

    def _record_outcome(
        self, labels: tuple[str, ...], evaluator: str, outcome: Outcome, code: str | None, count: int
    ) -> None:
        for each in Outcome:
            self._evaluations.labels(*labels, evaluator, each).inc(count if each is outcome else 0)
        if outcome is not Outcome.PASS:
            admitted = self._codes.setdefault(evaluator, Cap(_MAX_CODES)).admits(code)
            self._reasons.labels(*labels, evaluator, outcome, label_value(code) if admitted else OVERFLOW).inc(count)
