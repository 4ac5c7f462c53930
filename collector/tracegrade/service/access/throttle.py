"""Slows the guessing of tokens."""

from __future__ import annotations

import asyncio
import hashlib
import ipaddress
import time
from dataclasses import dataclass, field
from typing import TypeVar

from tracegrade.ingest.otlp.peer import Peer

K = TypeVar("K")
V = TypeVar("V")

TOO_MANY = "too many wrong tokens came from this address; try again shortly"
_SECONDS_PER_GUESS, _FREE_GUESSES = 0.25, 20
_UNGUESSABLE_LENGTH = 32
_MAX_WAITING_PER_CLIENT, _MAX_WAITING = 32, 512
_MAX_CLIENTS = _MAX_REMEMBERED = 4096


@dataclass
class _Client:
    """One address, with the time at which its wrong guesses stop counting against it."""

    clear_at: float = 0.0
    waiting: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Throttle:
    """Limits how fast each address learns whether its tokens are right.

    Delaying only the refusals would not do: a guesser would send many at once, and take silence for a no. So an
    address that has used up its guesses waits in line for every answer. Only a wrong token uses up a turn.
    A connection that has shown a right token need not wait again, until it shows a wrong one.
    """

    def __init__(self) -> None:
        self._clients: dict[str, _Client] = {}
        self._overflow = _Client()
        self._refused: dict[bytes, None] = {}
        self._proven: dict[Peer, str] = {}
        self._waiting = 0
        self._pruned_at = 0.0

    async def may_answer(self, peer: Peer, offered: str, matched: str) -> bool:
        """Wait for the address's turn. If its line is full, return False: the caller must not act on the token.

        `offered` is a token or a cookie, and `matched` is the token that it proves, or "" if it is wrong.
        """
        if not offered or len(matched) >= _UNGUESSABLE_LENGTH or self._proven.get(peer) == matched:
            return True
        digest = hashlib.sha256(offered.encode(errors="surrogatepass")).digest()
        if not matched and digest in self._refused:
            return True  # A client with an outdated token learns nothing new, and must not hold up its neighbours.
        self._proven.pop(peer, None)
        client = self._client(_network_of(peer[0]))
        if client.waiting >= (_MAX_WAITING_PER_CLIENT if self._waiting < _MAX_WAITING else 1):
            return False
        client.waiting += 1
        self._waiting += 1
        try:
            async with client.turn:
                if (wait := client.clear_at - _FREE_GUESSES * _SECONDS_PER_GUESS - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                if matched:
                    _remember(self._proven, peer, matched)
                elif digest not in self._refused:
                    client.clear_at = max(client.clear_at, time.monotonic()) + _SECONDS_PER_GUESS
                    _remember(self._refused, digest, None)
        finally:
            client.waiting -= 1
            self._waiting -= 1
        return True

    def _client(self, network: str) -> _Client:
        """Return the address's record. Those that find no room share one, so that more addresses gain nothing."""
        if (now := time.monotonic()) - self._pruned_at > 1:
            self._clients = {key: each for key, each in self._clients.items() if each.waiting or each.clear_at > now}
            self._pruned_at = now
        if network not in self._clients and len(self._clients) < _MAX_CLIENTS:
            self._clients[network] = _Client()
        return self._clients.get(network, self._overflow)


def _remember(table: dict[K, V], key: K, value: V) -> None:
    table[key] = value
    if len(table) > _MAX_REMEMBERED:
        del table[next(iter(table))]


def _network_of(address: str) -> str:
    """Return an IPv4 address, or the /64 of an IPv6 one, as a single host may use all of that."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return ""
    if isinstance(parsed, ipaddress.IPv6Address):
        return str(parsed.ipv4_mapped or parsed.packed[:8].hex())
    return str(parsed)
