"""Keeps a model call that an SDK's instrumentation put in a trace of its own from becoming a further invocation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from tracegrade.store.inbox import PartKey
from tracegrade.store.responses import Response, Responses


def find_copies(store: Responses, batch: Mapping[PartKey, Sequence[Response]]) -> set[PartKey]:
    """Return the parts, in the batch or stored before it, that only repeat a call of another trace."""
    by_service: dict[int, list[Response]] = defaultdict(list)
    for (_, service), calls in batch.items():
        if calls:
            by_service[service] += calls
    copies: set[PartKey] = set()
    for service, calls in by_service.items():
        lone, stored = [call for call in calls if call.alone], store.lone_like(service, calls)
        if not (lone or stored):
            continue  # Only a lone call can be a copy, and most services make none.
        if lone:
            # A part that late data made a lone call is among the others too, as it was before.
            now_lone = {call.trace_id for call in stored if call.alone}
            stored += [call for call in store.others_like(service, lone) if call.trace_id not in now_lone]
        known = calls + [call for call in stored if (call.trace_id, service) not in batch]
        by_key: dict[tuple[int, int], list[Response]] = defaultdict(list)
        for call in known:
            by_key[call.scope_key, call.key].append(call)
        scopes = {call.scope_key for call in known}
        for call in (call for call in known if call.alone):
            keys = [(scope, key) for scope in scopes - {call.scope_key} for key in (call.id_key, call.usage_key)]
            if any(call.is_copy_of(other) for key in keys for other in by_key.get(key, ())):
                copies.add((call.trace_id, service))
    return copies
