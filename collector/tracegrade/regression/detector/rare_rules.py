"""Finds the policies that seldom apply, so that their scores are not weighted as a small part of a conversation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from tracegrade.store.score_queue import Observation

_RARE_SHARE = 0.25
_RECENT_TURNS = 500


class RareRules(msgspec.Struct, omit_defaults=True):
    """The share of an agent's recent turns that each policy applied to."""

    shares: dict[str, float] = {}
    turns: int = 0

    def __contains__(self, name: str) -> bool:
        return self.shares.get(name, 1.0) < _RARE_SHARE

    def set_apart(self, observations: list[Observation], policies: Collection[str]) -> list[Observation]:
        """Give each score of a rare policy an observation of its own, so that its turns are counted apart."""
        self._count(observations, policies)
        if not (rare := {name for name in policies if name in self}):
            return observations
        found = []
        for each in observations:
            if apart := [scored for scored in each.scores if scored.evaluator in rare]:
                found.append(replace(each, scores=tuple(scored for scored in each.scores if scored not in apart)))
                found += [replace(each, scores=(scored,), behaviour=None) for scored in apart]
            else:
                found.append(each)
        return found

    def _count(self, observations: list[Observation], policies: Collection[str]) -> None:
        if not policies:
            self.shares = {}
        elif turns := [each for each in observations if each.behaviour]:
            applied = Counter(scored.evaluator for each in turns for scored in each.scores)
            earlier, self.turns = self.turns, min(_RECENT_TURNS, self.turns + len(turns))
            self.shares = {
                name: (self.shares[name] * earlier + applied[name]) / (earlier + len(turns))
                if name in self.shares
                else applied[name] / len(turns)
                for name in policies
            }
