"""Metrics of what agents do: their tool calls, steps, tokens and time."""

from __future__ import annotations

from collections import defaultdict

from tracegrade.metrics.distribution import SECOND_BOUNDS, STEP_BOUNDS, TOKEN_BOUNDS
from tracegrade.metrics.instruments import AGENT_LABELS, Instruments
from tracegrade.metrics.labels import AgentLabels, label_value
from tracegrade.metrics.tally import Tally
from tracegrade.text import OVERFLOW, Cap

MAX_TOOLS_PER_AGENT = 100
_MAX_TOOLS = 5000


class BehaviourMetrics:
    def __init__(self, make: Instruments, labels_of: AgentLabels) -> None:
        self._labels_of = labels_of
        self._own_tools: dict[tuple[str, ...], Cap] = defaultdict(lambda: Cap(MAX_TOOLS_PER_AGENT))
        self._all_tools = Cap(_MAX_TOOLS)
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

    def _record_calls(self, labels: tuple[str, ...], tool: str, error: bool | None, count: int) -> None:
        if not (self._own_tools[labels].admits(tool) and self._all_tools.admits((labels, tool))):
            tool = OVERFLOW
        # Errors start at 0, so that the first one shows as an increase.
        self._calls.labels(*labels, tool, "error").inc(count if error else 0)
        if not error:
            self._calls.labels(*labels, tool, "unknown" if error is None else "ok").inc(count)
