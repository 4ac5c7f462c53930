"""Assembles one service's part of a trace into invocations. Only `dialects` knows the tracing conventions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from msgspec import Struct, structs

from tracegrade.assembly.dialects import CONTENT_REFERENCES
from tracegrade.assembly.earlier_turns import with_earlier_turns
from tracegrade.assembly.grouping import find_groups
from tracegrade.assembly.invocation import RebuiltInvocation, assemble
from tracegrade.assembly.nodes import make_nodes
from tracegrade.assembly.prices import Prices
from tracegrade.assembly.stacked import nest_copies, responses_of
from tracegrade.assembly.turns import find_turns
from tracegrade.ingest.otlp.spans import Span, SpanEvent
from tracegrade.store.responses import Response
from tracegrade_evals.invocation import Need
from tracegrade_evals.stages import Stages, run_alone

__all__ = ["CONTENT_REFERENCES", "Rebuilt", "RebuiltInvocation", "rebuild", "rebuild_in_stages"]

_LISTED_PRICES = Prices({})


class Rebuilt(Struct, frozen=True):
    """What was rebuilt from one service's part of a trace."""

    invocations: list[RebuiltInvocation]
    """By start time."""
    unreadable: int
    """Spans that could not be understood, and were skipped."""
    has_root: bool
    responses: list[Response]
    """Its model calls, which other traces may repeat."""


def rebuild(
    spans: Iterable[Span], logs: Iterable[SpanEvent] = (), *, truncated: bool = False, prices: Prices = _LISTED_PRICES
) -> Rebuilt:
    """Rebuild the spans of one trace in one service. Neither order nor duplicates change the result.

    `truncated` says that data over a limit was dropped. It could have been anything, so all is marked incomplete.
    """
    return run_alone(rebuild_in_stages(spans, logs, truncated, prices))


def rebuild_in_stages(
    spans: Iterable[Span], logs: Iterable[SpanEvent], truncated: bool, prices: Prices
) -> Stages[Rebuilt]:
    nodes = make_nodes(spans, logs)
    yield
    models = [node for node in nodes if node.kind == "model"]
    nest_copies(nodes, models)
    groups, invocations = find_turns(find_groups(nodes)), []
    for group in groups:
        invocations.append((yield from assemble(group, prices)))
    yield
    if len(groups) > 1:
        invocations = with_earlier_turns(groups, invocations)
    has_root, unreadable = False, 0
    for node in nodes:
        has_root |= node.span.local_root
        unreadable += node.unreadable
        node.children.clear()  # break reference cycles, so that the spans are freed without a garbage collection
    if truncated:
        incomplete = frozenset(Need) - {Need.REFERENCE}
        invocations = [
            structs.replace(each, invocation=replace(each.invocation, partial=True, incomplete=incomplete))
            for each in invocations
        ]
    return Rebuilt(invocations, unreadable, has_root, responses_of(nodes, models))
