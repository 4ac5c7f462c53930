"""Scores turns by whether the agent has dropped tools that it used to call for their kind of request.

A turn's *route* is the set of tools it called. Compared with an earlier route of the same kind, it is a loss if it
calls only some of those tools, a gain if it calls them all and more, and otherwise neither. While the agent is
unchanged, losses and gains are equally likely in every kind, however varied that kind is. So gains pay for losses,
and a turn fails only on a loss that is left over.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

import msgspec
from msgspec.structs import replace

from tracegrade.durations import DAY
from tracegrade.store.regression_records import USUAL_TOOLS, Drop, WatchStatus
from tracegrade.store.score_queue import Observation, Scored

Route = frozenset[str]

_PASSED, _FAILED = Scored(USUAL_TOOLS, "", 1.0, True), Scored(USUAL_TOOLS, "", 0.0, False)
_MAX_ROUTES, _MAX_TOOLS_IN_ROUTE = 24, 32
# In conversations: a kind is scored from the first, learns every turn up to the second, and is fixed at the third.
_TO_SCORE, _YOUNG, _FIXED = 2, 12, 200
# A turn that differs from a usual route is forgiven this much, and this many gains can be saved for later.
_ALLOWANCE, _MAX_SAVED = 0.02, 8.0
_MAX_OWED, _MOSTLY = 2.0, 0.5
_LATEST = 24
# A changed route becomes the usual one after this long, so that the end of an outage's detour is no loss.
_SECONDS_TO_ADOPT = DAY
_MAX_NAMED, _MIN_SHARE_TO_NAME = 5, 0.2
_MAX_COUNTED, _NAME_DECAY, _MIN_NAME_COUNT = 32, 0.98, 0.05


class _Kind(msgspec.Struct, omit_defaults=True):
    """The usual routes of one kind of request, and its latest ones."""

    usual: list[tuple[Route, float]] = []
    """Each with its weight, which is about the number of conversations that took it."""
    latest: list[tuple[Route, float, str | None]] = []
    """Each with its time and release."""
    before_accept: list[tuple[Route, float]] = []
    turns: int = 0
    owed: float = 0.0
    """Losses less gains."""
    changed_at: float | None = None
    """Since when the latest routes have been longer than the usual ones, or other ones altogether."""

    def compare(self, route: Route) -> tuple[float, float, float]:
        """Return the shares of the usual routes beside which this one is a loss and a gain, and their whole weight."""
        loss = gain = whole = 0.0
        for usual, weight in self.usual:
            whole += weight
            if route < usual:
                loss += weight
            elif route > usual:
                gain += weight
        return (loss / whole, gain / whole, whole) if whole else (0.0, 0.0, 0.0)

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

    def relearn(self, since: float, release: str | None = None) -> None:
        routes = Counter(route for route, at, own in self.latest if at >= since and release in (None, own))
        self.usual, self.changed_at = [(route, float(count)) for route, count in routes.items()], None

    def follow(self, route: Route, at: float, release: str | None) -> None:
        """Remember the route, and adopt the latest routes after a lasting change that is no loss."""
        self.latest.append((route, at, release))
        del self.latest[:-_LATEST]
        self.turns += 1
        if self.turns % _LATEST or not self.usual:
            return
        net_loss, unknown, usual = 0.0, 0.0, dict(self.usual)
        for each, count in Counter([each for each, _, _ in self.latest]).items():
            loss, gain, _ = self.compare(each)
            net_loss += count * (loss - gain)
            unknown += count * (each not in usual)
        net_loss, unknown = net_loss / len(self.latest), unknown / len(self.latest)
        if net_loss > 0 or (net_loss > -0.5 and unknown < 0.5):
            self.changed_at = None
        elif self.changed_at is None:
            self.changed_at = at
        elif at - self.changed_at >= _SECONDS_TO_ADOPT:
            self.relearn(self.changed_at)


class UsualTools(msgspec.Struct, omit_defaults=True):
    """One agent's usual routes for each kind of request, and the balance of its losses and gains."""

    kinds: dict[int, _Kind] = {}
    owed: float = 0.0
    """Losses less gains, over all kinds."""
    dropped: dict[str, float] = {}
    """For each tool, a decaying count of the turns that failed for lack of it."""

    def score(self, observation: Observation, weight: float, key: int, *, regressed: bool) -> None:
        """Add the watch's score to a turn of this kind, unless the kind is too new to tell, and learn from the turn.

        Learning soon stops, leaves out failures and pauses in a regression, so that a slow loss does not become usual.
        """
        behaviour = observation.behaviour
        if behaviour is None or len(behaviour.tools) > _MAX_TOOLS_IN_ROUTE:
            return
        kind = self.kinds.get(key) or self.kinds.setdefault(key, _Kind())
        route = frozenset(behaviour.tools)
        loss, gain, known = kind.compare(route)
        if known >= _TO_SCORE:
            observation.dropped_tools = self._charge(kind, route, loss, gain)
            observation.scores += (_FAILED if observation.dropped_tools else _PASSED,)
        if known < (_TO_SCORE if regressed else _YOUNG if observation.dropped_tools else _FIXED):
            kind.learn(route, weight)
        if self.dropped and not regressed:
            self._count_names((), 0.0)
        kind.follow(route, observation.at, observation.release)

    def keep_only(self, kinds: Container[int]) -> None:
        self.kinds = {key: kind for key, kind in self.kinds.items() if key in kinds}

    def accept(self, drop: Drop) -> None:
        """Take the routes of the regression's latest period as the usual ones."""
        since = max([drop.began_at, *(period.first_at for period in drop.timeline if not drop.now_release)])
        for kind in self.kinds.values():
            kind.before_accept, kind.owed = kind.usual, 0.0
            kind.relearn(since, drop.now_release)
        self.owed, self.dropped = 0.0, {}

    def undo_accept(self) -> None:
        for kind in self.kinds.values():
            kind.usual = kind.before_accept or kind.usual

    def named(self, watch: WatchStatus) -> WatchStatus:
        """Return the status with the names of the dropped tools, if it is this watch's and has regressed."""
        if watch.name != USUAL_TOOLS or watch.drop is None:
            return watch
        names = sorted(self.dropped, key=lambda name: (-self.dropped[name], name))[:_MAX_NAMED]
        tools = sorted(name for name in names if self.dropped[name] >= _MIN_SHARE_TO_NAME * self.dropped[names[0]])
        return replace(watch, drop=replace(watch.drop, dropped_tools=tuple(tools)))

    def _charge(self, kind: _Kind, route: Route, loss: float, gain: float) -> tuple[str, ...]:
        """Add the turn to the balance, and return the tools that it dropped if it fails."""
        if loss or gain:
            for each in (self, kind):
                each.owed = min(_MAX_OWED, max(-_MAX_SAVED, each.owed + loss - gain - _ALLOWANCE))
        # The kind must owe too, or a tool that it always called now and then would be blamed for another's loss.
        if self.owed < 1 or min(kind.owed, loss) <= _MOSTLY:
            return ()
        self.owed, kind.owed = self.owed - 1, kind.owed - 1
        missing = kind.missing_from(route)
        self._count_names(missing, 2 * loss - 1)  # A tool that was often left out anyway counts for little.
        return missing

    def _count_names(self, tools: tuple[str, ...], weight: float) -> None:
        counts = dict.fromkeys(tools, weight)
        for name, count in self.dropped.items():
            if count > _MIN_NAME_COUNT:
                counts[name] = counts.get(name, 0.0) + count * _NAME_DECAY
        self.dropped = dict(sorted(counts.items(), key=lambda item: -item[1])[:_MAX_COUNTED])
