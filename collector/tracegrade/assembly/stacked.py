"""Decides which spans record the same model call, as the framework's and the model SDK's do.

Spans that lie apart are the same call if their responses match. Nested spans are, unless something shows otherwise.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter

from msgspec.structs import replace

from tracegrade.assembly.dialects.model import Transcript
from tracegrade.assembly.dialects.response_ids import response_id
from tracegrade.assembly.dialects.values import MAX_LABEL
from tracegrade.assembly.nodes import Node
from tracegrade.store.responses import Response
from tracegrade.store.schema import key_of

_MAX_OPEN_CALLS = 64
_MAX_DEPTH = 64
_SCOPE = attrgetter("span.scope")


def nest_copies(nodes: list[Node], models: list[Node]) -> None:
    """Make the SDK's span of a call a child of the framework's, as it is where context propagates."""
    if len(set(map(_SCOPE, models))) < 2:
        return
    by_id = {node.span.span_id: node for node in nodes}
    running: list[tuple[Node, Response]] = []
    taken: set[tuple[Node, str]] = set()
    models = sorted(models, key=lambda node: (node.span.start, -node.span.end))
    for node, own in zip(models, _responses(models, alone=False), strict=True):
        running = [pair for pair in running[-_MAX_OPEN_CALLS:] if pair[1].ended_at >= own.started_at]
        for outer, other in reversed(running):
            slot = outer, node.span.scope
            if slot not in taken and own.is_same_call(other):
                taken.add(slot)
                if not (_descends(node, outer, by_id) or _descends(outer, node, by_id)):
                    node.span = replace(node.span, parent_id=outer.span.span_id, local_root=False)
                break
        running.append((node, own))


def responses_of(nodes: Sequence[Node], models: Sequence[Node]) -> list[Response]:
    """Return what identifies each model call of a part, for finding its copies in other traces."""
    if not models:
        return []
    alone = (
        (models[0].span.local_root or models[0].span.parent_id is None)
        and all(node.kind in ("model", "other") for node in nodes)
        and len(set(map(_SCOPE, models))) == len(models)
    )
    return [found for found in _responses(models, alone) if found.id_key or found.usage_key]


def _responses(models: Sequence[Node], alone: bool) -> list[Response]:
    trace_id, found = bytes.fromhex(models[0].span.trace_id), []
    for node in models:
        span, sent = node.span, node.parsed.input_tokens
        # The hash of integers is the same in every process, and far cheaper than a digest.
        usage = hash((sent, node.parsed.output_tokens or 0)) if sent else int(bool(node.parsed.failed))
        id_key, scope = _key(response_id(span)), _scope_key(span.scope[:MAX_LABEL])
        found.append(Response(trace_id, id_key, usage, scope, span.start // 1000, span.end // 1000, alone))
    return found


def _key(text: str | None) -> int:
    return key_of(text.encode(errors="replace")) if text else 0


_scope_key = lru_cache(maxsize=64)(_key)


def _descends(node: Node, ancestor: Node, by_id: dict[str, Node]) -> bool:
    for _ in range(_MAX_DEPTH):
        parent = by_id.get(node.span.parent_id or "")
        if parent is None or parent is ancestor:
            return parent is ancestor
        node = parent
    return True


def is_separate_call(outer: Node, inner: Node) -> bool:
    """Say whether a nested span is another call, put there by faulty context propagation, and no second record."""
    first, second = outer.span, inner.span
    same_emitter = first.scope == second.scope
    if same_emitter and first.name.partition(" ")[0] != second.name.partition(" ")[0]:
        return False  # two layers of one framework
    # A gateway may give a response an id of its own, so only one emitter's ids are compared.
    if same_emitter and (one := response_id(first)) and (other := response_id(second)) and one != other:
        return True
    asked = _differ(outer.input(), inner.input())
    if asked == same_emitter:
        # Two emitters may word one side differently, so both sides must differ. For one emitter, either will do.
        return asked
    return _differ(outer.output(), inner.output())


def _differ(first: Transcript | None, second: Transcript | None) -> bool:
    one, other = _last_words(first), _last_words(second)
    return one not in other and other not in one


def _last_words(transcript: Transcript | None) -> str:
    """Return what the last message says or asks for, or an empty text if that is unknown."""
    if transcript is None or transcript.truncated or not transcript.messages:
        return ""
    last = transcript.messages[-1]
    return " ".join([request.name for request in last.requests]) or (last.text or "").strip()
