"""The service that the demo talks to."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Target:
    otlp_url: str
    web_url: str
    send_headers: dict[str, str] = field(default_factory=dict, repr=False)
    read_headers: dict[str, str] = field(default_factory=dict, repr=False)
