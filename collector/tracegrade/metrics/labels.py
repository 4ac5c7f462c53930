"""Keeps label values, which senders choose, few and short."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Mapping

from msgspec.structs import astuple

from tracegrade.metrics.tally import RawAgentKey
from tracegrade.regression.places import Places
from tracegrade.store.regression_records import AgentKey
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
    """Gives the labels of a service, environment and agent. Those without a place share the overflow value."""

    def __init__(self, limit: int, clock: Callable[[], float] = time.time) -> None:
        self._services, self._places, self._clock = Cap(limit), Places(limit), clock

    def count(self, invocations: Mapping[RawAgentKey, int]) -> list[tuple[str, ...]]:
        """Give places to these agents as they earn them. Return the labels that lost theirs."""
        now, held, lost = self._clock(), set(self._places.held), []
        for agent_key, count in invocations.items():
            lost += self._places.count(AgentKey(*map(label_value, agent_key)), count, now)
        return [astuple(key) for key in lost if key in held and key not in self._places.held]

    def __call__(self, agent_key: RawAgentKey) -> tuple[str, str, str]:
        service, environment, agent = map(label_value, agent_key)
        if AgentKey(service, environment, agent) in self._places.held:
            return service, environment, agent
        return service if self._services.admits(service) else OVERFLOW, OVERFLOW, OVERFLOW
