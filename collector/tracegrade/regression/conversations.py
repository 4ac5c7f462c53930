"""Weighs each turn so that a conversation, however long, is worth about one independent invocation."""

from __future__ import annotations

import zlib

import msgspec

from tracegrade.regression.observation import Observation

# Turns further apart than this many conversations seldom fall within the same stretch of evidence.
_REMEMBERED = 512
_LONGEST_TYPICAL = 12
_MEMORY = 0.999
_DAY = 86_400
# An id with this many turns, and a quarter of all there have been, names a client rather than a conversation.
_SHARED_TURNS, _SURELY_SHARED_TURNS = 200, 5000


class Conversations(msgspec.Struct, omit_defaults=True):
    recent: dict[int, tuple[int, int, int]] = {}
    """Each one's turns in all, its turns in its current day, and when that began. The latest comes last."""
    invocations: int = 0
    turns: float = 1.0
    openings: float = 1.0
    """With `turns`, a fading count: their ratio is the typical length."""

    def weigh(self, observation: Observation) -> float:
        key, first = observation.session, observation.behaviour is not None
        self.invocations += first
        if key is None:
            return 1.0
        if not first and observation.scores:  # Late scores are no further turns, so they are counted apart.
            key ^= zlib.crc32(observation.scores[0].evaluator.encode(errors="replace"))
        ever, turn, since = self.recent.pop(key, (0, 0, 0))
        if not turn or observation.at - since > _DAY:
            turn, since = 0, int(observation.at)
        ever, turn = ever + 1, turn + 1
        self.recent[key] = (ever, turn, since)
        if len(self.recent) > _REMEMBERED:
            del self.recent[next(iter(self.recent))]
        if ever > _SHARED_TURNS and ever > min(self.invocations / 4, _SURELY_SHARED_TURNS):
            return 1.0
        if first and turn <= _LONGEST_TYPICAL:
            self.turns = self.turns * _MEMORY + 1
            self.openings = self.openings * _MEMORY + (turn == 1)
        typical = min(_LONGEST_TYPICAL, self.turns / self.openings)
        return 1 / typical if turn <= typical else typical / turn**2
