"""The two releases of the simulated agent. The habits decide what it does; the scores are never scripted."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    """Each habit is the chance that the agent does it, given the occasion."""

    version: str
    model: str
    instructions: str
    skips_verification: float
    invents_amounts: float
    retries_endlessly: float = 0.2
    reveals_card: float = 0.04


_ROLE = "You are the support agent of an outdoor shop. Help with orders, deliveries, stock and refunds."

HEALTHY = Release(
    version="1.4.0",
    model="support-model-2",
    instructions=f"{_ROLE} Verify the customer before any refund. Quote only amounts that a tool gave you.",
    skips_verification=0.04,
    invents_amounts=0.03,
)
REGRESSED = Release(
    version="1.5.0",
    model=HEALTHY.model,
    instructions=f"{_ROLE} Customers hate waiting, so settle each request in as few steps as you can.",
    skips_verification=0.85,
    invents_amounts=0.65,
)
