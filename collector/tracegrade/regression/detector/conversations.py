"""Weighs each turn so that a conversation, however long, counts for no more than the evidence it holds."""

from __future__ import annotations

import zlib

import msgspec

from tracegrade.store.score_queue import Observation

Weighed = tuple[Observation, float, tuple[str, ...]]
"""A turn, its share of its conversation, and the evaluators that failed the turn before."""

# Turns further apart than this many conversations seldom fall within the same stretch of evidence.
_REMEMBERED = 512
_LONGEST_TYPICAL = 12
_MEMORY, _FAILURE_MEMORY = 0.999, 0.99
_MOST_EVALUATORS = 256
# Until failures have been seen not to repeat within a conversation, they are assumed to.
_ASSUMED_REPEATS = 2
_DAY = 86_400
# An id with this many turns, and a quarter of all there have been, names a client rather than a conversation.
_SHARED_TURNS, _SURELY_SHARED_TURNS = 200, 5000


class _Conversation(msgspec.Struct, array_like=True, gc=False):
    """Stored by position: fields may only be added, at the end."""

    day_began_at: int = 0
    turns_today: int = 0
    turns: int = 0
    failed: tuple[str, ...] = ()
    """The evaluators that failed its last turn."""


class Conversations(msgspec.Struct, omit_defaults=True):
    recent: dict[int, _Conversation] = {}
    """The latest comes last."""
    invocations: int = 0
    turns: float = 1.0
    openings: float = 1.0
    """With `turns`, a fading count: their ratio is the typical length."""
    repeats: dict[str, tuple[float, float]] = {}
    """For each evaluator, fading counts of the turns that followed a failure, and of those that failed too."""

    def worth(self, evaluator: str) -> float:
        """How many independent scores a typical conversation is worth: its length over the design effect."""
        followed, repeated = self.repeats.get(evaluator, (0.0, 0.0))
        correlation = (repeated + _ASSUMED_REPEATS) / (followed + _ASSUMED_REPEATS)
        typical = min(_LONGEST_TYPICAL, self.turns / self.openings)
        return typical / (1 + (typical - 1) * correlation)

    def weigh(self, observation: Observation) -> Weighed:
        """However many turns a conversation has, their shares come to less than 1.5."""
        key, first = observation.session, observation.behaviour is not None
        self.invocations += first
        if key is None:
            return observation, self._share(1, first), ()
        if not first and observation.scores:  # Late scores are no further turns, so they are counted apart.
            key ^= zlib.crc32(observation.scores[0].evaluator.encode(errors="replace"))
        own = self.recent[key] = self.recent.pop(key, _Conversation())
        if len(self.recent) > _REMEMBERED:
            del self.recent[next(iter(self.recent))]
        if not own.turns or observation.at - own.day_began_at > _DAY:
            own.turns_today, own.day_began_at = 0, int(observation.at)
        own.turns += 1
        own.turns_today += 1
        if own.turns > _SHARED_TURNS and own.turns > min(self.invocations / 4, _SURELY_SHARED_TURNS):
            return observation, self._share(1, first), ()
        failed_before = own.failed
        own.failed = tuple([each.evaluator for each in observation.scores if not each.passed])
        if failed_before and own.turns_today <= _LONGEST_TYPICAL:
            self._count_repeats(failed_before, observation)
        return observation, self._share(own.turns_today, first), failed_before

    def _share(self, turn: int, first: bool) -> float:
        if first and turn <= _LONGEST_TYPICAL:
            self.turns = self.turns * _MEMORY + 1
            self.openings = self.openings * _MEMORY + (turn == 1)
        typical = min(_LONGEST_TYPICAL, self.turns / self.openings)
        return 1 / typical if turn <= typical else typical**2 / turn**3

    def _count_repeats(self, failed_before: tuple[str, ...], observation: Observation) -> None:
        for each in observation.scores:
            if each.evaluator in failed_before:
                followed, repeated = self.repeats.pop(each.evaluator, (0.0, 0.0))
                repeated = repeated * _FAILURE_MEMORY + (not each.passed)
                self.repeats[each.evaluator] = (followed * _FAILURE_MEMORY + 1, repeated)
        if len(self.repeats) > _MOST_EVALUATORS:
            del self.repeats[next(iter(self.repeats))]
