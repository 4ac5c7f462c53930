"""Lays an invocation's tool calls out in time and depth."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from tracegrade_evals import Invocation, ToolCall

_DEEPEST = 4
_NARROWEST = 0.8


@dataclass(frozen=True)
class Row:
    call: ToolCall
    depth: int
    duration: str | None
    bar: tuple[float, float] | None
    """Its left edge and width, in percent of the whole."""


def timeline(invocation: Invocation) -> list[Row]:
    spans: list[Invocation | ToolCall] = [invocation, *invocation.tool_calls]
    moments = [moment for span in spans for moment in (span.started_at, span.ended_at) if moment]
    first, last = min(moments, default=None), max(moments, default=None)
    depths: dict[str | None, int] = {}
    rows = []
    for call in invocation.tool_calls:
        depth = 0 if call.parent_call_id is None else depths.get(call.parent_call_id, 0) + 1
        depths[call.id] = depth
        bar = None
        if first and last and first < last and call.started_at and call.ended_at:
            width = max(100 * ((call.ended_at - call.started_at) / (last - first)), _NARROWEST)
            bar = round(min(100 * ((call.started_at - first) / (last - first)), 100 - width), 2), round(width, 2)
        rows.append(Row(call, min(depth, _DEEPEST), duration(call.started_at, call.ended_at), bar))
    return rows


def duration(start: datetime | None, end: datetime | None) -> str | None:
    if not (start and end) or end < start:
        return None
    seconds = (end - start).total_seconds()
    if seconds < 0.001:
        return "<1 ms"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"
