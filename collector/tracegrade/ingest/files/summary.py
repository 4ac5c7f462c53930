"""Summarises what trace files hold, to explain why no invocation was found in them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from tracegrade.ingest.markers import has_agent_marker
from tracegrade.ingest.otlp.chunks import Export, Signal, read_spans
from tracegrade.text import UNKNOWN, counted

# Enough to find the commonest names. Beyond it, spans are only counted.
_MAX_SAMPLED_SPANS = 5000
_MAX_LISTED = 5


def describe_counts(items: Counter[Signal]) -> str:
    spans = counted(items[Signal.TRACES], "span")
    return f"{spans} and {counted(items[Signal.LOGS], 'log record')}" if items[Signal.LOGS] else spans


class InputSummary:
    """Counts of spans and log records, and their commonest services, names and scopes. `str` gives a sentence."""

    def __init__(self) -> None:
        self.has_agent = False
        self._items: Counter[Signal] = Counter()
        self._commonest: dict[str, Counter[str]] = {"services": Counter(), "span names": Counter(), "scopes": Counter()}
        self._sampled = 0

    def add(self, export: Export) -> None:
        self._items[export.signal] += export.accepted
        self.has_agent |= bool(export.evaluations)
        services, names, scopes = self._commonest.values()
        for chunk in export.chunks:
            items = (item for _, _, items in chunk.groups for item in items)
            self.has_agent = self.has_agent or any(map(has_agent_marker, items))
            services[chunk.service or UNKNOWN] += 1
            if chunk.signal is Signal.TRACES and self._sampled < _MAX_SAMPLED_SPANS:
                for span in read_spans(chunk.groups):
                    self._sampled += 1
                    names[span.name] += 1
                    scopes[span.scope] += 1

    def watch(self, exports: Iterable[Export]) -> Iterator[Export]:
        """Yield the exports unchanged, adding each to the summary."""
        for export in exports:
            self.add(export)
            yield export

    def merge(self, other: InputSummary) -> None:
        self._items += other._items
        for title, counts in other._commonest.items():
            self._commonest[title].update(dict(counts.most_common(_MAX_LISTED)))

    def __str__(self) -> str:
        parts = [describe_counts(self._items)]
        for title, counts in self._commonest.items():
            if names := [repr(name[:80]) for name, _ in counts.most_common(_MAX_LISTED) if name]:
                parts.append(f"{'commonest ' * (len(counts) > _MAX_LISTED)}{title} {', '.join(names)}")
        return "; ".join(parts)
