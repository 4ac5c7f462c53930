"""Host names, as listened on and as requests give them."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Collection, Iterable

from tracegrade.errors import InputError

_AUTHORITY = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d*)?")


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def host_names(given: Iterable[str]) -> frozenset[str]:
    names = {entry: _name_in(entry) for each in given for entry in each.replace(",", " ").split()}
    if not all(names.values()):
        raise InputError("--allowed-host takes a name such as tracegrade.example.com, with no scheme, path or wildcard")
    return frozenset(names.values())


def is_ours(authority: str, allowed: Collection[str]) -> bool:
    """Any site can point its own name at us, and so make browsers treat us as part of it. No site owns an address."""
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
