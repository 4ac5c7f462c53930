"""Regroups requests of any size into batches of a bounded one, leaving each span and log record as it is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tracegrade.ingest.files.payload import Payload
from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.ingest.otlp.envelope import Envelope

MAX_BATCH_BYTES = 2 << 20


@dataclass(slots=True)
class Batch:
    """The spans, or the log records, of one OTLP request."""

    signal: Signal
    items: list[tuple[bytes, bytes, bytes]] = field(default_factory=list)
    """Each encoded span or log record, after its resource and scope."""

    def encode(self) -> bytes:
        grouped: dict[bytes, dict[bytes, list[bytes]]] = {}
        for resource, scope, item in self.items:
            grouped.setdefault(resource, {}).setdefault(scope, []).append(item)
        envelope = Envelope()
        for resource, scopes in grouped.items():
            envelope.resources.add(resource=resource, scopes=[{"scope": s, "items": i} for s, i in scopes.items()])
        body: bytes = envelope.SerializeToString()
        return body

    def halves(self) -> tuple[Batch, Batch]:
        middle = len(self.items) // 2
        return Batch(self.signal, self.items[:middle]), Batch(self.signal, self.items[middle:])


def batched(payloads: Iterable[Payload], max_bytes: int = MAX_BATCH_BYTES) -> Iterator[Batch]:
    """Yield batches of at most `max_bytes`. A larger item gets a batch to itself."""
    pending = {signal: Batch(signal) for signal in (Signal.LOGS, Signal.TRACES)}
    sizes = dict.fromkeys(Signal, 0)
    for payload in payloads:
        signal = payload.signal
        for entry in _entries(payload.body):
            size = sum(map(len, entry))
            if sizes[signal] and sizes[signal] + size > max_bytes:
                yield pending[signal]
                pending[signal], sizes[signal] = Batch(signal), 0
            pending[signal].items.append(entry)
            sizes[signal] += size
    yield from (batch for batch in pending.values() if batch.items)


def _entries(body: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    for resource_group in Envelope.FromString(body).resources:
        resource = resource_group.resource
        for scope_group in resource_group.scopes:
            scope = scope_group.scope
            for item in scope_group.items:
                yield resource, scope, item
