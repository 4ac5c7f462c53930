"""Who may use the ports: what each token allows, and which host names are accepted."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from tracegrade.errors import InputError
from tracegrade.ingest.otlp.errors import OverloadedError, UnauthorizedError
from tracegrade.ingest.otlp.peer import Peer
from tracegrade.service.access.throttle import TOO_MANY, Throttle
from tracegrade.service.access.tokens import READ, SEND, bearer_of, is_among


class Permission(IntEnum):
    """What a request may do on the web port. Each level includes those before it."""

    NONE = 0
    READ = 1
    REVIEW = 2


@dataclass(frozen=True)
class Policy:
    """The tokens and host names that the service accepts."""

    send: tuple[str, ...] = field(default=(), repr=False)
    read: tuple[str, ...] = field(default=(), repr=False)
    review: tuple[str, ...] = field(default=(), repr=False)
    hosts: frozenset[str] = frozenset()

    @property
    def web_tokens(self) -> tuple[str, ...]:
        return self.read + self.review

    @property
    def anonymous(self) -> Permission:
        if self.read:
            return Permission.NONE
        return Permission.READ if self.review else Permission.REVIEW

    def permission_of(self, token: str) -> Permission:
        reads, reviews = is_among(token, self.read), is_among(token, self.review or self.read)
        return Permission.REVIEW if reviews else Permission.READ if reads else Permission.NONE

    def missing_tokens(self, receiving: bool) -> list[str]:
        """Return the variables that would have to be set for every port to need a token."""
        return [name for name, missing in ((SEND, receiving and not self.send), (READ, not self.read)) if missing]

    async def admit_sender(self, throttle: Throttle, headers: Mapping[str, str], peer: Peer) -> None:
        if self.send:
            offered = bearer_of(headers.get("authorization", ""))
            matched = offered if is_among(offered, self.send) else ""
            if not await throttle.may_answer(peer, offered, matched):
                raise OverloadedError(TOO_MANY)  # Exporters retry this, so one with the right token loses nothing.
            if not matched:
                raise UnauthorizedError(
                    "the send token is missing or wrong; set OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20TOKEN"
                )
        # Only browsers send Origin. Exporters use all sorts of host names, and are not open to DNS rebinding.
        elif "origin" in headers and not is_allowed_host(headers.get("host", ""), self.hosts):
            raise UnauthorizedError("a browser may not send to this host name; add it with --allowed-host")


_AUTHORITY = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d*)?")


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def host_names(given: Iterable[str]) -> frozenset[str]:
    names = {entry: _name_in(entry) for each in given for entry in each.replace(",", " ").split()}
    if not all(names.values()):
        raise InputError("--allowed-host takes a name such as tracegrade.example.com, with no scheme, path or wildcard")
    return frozenset(names.values())


def is_allowed_host(authority: str, allowed: Collection[str]) -> bool:
    """Say whether the host is localhost, an IP address or a listed name. Others could be DNS rebinding."""
    name = _name_in(authority)
    return name == "localhost" or name in allowed or _address(name) is not None


def _name_in(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match["address"] or match["name"]) if match else ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
