"""Finds the model calls that two instrumentations recorded, the framework's and the model SDK's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tracegrade.assembly.dialects.response_ids import response_id
from tracegrade.assembly.nodes import Node
from tracegrade.store.responses import Response
from tracegrade.store.schema import key_of

_MAX_OPEN_CALLS = 64
_MAX_DEPTH = 64


def nest_copies(nodes: list[Node]) -> None:
    """Make the SDK's span of a call a child of the framework's, as it is where context propagates."""
    models = [node for node in nodes if node.kind == "model"]
    if len({node.span.scope for node in models}) < 2:
        return
    by_id = {node.span.span_id: node for node in nodes}
    running: list[tuple[Node, Response]] = []
    taken: set[tuple[Node, str]] = set()
    for node in sorted(models, key=lambda node: (node.span.start, -node.span.end)):
        own = _response(node, alone=False)
        running = [pair for pair in running[-_MAX_OPEN_CALLS:] if pair[1].ended_at >= own.started_at]
        for outer, other in reversed(running):
            slot = outer, node.span.scope
            if slot not in taken and own.is_same_call(other):
                taken.add(slot)
                if not (_descends(node, outer, by_id) or _descends(outer, node, by_id)):
                    node.span = replace(node.span, parent_id=outer.span.span_id, local_root=False)
                break
        running.append((node, own))


def responses_of(nodes: Sequence[Node]) -> list[Response]:
    """Return what identifies each model call of a part, for finding its copies in other traces."""
    models = [node for node in nodes if node.kind == "model"]
    alone = (
        bool(models)
        and (models[0].span.local_root or models[0].span.parent_id is None)
        and all(node.kind in ("model", "other") for node in nodes)
        and len({node.span.scope for node in models}) == len(models)
    )
    found = (_response(node, alone=alone) for node in models)
    return [response for response in found if response.id_key or response.usage_key]


def _response(node: Node, *, alone: bool) -> Response:
    span, parsed = node.span, node.parsed
    name = response_id(span)
    usage = f"{parsed.input_tokens}/{parsed.output_tokens}" if parsed.input_tokens else None
    return Response(
        bytes.fromhex(span.trace_id),
        _key(name),
        _key("failed" if usage is None and parsed.failed else usage),
        _key(span.scope),
        span.start // 1000,
        span.end // 1000,
        alone,
    )


def _key(text: str | None) -> int:
    return key_of(text.encode(errors="replace")) if text else 0


def _descends(node: Node, ancestor: Node, by_id: dict[str, Node]) -> bool:
    for _ in range(_MAX_DEPTH):
        parent = by_id.get(node.span.parent_id or "")
        if parent is None or parent is ancestor:
            return parent is ancestor
        node = parent
    return True
