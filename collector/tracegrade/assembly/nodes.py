"""One node for each distinct span, with its log records joined and its dialect read."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

from msgspec import UNSET, Struct, UnsetType

from tracegrade.assembly.dialects import parse_span
from tracegrade.assembly.dialects.model import ParsedSpan, SpanKind, Transcript
from tracegrade.ingest.otlp.spans import Span, SpanEvent

T = TypeVar("T")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_TIME_ORDER = attrgetter("start", "end", "span_id")


class Node(Struct, eq=False):
    """A span in the tree of its trace, with what its dialect read from it."""

    span: Span
    parsed: ParsedSpan
    kind: SpanKind
    agent: str | None
    """The name of the agent that the span belongs to."""
    in_check: bool
    """It is part of a guardrail, an evaluator or the like, and not of the conversation."""
    unreadable: bool
    children: list[Node] = []
    outer: Node | None = None
    """The nearest agent, model call, tool call or retrieval above."""
    enclosing_tool: Node | None = None
    """The nearest tool call above. What happens inside one is not shown to the user."""
    _input: Transcript | UnsetType | None = UNSET
    _output: Transcript | UnsetType | None = UNSET

    @property
    def called_as_tool(self) -> bool:
        """It is an agent whose own span is the only record of another agent's call to it."""
        return self.parsed.delegation and self.kind == "agent" and self.outer is not None and self.outer.kind == "agent"

    def become_agent(self) -> None:
        self.parsed.become_agent()
        self.kind, self.agent = self.parsed.kind, self.parsed.agent

    def input(self) -> Transcript | None:
        """Return the messages that it was given. They are parsed once, as that is costly."""
        if self._input is UNSET:
            self._input = self.try_parse(self.parsed.input)
        return self._input

    def output(self) -> Transcript | None:
        if self._output is UNSET:
            self._output = self.try_parse(self.parsed.output)
        return self._output

    def try_parse(self, method: Callable[[], T]) -> T | None:
        """Call one of the parsed span's methods. If it raises, mark the node unreadable and return None."""
        try:
            return method()
        except Exception:
            self.unreadable = True
            return None


def make_nodes(spans: Iterable[Span], logs: Iterable[SpanEvent]) -> list[Node]:
    """Return a node for each span id, in time order. Of several copies of a span, the fullest is kept."""
    fullest: dict[str, Span] = {}
    for span in spans:
        other = fullest.setdefault(span.span_id, span)
        if other is not span and other != span and _fullness(span) > _fullness(other):
            fullest[span.span_id] = span
    records: dict[str, list[SpanEvent]] = {}
    for record in logs:
        if record.span_id in fullest:
            records.setdefault(record.span_id, []).append(record)
    nodes = []
    for span in sorted(fullest.values(), key=_TIME_ORDER):
        try:
            parsed = parse_span(span, _distinct(records[span.span_id]) if span.span_id in records else ())
            unreadable = False
        except Exception:  # one malformed span must not fail the whole trace
            parsed, unreadable = None, True
        parsed = parsed or ParsedSpan(span, "other")
        nodes.append(Node(span, parsed, parsed.kind, parsed.agent, parsed.is_check, unreadable))
    return nodes


def to_datetime(nanoseconds: int) -> datetime | None:
    """Convert a span's time. None if it is unset or out of range."""
    return _EPOCH + _MICROSECOND * (nanoseconds // 1000) if 0 < nanoseconds < 2**64 else None


def _fullness(span: Span) -> tuple[bool, int, int, int, str]:
    return span.end > 0, span.size, len(span.attributes) + len(span.events), span.end, repr(span)


def _distinct(records: list[SpanEvent]) -> list[SpanEvent]:
    """Return the log records in time order, without duplicates."""
    records.sort(key=lambda record: record.time)
    distinct = []
    for _, group in groupby(records, key=lambda record: record.time):
        tied = list(group)
        if len(tied) > 1:
            by_content = {repr(record): record for record in tied}
            tied = [by_content[content] for content in sorted(by_content)]
        distinct += tied
    return distinct
