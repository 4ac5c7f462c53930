"""Keeps label values, which senders choose, few and short."""

from __future__ import annotations

import hashlib

from tracegrade.metrics.tally import RawAgentKey
from tracegrade.text import OVERFLOW, UNKNOWN, Cap, printable

MAX_CHARACTERS = 100


def label_value(text: str | None) -> str:
    """Return text that any scraper accepts. Long values that differ stay different."""
    if not text:
        return UNKNOWN
    text = printable(text)
    if len(text) > MAX_CHARACTERS:
        return f"{text[: MAX_CHARACTERS - 9]}~{hashlib.blake2b(text.encode(), digest_size=4).hexdigest()}"
    return text


class AgentLabels:
    """Gives the labels of a service, environment and agent, up to a limit on label sets.

    One service may have a quarter of them, so that endless agent names cannot use up the rest.
    """

    def __init__(self, limit: int) -> None:
        self._services, self._agents = Cap(limit), Cap(limit)
        self._per_service: dict[str, Cap] = {}
        self._max_per_service = max(1, limit // 4)

    def __call__(self, agent_key: RawAgentKey) -> tuple[str, str, str]:
        service, environment, agent = map(label_value, agent_key)
        labels = service, environment, agent
        if not self._services.admits(service):
            return OVERFLOW, OVERFLOW, OVERFLOW
        own = self._per_service.setdefault(service, Cap(self._max_per_service))
        if own.admits((environment, agent)) and self._agents.admits(labels):
            return labels
        return service, OVERFLOW, OVERFLOW
