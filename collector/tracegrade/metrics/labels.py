"""Keeps label values, which senders choose, few and short."""

from __future__ import annotations

import hashlib

from tracegrade.metrics.tally import Subject
from tracegrade.text import OVERFLOW, UNKNOWN, Cap, printable

MOST_CHARACTERS = 100


def label_value(text: str | None) -> str:
    """Return text that any scraper accepts. Long values that differ stay different."""
    if not text:
        return UNKNOWN
    text = printable(text)
    if len(text) > MOST_CHARACTERS:
        return f"{text[: MOST_CHARACTERS - 9]}~{hashlib.blake2b(text.encode(), digest_size=4).hexdigest()}"
    return text


class SubjectLabels:
    """Labels for a service, environment and agent. One service with endless agent names cannot use up the rest."""

    def __init__(self, most: int) -> None:
        self._services, self._subjects = Cap(most), Cap(most)
        self._per_service: dict[str, Cap] = {}
        self._most_per_service = max(1, most // 4)

    def __call__(self, subject: Subject) -> tuple[str, str, str]:
        service, environment, agent = labels = label_value(subject[0]), label_value(subject[1]), label_value(subject[2])
        if not self._services.admits(service):
            return OVERFLOW, OVERFLOW, OVERFLOW
        own = self._per_service.setdefault(service, Cap(self._most_per_service))
        if own.admits((environment, agent)) and self._subjects.admits(labels):
            return labels
        return service, OVERFLOW, OVERFLOW
