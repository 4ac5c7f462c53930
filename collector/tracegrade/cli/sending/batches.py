"""Regroups requests of any size into batches of a bounded one, leaving each span and log record as it is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tracegrade.ingest.files.payload import Payload
from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.ingest.otlp.envelope import Envelope

BATCH_BYTES = 2 << 20


@dataclass(slots=True)
class Batch:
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


def batched(payloads: Iterable[Payload], most_bytes: int = BATCH_BYTES) -> Iterator[Batch]:
    """An item that is over the bound by itself travels alone."""
    filling = {signal: Batch(signal) for signal in (Signal.LOGS, Signal.TRACES)}
    sizes = dict.fromkeys(Signal, 0)
    for payload in payloads:
        signal = payload.signal
        for entry in _entries(payload.body):
            size = sum(map(len, entry))
            if sizes[signal] and sizes[signal] + size > most_bytes:
                yield filling[signal]
                filling[signal], sizes[signal] = Batch(signal), 0
            filling[signal].items.append(entry)
            sizes[signal] += size
    yield from (batch for batch in filling.values() if batch.items)


def _entries(body: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    for resourced in Envelope.FromString(body).resources:
        resource = resourced.resource
        for scoped in resourced.scopes:
            scope = scoped.scope
            for item in scoped.items:
                yield resource, scope, item
