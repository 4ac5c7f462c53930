"""The address and port that a connection comes from."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from aiohttp import web

Peer = tuple[str, int]


def peer_of(request: web.Request) -> Peer:
    address, port, *_ = request.get_extra_info("peername") or (request.remote or "", 0)
    return address, port


def grpc_peer(name: str) -> Peer:
    """Read a name such as `ipv4:10.0.0.1:5000` or `ipv6:%5B::1%5D:5000`."""
    address, _, port = unquote(name).partition(":")[2].rpartition(":")
    return address.strip("[]"), int(port) if port.isdecimal() else 0
