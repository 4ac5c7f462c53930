"""Metrics for each agent: how its invocations were graded, and what it did."""

from __future__ import annotations

from collections import defaultdict

from tracegrade.grading.grader import Unscored
from tracegrade.metrics.distribution import SCORE_BOUNDS, SECOND_BOUNDS, STEP_BOUNDS, TOKEN_BOUNDS
from tracegrade.metrics.instruments import AGENT_LABELS, Instruments
from tracegrade.metrics.labels import AgentLabels, label_value
from tracegrade.metrics.tally import Tally
from tracegrade.text import OVERFLOW, Cap
from tracegrade_evals import Outcome

MAX_TOOLS_PER_AGENT = 100
_MAX_TOOLS = 5000
_MAX_CODES = 24
MAX_FAILURE_KINDS_PER_AGENT = 50


class QualityMetrics:
    """Counts invocations, and their results by evaluator."""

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
        self._kinds: dict[tuple[str, ...], Cap] = {}
        self._failures = make.counter("failures", "Failures by kind", *AGENT_LABELS, "evaluator", "code", "tool")
        self._feedback = make.counter("feedback", "Scores from outside, of any name", *AGENT_LABELS, "outcome")

    def remove_agent(self, agent: tuple[str, ...]) -> None:
        self._kinds.pop(agent, None)

    def record(self, tally: Tally) -> None:
        for (agent_key, kind), count in tally.failures.most_common():
            labels = self._labels_of(agent_key)
            admitted = self._kinds.setdefault(labels, Cap(MAX_FAILURE_KINDS_PER_AGENT)).admits(kind)
            cause = (label_value(kind.code), kind.tool and label_value(kind.tool)) if admitted else (OVERFLOW, OVERFLOW)
            self._failures.labels(*labels, kind.evaluator, cause[0], cause[1] or "").inc(count)
        for (agent_key, outcome), count in tally.feedback.items():
            for each in (Outcome.PASS, Outcome.FAIL):
                self._feedback.labels(*self._labels_of(agent_key), each).inc(count if each is outcome else 0)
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


class BehaviourMetrics:
    """Counts tool calls, steps, tokens and durations."""

    def __init__(self, make: Instruments, labels_of: AgentLabels) -> None:
        self._labels_of = labels_of
        self._own_tools: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._calls = make.counter("tool_calls", "Calls to tools and other agents", *AGENT_LABELS, "tool", "outcome")
        self._all_tokens = make.counter("tokens", "Tokens that agents used", *AGENT_LABELS, "type")
        self._steps = make.histogram(
            "invocation_steps", "Model and tool calls per invocation", STEP_BOUNDS, *AGENT_LABELS
        )
        self._tokens = make.histogram("invocation_tokens", "Tokens per invocation", TOKEN_BOUNDS, *AGENT_LABELS)
        self._seconds = make.histogram(
            "invocation_duration_seconds", "Time per invocation", SECOND_BOUNDS, *AGENT_LABELS
        )

    def record(self, tally: Tally) -> None:
        for agent_key, statistics in tally.statistics.items():
            labels = self._labels_of(agent_key)
            for (name, error), count in statistics.tool_calls.items():
                self._record_calls(labels, label_value(name), error, count)
            self._all_tokens.labels(*labels, "input").inc(statistics.input_tokens)
            self._all_tokens.labels(*labels, "output").inc(statistics.output_tokens)
            self._steps.add(labels, statistics.steps)
            self._tokens.add(labels, statistics.tokens)
            self._seconds.add(labels, statistics.seconds)

    def remove_agent(self, agent: tuple[str, ...]) -> None:
        self._own_tools.pop(agent, None)

    def _record_calls(self, labels: tuple[str, ...], tool: str, error: bool | None, count: int) -> None:
        if tool not in (own := self._own_tools[labels]):
            if len(own) < MAX_TOOLS_PER_AGENT and sum(map(len, self._own_tools.values())) < _MAX_TOOLS:
                own.add(tool)
            else:
                tool = OVERFLOW
        # Errors start at 0, so that the first one shows as an increase.
        self._calls.labels(*labels, tool, "error").inc(count if error else 0)
        if not error:
            self._calls.labels(*labels, tool, "unknown" if error is None else "ok").inc(count)
