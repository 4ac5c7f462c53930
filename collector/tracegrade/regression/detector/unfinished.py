"""Prepares the values of `behaviour:unfinished`, which are not known in the order that the turns came.

A turn is found to be unfinished only after `traces.idle_seconds`. Finished turns are held as long, or a steady share
of unfinished ones would look like a run of them whenever traffic stops. A root that comes later still takes one back.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from tracegrade.regression.detector.moments import Batch
from tracegrade.store.behaviours import BEHAVIOURS
from tracegrade.store.regression_records import Measure
from tracegrade.store.score_queue import Observation

_SLOTS_PER_WAIT, _SLOTS_HELD = 100, 125
_MAX_RELEASES_PER_SLOT = 8
_MAX_BATCH = 128
_MEMORY_TURNS = 2000

_Turn = tuple[str, float, float]
"""A release, 1 if the turn finished and 0 if not, and its weight."""


class _Held(msgspec.Struct, array_like=True, gc=False):
    """The turns of one release that arrived in one slot of time. Stored by position."""

    finished: int = 0
    unfinished: int = 0
    finished_weight: float = 0.0
    unfinished_weight: float = 0.0

    def take(self, release: str, odds: float) -> list[tuple[float, _Turn]]:
        """Remove the unfinished turns, and up to `odds` finished ones for each. Positions spread them evenly."""
        count = self.finished if math.isinf(odds) else min(self.finished, round(odds * self.unfinished))
        weight = self.finished_weight * count / max(1, self.finished)
        parts = (count, 1.0, weight), (self.unfinished, 0.0, self.unfinished_weight)
        self.finished, self.finished_weight = self.finished - count, self.finished_weight - weight
        self.unfinished, self.unfinished_weight = 0, 0.0
        return [((n + 0.5) / size, (release, value, total / size)) for size, value, total in parts for n in range(size)]


class UnfinishedTurns(msgspec.Struct, omit_defaults=True):
    """Holds an agent's turns until it is known how many of those that arrived together have finished."""

    slots: dict[float, dict[str, _Held]] = {}
    """By the slot's start, and by release."""
    late_roots: float = 0.0
    """Turns that were counted as unfinished and then finished. Each makes up for the next unfinished one."""
    finished: float = 0.0
    unfinished: float = 0.0
    """With `finished`, a decaying count of the turns that have been tested."""

    def add(self, turns: Iterable[tuple[Observation, float]], idle_seconds: float) -> float:
        """Hold weighted turns. Return the start of the latest slot that got an unfinished one."""
        width, read, latest = _slot_seconds(idle_seconds), BEHAVIOURS[Measure.UNFINISHED].read, -math.inf
        for observation, weight in turns:
            if (unfinished := read(observation)) is None:
                self.late_roots += observation.behaviour.was_unfinished if observation.behaviour else 0
                continue
            start = observation.at // width * width
            slot, release = self.slots.setdefault(start, {}), observation.release or ""
            if release not in slot and len(slot) >= _MAX_RELEASES_PER_SLOT:
                release = ""
            held = slot.get(release) or slot.setdefault(release, _Held())
            if unfinished and self.late_roots < 0.5:
                held.unfinished += 1
                held.unfinished_weight += weight
                latest = max(latest, start)
            else:
                self.late_roots -= unfinished
                held.finished += 1
                held.finished_weight += weight
        return latest

    def take(self, latest: float, now: float, idle_seconds: float) -> Iterator[tuple[Batch, dict[str, Batch]]]:
        """Yield the batches that are ready, each also by release. `latest` is what `add` returned."""
        settled = max(latest, now - _SLOTS_HELD * _slot_seconds(idle_seconds))
        for start in sorted(self.slots):
            if start < settled:
                slot, odds = self.slots.pop(start), math.inf
            elif start == latest and self.finished + self.unfinished:
                # More of this slot's unfinished turns may follow, so keep finished ones back to go with them.
                slot, odds = self.slots[start], self.finished / self.unfinished if self.unfinished else math.inf
            else:
                return
            turns = [turn for _, turn in sorted(each for name, held in slot.items() for each in held.take(name, odds))]
            size = min(_MAX_BATCH, 4 + int(self.finished + self.unfinished) // 32)
            for first in range(0, len(turns), size):
                yield self._batches(turns[first : first + size], start)

    def takes_back(self, count: float) -> bool:
        """Say whether late roots account for nearly all of that many unfinished turns, and if so use them up."""
        if self.late_roots < max(1.0, 0.8 * count):
            return False
        self.late_roots = max(0.0, self.late_roots - count)
        return True

    def _batches(self, turns: list[_Turn], at: float) -> tuple[Batch, dict[str, Batch]]:
        decay, finished = math.exp(-len(turns) / _MEMORY_TURNS), sum(value for _, value, _ in turns)
        self.finished = self.finished * decay + finished
        self.unfinished = self.unfinished * decay + len(turns) - finished
        self.late_roots *= decay
        by_release = defaultdict(list)
        for turn in turns:
            by_release[turn[0]].append(turn)
        return _batch(turns, at), {release: _batch(own, at) for release, own in by_release.items()}


def _slot_seconds(idle_seconds: float) -> float:
    return max(1.0, idle_seconds) / _SLOTS_PER_WAIT


def _batch(turns: list[_Turn], at: float) -> Batch:
    weights: defaultdict[float, float] = defaultdict(float)
    for _, value, weight in turns:
        weights[value] += weight
    return Batch(weights, len(turns), at)
