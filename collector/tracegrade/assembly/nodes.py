"""One node for each distinct span, with its log records joined and its dialect read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

from tracegrade.assembly.dialects import describe
from tracegrade.assembly.dialects.reading import Reading
from tracegrade.ingest.otlp.spans import Event, Span

T = TypeVar("T")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_TIME_ORDER = attrgetter("start", "end", "span_id")


class Node:
    __slots__ = (
        "agent",
        "children",
        "enclosing_tool",
        "kind",
        "outer",
        "reading",
        "span",
        "unreadable",
    )

    def __init__(self, span: Span, logs: Sequence[Event]) -> None:
        self.span = span
        self.unreadable = False
        try:
            reading = describe(span, logs)
        except Exception:  # whatever one span holds must not lose the rest
            reading, self.unreadable = None, True
        self.reading = reading or Reading(span, "other")
        self.kind = self.reading.kind
        self.children: list[Node] = []
        self.agent = self.reading.agent
        """The agent at work here."""
        self.outer: Node | None = None
        """The nearest agent, model call, tool call or retrieval above."""
        self.enclosing_tool: Node | None = None
        """The nearest tool call above. What happens inside one is not said to the user."""

    @property
    def called_as_tool(self) -> bool:
        """It is an agent whose own span is the only record of another agent's call to it."""
        return (
            self.reading.delegation and self.kind == "agent" and self.outer is not None and self.outer.kind == "agent"
        )

    def become_agent(self) -> None:
        self.reading.become_agent()
        self.kind, self.agent = self.reading.kind, self.reading.agent

    def ask(self, question: Callable[[], T]) -> T | None:
        """Call one of the reading's parsing methods."""
        try:
            return question()
        except Exception:  # as above
            self.unreadable = True
            return None


def make_nodes(spans: Iterable[Span], logs: Iterable[Event]) -> list[Node]:
    """Return nodes in time order."""
    fullest: dict[str, Span] = {}
    for span in spans:
        other = fullest.setdefault(span.span_id, span)
        if other is not span and other != span and _fullness(span) > _fullness(other):
            fullest[span.span_id] = span
    records: dict[str, list[Event]] = {}
    for record in logs:
        if record.span_id in fullest:
            records.setdefault(record.span_id, []).append(record)
    ordered = sorted(fullest.values(), key=_TIME_ORDER)
    return [Node(span, _distinct(records[span.span_id]) if span.span_id in records else ()) for span in ordered]


def moment(nanoseconds: int) -> datetime | None:
    return _EPOCH + _MICROSECOND * (nanoseconds // 1000) if 0 < nanoseconds < 2**64 else None


def _fullness(span: Span) -> tuple[bool, int, int, int, str]:
    return span.end > 0, span.size, len(span.attributes) + len(span.events), span.end, repr(span)


def _distinct(records: list[Event]) -> list[Event]:
    records.sort(key=lambda record: record.time)
    distinct = []
    for _, group in groupby(records, key=lambda record: record.time):
        tied = list(group)
        if len(tied) > 1:
            by_content = {repr(record): record for record in tied}
            tied = [by_content[content] for content in sorted(by_content)]
        distinct += tied
    return distinct
