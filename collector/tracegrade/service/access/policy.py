"""What each token allows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from tracegrade.ingest.otlp.errors import UnauthorizedError
from tracegrade.service.access.hosts import is_ours
from tracegrade.service.access.tokens import READ, SEND, bearer_of, is_among


class Right(IntEnum):
    """On the web port. Each includes those before it."""

    NONE = 0
    READ = 1
    REVIEW = 2


@dataclass(frozen=True)
class Policy:
    send: tuple[str, ...] = field(default=(), repr=False)
    read: tuple[str, ...] = field(default=(), repr=False)
    review: tuple[str, ...] = field(default=(), repr=False)
    hosts: frozenset[str] = frozenset()

    @property
    def web_tokens(self) -> tuple[str, ...]:
        return self.read + self.review

    @property
    def anonymous(self) -> Right:
        if self.read:
            return Right.NONE
        return Right.READ if self.review else Right.REVIEW

    def right_of(self, token: str) -> Right:
        reads, reviews = is_among(token, self.read), is_among(token, self.review or self.read)
        return Right.REVIEW if reviews else Right.READ if reads else Right.NONE

    def missing_tokens(self, receiving: bool) -> list[str]:
        """The variables that would have to be set for nothing to be open."""
        return [name for name, missing in ((SEND, receiving and not self.send), (READ, not self.read)) if missing]

    def admit_sender(self, headers: Mapping[str, str]) -> None:
        if self.send:
            if not is_among(bearer_of(headers.get("authorization", "")), self.send):
                raise UnauthorizedError(
                    "the send token is missing or wrong; set OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20TOKEN"
                )
        # Only browsers send Origin. Exporters reach us under all sorts of names, and cannot be lured here.
        elif "origin" in headers and not is_ours(headers.get("host", ""), self.hosts):
            raise UnauthorizedError("a browser may not send to this host name; add it with --allowed-host")
