"""Scores turns by whether the agent has dropped tools that it used to call for their kind of request.

A turn's *route* is the set of tools it called. Compared with an earlier route of the same kind, it is a loss if it
calls only some of those tools, a gain if it calls them all and more, and otherwise neither. While the agent is
unchanged, losses and gains are equally likely in every kind, however varied that kind is. So gains pay for losses,
and a turn fails only on a loss that is left over.
"""

from __future__ import annotations

from collections import Counter

import msgspec

Route = frozenset[str]

_MAX_KINDS, _MAX_ROUTES, _MAX_TOOLS_IN_ROUTE = 256, 24, 32
# In conversations: a kind is scored from the first, learns every turn up to the second, and is fixed at the third.
_TO_SCORE, _YOUNG, _FIXED = 2, 20, 200
# Each turn forgives this much loss, and up to this many gains are saved to pay for later losses.
_ALLOWANCE, _MAX_SAVED = 0.04, 8.0
_MAX_OWED = 2.0
_LATEST = 24
# A changed route becomes the usual one after this long, so that the end of an outage's detour is no loss.
_SECONDS_TO_ADOPT = 86_400
_MAX_NAMED, _MAX_COUNTED, _NAME_DECAY, _MIN_SHARE_TO_NAME = 5, 32, 0.98, 0.2


class _Kind(msgspec.Struct, omit_defaults=True):
    """The usual routes of one kind of request, and its latest ones."""

    usual: list[tuple[Route, float]] = []
    """Each with its weight, which is about the number of conversations that took it."""
    latest: list[tuple[float, Route]] = []
    """Each with its time."""
    turns: int = 0
    changed_at: float | None = None
    """Since when the latest routes have been longer than the usual ones, or other ones altogether."""

    @property
    def weight(self) -> float:
        return sum([weight for _, weight in self.usual])

    def compare(self, route: Route) -> tuple[float, float, float]:
        """Return the shares of the usual routes beside which this one is a loss, a gain and the same."""
        loss = gain = same = whole = 0.0
        for usual, weight in self.usual:
            whole += weight
            if route == usual:
                same += weight
            elif route < usual:
                loss += weight
            elif route > usual:
                gain += weight
        return loss / whole, gain / whole, same / whole

    def missing_from(self, route: Route) -> tuple[str, ...]:
        """Return the tools that most of the longer routes add to this one, or failing that the commonest."""
        longer = [(usual - route, weight) for usual, weight in self.usual if route < usual]
        half = sum(weight for _, weight in longer) / 2
        weights = {tool: sum(w for tools, w in longer if tool in tools) for added, _ in longer for tool in added}
        most = [tool for tool, weight in weights.items() if weight > half]
        return tuple(sorted(most)) or (max(sorted(weights), key=weights.__getitem__),)

    def learn(self, route: Route, weight: float) -> None:
        weights = dict(self.usual)
        if route not in weights and len(weights) >= _MAX_ROUTES:
            del weights[min(weights, key=weights.__getitem__)]
        weights[route] = weights.get(route, 0.0) + weight
        self.usual = list(weights.items())

    def relearn(self, since: float) -> None:
        routes = Counter(route for at, route in self.latest if at >= since)
        self.usual, self.changed_at = [(route, float(count)) for route, count in routes.items()], None

    def follow(self, route: Route, at: float) -> None:
        """Remember the route, and adopt the latest routes after a lasting change that is no loss."""
        self.latest = [*self.latest[1 - _LATEST :], (at, route)]
        self.turns += 1
        if self.turns % _LATEST or not self.usual:
            return
        shares = [self.compare(each) for _, each in self.latest]
        net_loss = sum(loss - gain for loss, gain, _ in shares) / len(shares)
        unknown = sum(not same for _, _, same in shares) / len(shares)
        if net_loss > 0 or (net_loss > -0.5 and unknown < 0.5):
            self.changed_at = None
        elif self.changed_at is None:
            self.changed_at = at
        elif at - self.changed_at >= _SECONDS_TO_ADOPT:
            self.relearn(self.changed_at)


class UsualTools(msgspec.Struct, omit_defaults=True):
    """One agent's usual routes for each kind of request, and the balance of its losses and gains."""

    kinds: dict[int, _Kind] = {}
    """The latest last."""
    owed: float = 0.0
    """Losses less gains."""
    dropped: dict[str, float] = {}
    """For each tool, a decaying count of the turns that failed for lack of it."""

    def score(self, key: int, tools: tuple[str, ...], at: float, weight: float, *, regressed: bool) -> tuple[str, ...] | None:
        """Return the tools that a turn dropped, none if it passes, or None while its kind is too new to tell.

        Learning soon stops, leaves out failures and pauses in a regression, so that a slow loss does not become usual.
        """
        if len(tools) > _MAX_TOOLS_IN_ROUTE:
            return None
        kind = self.kinds[key] = self.kinds.pop(key, None) or _Kind()
        if len(self.kinds) > _MAX_KINDS:
            del self.kinds[next(iter(self.kinds))]
        route, known = frozenset(tools), kind.weight
        dropped = self._charge(kind, route) if known >= _TO_SCORE else None
        if known < (_TO_SCORE if regressed else _YOUNG if dropped else _FIXED):
            kind.learn(route, weight)
        kind.follow(route, at)
        return dropped

    def accept(self, since: float) -> None:
        """Take the routes from this time on as the usual ones."""
        for kind in self.kinds.values():
            kind.relearn(since)
        self.owed, self.dropped = 0.0, {}

    def most_dropped(self) -> tuple[str, ...]:
        names = sorted(self.dropped, key=lambda name: (-self.dropped[name], name))[:_MAX_NAMED]
        return tuple(name for name in names if self.dropped[name] >= _MIN_SHARE_TO_NAME * self.dropped[names[0]])

    def _charge(self, kind: _Kind, route: Route) -> tuple[str, ...]:
        loss, gain, _ = kind.compare(route)
        self.owed = min(_MAX_OWED, max(-_MAX_SAVED, self.owed + loss - gain - _ALLOWANCE))
        if self.owed < 1 or loss <= 0.5:
            return ()
        self.owed -= 1
        missing = kind.missing_from(route)
        counts = Counter({name: count * _NAME_DECAY for name, count in self.dropped.items()})
        counts.update(missing)
        self.dropped = dict(counts.most_common(_MAX_COUNTED))
        return missing
