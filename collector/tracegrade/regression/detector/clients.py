"""Limits the weight of one client's repeats, so that a retry loop or a burst counts about once.

A client is a user, and also one request of one user (or of nobody, where users have no id). Each has a token bucket.
The buckets refill with the agent's counted traffic and not with time, so a burst cannot refill its own.
"""

from __future__ import annotations

import msgspec

from tracegrade.durations import DAY

_MAX_CLIENTS = 256
# The most that one conversation weighs, so a client's first conversation is never cut.
_FIRST_ALLOWANCE = 1.5
_MAX_ALLOWANCE = 2.0
# Any client may be this share of the traffic, which is too little to cause a regression.
_FREE_SHARE = 0.005
# A regular client may be this many times its usual share.
_HEADROOM = 3
_REGULAR_AFTER_SECONDS = DAY
# A major client has this share and weight. Where they send most of the traffic, repeats are normal and count in full.
_MAJOR_SHARE, _MAJOR_WEIGHT, _MOSTLY = 0.15, 3, 0.75
_MEMORY = 2000
# Not zero, so that a repeat is still one of the invocations that a regression reports.
_MIN_WEIGHT = 1e-6


class _Client(msgspec.Struct, array_like=True, gc=False):
    """One client's token bucket. Stored by position: fields may only be added, at the end."""

    first_at: int
    first_total: float
    """The agent's total weight when this client was first seen."""
    last_total: float
    weight: float = 0.0
    allowance: float = _FIRST_ALLOWANCE

    def share(self, total: float) -> float:
        return self.weight / max(1.0, total - self.first_total)


class _Buckets(msgspec.Struct, omit_defaults=True):
    """The recent clients of one sort: users, or requests."""

    recent: dict[int, _Client] = {}
    """By hash, the latest last."""
    from_major: float = 0.0
    """The share of recent weight that came from major clients."""

    def refilled(self, key: int | None, at: float, total: float) -> _Client | None:
        if key is None:
            return None
        if key not in self.recent:
            if len(self.recent) >= _MAX_CLIENTS:
                del self.recent[next(iter(self.recent))]
            return self.recent.setdefault(key, _Client(int(at), total, total))
        client = self.recent[key] = self.recent.pop(key)
        regular = client.first_total <= total / 2 or at - client.first_at >= _REGULAR_AFTER_SECONDS
        rate = max(_FREE_SHARE, _HEADROOM * client.share(total) if regular else 0.0)
        client.allowance = min(_MAX_ALLOWANCE, client.allowance + rate * (total - client.last_total))
        client.last_total = total
        return client

    def learn(self, client: _Client | None, weight: float, total: float) -> None:
        major = client is not None and client.weight >= _MAJOR_WEIGHT and client.share(total) >= _MAJOR_SHARE
        self.from_major += (major - self.from_major) * weight / min(_MEMORY, total + weight)


class Clients(msgspec.Struct, omit_defaults=True):
    """An agent's recent users and requests, and how much more each may count for."""

    users: _Buckets = msgspec.field(default_factory=_Buckets)
    requests: _Buckets = msgspec.field(default_factory=_Buckets)
    total: float = 0.0
    """The weight of all turns so far."""

    def limited(self, weight: float, user: int | None, request: int | None, at: float, *, first: bool) -> float:
        """Count a turn, and return as much of its weight as its user and its request both have allowance for.

        `first` is false for scores that come after their turn, which add nothing to the traffic.
        """
        total, users, requests = self.total, self.users, self.requests
        found = (users, users.refilled(user, at, total)), (requests, requests.refilled(request, at, total))
        for buckets, client in found:
            if client and client.allowance < weight and buckets.from_major < _MOSTLY:
                weight = min(weight, max(_MIN_WEIGHT, client.allowance))
        for buckets, client in found:
            if first and (buckets.from_major or (client and client.weight)):
                buckets.learn(client, weight, total)
            if client:
                client.weight += weight
                client.allowance = client.allowance - weight if client.allowance > weight else 0.0
        self.total += weight * first
        return weight
