"""Assembles one service's part of a trace into invocations. Nothing here knows a dialect."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tracegrade.otlp.spans import Event, Span
from tracegrade.rebuild.assembly import RebuiltInvocation, assemble
from tracegrade.rebuild.grouping import find_groups
from tracegrade.rebuild.nodes import make_nodes

__all__ = ["Rebuilt", "RebuiltInvocation", "rebuild"]


@dataclass(frozen=True, slots=True)
class Rebuilt:
    invocations: list[RebuiltInvocation]
    """By start time."""
    unreadable: int
    """Spans that could not be understood, and were passed over."""


def rebuild(spans: Iterable[Span], logs: Iterable[Event] = ()) -> Rebuilt:
    """Rebuild the spans of one trace in one service. Neither order nor duplicates change the result."""
    nodes = make_nodes(spans, logs)
    invocations = [assemble(group) for group in find_groups(nodes)]
    return Rebuilt(invocations, sum([node.unreadable for node in nodes]))
