"""Weights each turn, so that the correlated turns of one conversation do not count as independent evidence."""

from __future__ import annotations

import zlib

import msgspec

from tracegrade.durations import DAY
from tracegrade.regression.detector.clients import Clients
from tracegrade.regression.detector.rare_rules import RareRules
from tracegrade.store.score_queue import Observation

WeightedTurn = tuple[Observation, float, tuple[str, ...]]
"""A turn, its share of its conversation, and the evaluators that failed the turn before."""

# Older conversations are forgotten, as turns so far apart seldom contribute to the same alarm.
_MAX_CONVERSATIONS = 512
_MAX_TYPICAL_TURNS = 12
_DECAY, _FAILURE_DECAY = 0.999, 0.99
_MAX_EVALUATORS = 256
# A prior: failures are assumed to repeat within a conversation until the data says otherwise.
_ASSUMED_REPEATS = 2
# An id with this many turns, and a quarter of all there have been, names a client rather than a conversation.
_SHARED_TURNS, _SURELY_SHARED_TURNS = 200, 5000


class _Conversation(msgspec.Struct, array_like=True, gc=False):
    """One conversation's turns so far. Stored by position: fields may only be added, at the end."""

    day_began_at: int = 0
    turns_today: int = 0
    turns: int = 0
    failed: tuple[str, ...] = ()
    """The evaluators that failed its last turn."""


class Conversations(msgspec.Struct, omit_defaults=True):
    """An agent's recent conversations, their typical length, and how often a failure repeats within one."""

    recent: dict[int, _Conversation] = {}
    """By session key, the latest last."""
    invocations: int = 0
    turns: float = 1.0
    first_turns: float = msgspec.field(default=1.0, name="openings")
    """With `turns`, a decaying count: their ratio is the typical length."""
    repeats: dict[str, tuple[float, float]] = {}
    """For each evaluator, decaying counts of the turns that followed a failure, and of those that failed too."""
    clients: Clients = msgspec.field(default_factory=Clients)
    rare_rules: RareRules = msgspec.field(default_factory=RareRules)

    def effective_size(self, evaluator: str) -> float:
        """Return a typical conversation's effective sample size: its length over the design effect."""
        followed, repeated = self.repeats.get(evaluator, (0.0, 0.0))
        # A rare rule seldom applies twice in a conversation, so each of its scores is a whole one.
        correlation = (evaluator not in self.rare_rules) * (repeated + _ASSUMED_REPEATS) / (followed + _ASSUMED_REPEATS)
        typical = min(_MAX_TYPICAL_TURNS, self.turns / self.first_turns)
        return typical / (1 + (typical - 1) * correlation)

    def weighted(self, observation: Observation) -> WeightedTurn:
        """Count a turn, and return it with its share of its conversation, less what its client has used up."""
        first = observation.behaviour is not None
        self.invocations += first
        session, user, repeat = keys = observation.session, observation.user, observation.repeat
        if not first and observation.scores:  # Late scores are not new turns, so count them under keys of their own.
            mask = zlib.crc32(observation.scores[0].evaluator.encode(errors="replace"))
            session, user, repeat = (None if key is None else key ^ mask for key in keys)
        share, failed_before = self._in_conversation(session, observation, first)
        new = first or observation.unfinished is not None
        return observation, self.clients.limited(share, user, repeat, observation.at, first=new), failed_before

    def _in_conversation(self, key: int | None, observation: Observation, first: bool) -> tuple[float, tuple[str, ...]]:
        """Return a turn's share, and what failed the turn before. A conversation's shares in a day stay under 1.5."""
        if key is None:
            return self._share(1, first), ()
        conversation = self.recent[key] = self.recent.pop(key, _Conversation())
        if len(self.recent) > _MAX_CONVERSATIONS:
            del self.recent[next(iter(self.recent))]
        if not conversation.turns or observation.at - conversation.day_began_at > DAY:
            conversation.turns_today, conversation.day_began_at = 0, int(observation.at)
        conversation.turns += 1
        conversation.turns_today += 1
        if conversation.turns > _SHARED_TURNS and conversation.turns > min(self.invocations / 4, _SURELY_SHARED_TURNS):
            return self._share(1, first), ()
        failed_before = conversation.failed
        conversation.failed = tuple([each.evaluator for each in observation.scores if not each.passed])
        if failed_before and conversation.turns_today <= _MAX_TYPICAL_TURNS:
            self._count_repeats(failed_before, observation)
        return self._share(conversation.turns_today, first), failed_before

    def _share(self, turn: int, first: bool) -> float:
        """Return the share of a conversation's nth turn: equal up to the typical length, then falling fast."""
        if first and turn <= _MAX_TYPICAL_TURNS:
            self.turns = self.turns * _DECAY + 1
            self.first_turns = self.first_turns * _DECAY + (turn == 1)
        typical = min(_MAX_TYPICAL_TURNS, self.turns / self.first_turns)
        return 1 / typical if turn <= typical else typical**2 / turn**3

    def _count_repeats(self, failed_before: tuple[str, ...], observation: Observation) -> None:
        for each in observation.scores:
            if each.evaluator in failed_before:
                followed, repeated = self.repeats.pop(each.evaluator, (0.0, 0.0))
                repeated = repeated * _FAILURE_DECAY + (not each.passed)
                self.repeats[each.evaluator] = (followed * _FAILURE_DECAY + 1, repeated)
        if len(self.repeats) > _MAX_EVALUATORS:
            del self.repeats[next(iter(self.repeats))]
