"""Metrics of what agents do: their tool calls, steps, tokens and time."""

from __future__ import annotations

from collections import defaultdict

from tracegrade.metrics.distribution import SECOND_BOUNDS, STEP_BOUNDS, TOKEN_BOUNDS
from tracegrade.metrics.instruments import SUBJECT, Instruments
from tracegrade.metrics.labels import SubjectLabels, label_value
from tracegrade.metrics.tally import Tally
from tracegrade.text import OVERFLOW, Cap

MOST_TOOLS_PER_SUBJECT = 100
_MOST_TOOLS = 5000


class BehaviourMetrics:
    def __init__(self, make: Instruments, subject: SubjectLabels) -> None:
        self._subject = subject
        self._own_tools: dict[tuple[str, ...], Cap] = defaultdict(lambda: Cap(MOST_TOOLS_PER_SUBJECT))
        self._all_tools = Cap(_MOST_TOOLS)
        self._calls = make.counter("tool_calls", "Calls to tools and other agents", *SUBJECT, "tool", "outcome")
        self._all_tokens = make.counter("tokens", "Tokens that agents used", *SUBJECT, "type")
        self._steps = make.histogram("invocation_steps", "Model and tool calls per invocation", STEP_BOUNDS, *SUBJECT)
        self._tokens = make.histogram("invocation_tokens", "Tokens per invocation", TOKEN_BOUNDS, *SUBJECT)
        self._seconds = make.histogram("invocation_duration_seconds", "Time per invocation", SECOND_BOUNDS, *SUBJECT)

    def record(self, tally: Tally) -> None:
        for subject, conduct in tally.conduct.items():
            labels = self._subject(subject)
            for (name, error), count in conduct.tool_calls.items():
                self._record_calls(labels, label_value(name), error, count)
            self._all_tokens.labels(*labels, "input").inc(conduct.input_tokens)
            self._all_tokens.labels(*labels, "output").inc(conduct.output_tokens)
            self._steps.add(labels, conduct.steps)
            self._tokens.add(labels, conduct.tokens)
            self._seconds.add(labels, conduct.seconds)

    def _record_calls(self, labels: tuple[str, ...], tool: str, error: bool | None, count: int) -> None:
        if not (self._own_tools[labels].admits(tool) and self._all_tools.admits((labels, tool))):
            tool = OVERFLOW
        # Errors start at 0, so that the first one shows as an increase.
        self._calls.labels(*labels, tool, "error").inc(count if error else 0)
        if not error:
            self._calls.labels(*labels, tool, "unknown" if error is None else "ok").inc(count)
