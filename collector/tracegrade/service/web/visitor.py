"""Who is behind the request that is being answered."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Visitor:
    signed_in: bool
    may_review: bool


VISITOR: ContextVar[Visitor] = ContextVar("visitor")
