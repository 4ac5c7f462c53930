"""Merges the evidence of old turns, so that a lookup in a long conversation need not visit each of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

from tracegrade_evals.analysis.turn import TurnAnalysis, once
from tracegrade_evals.analysis.values.source import Source

_MEAN_TURNS_A_BLOCK = 12
_FEWEST_TURNS = 24


def in_blocks(turns: Sequence[TurnAnalysis], source_of: Callable[[TurnAnalysis], Source]) -> list[Source]:
    """Return sources that hold just what those of the turns do. `turns` are a conversation's, latest first."""
    sources = list(map(source_of, turns))
    if len(turns) < _FEWEST_TURNS:
        return sources
    # A turn's own hash says whether a block starts there, so the next turn of the conversation finds the same blocks.
    keys = [each.turn.id or each.turn.user_text for each in turns]
    starts = [at for at, key in enumerate(keys) if at and not hash(key) % _MEAN_TURNS_A_BLOCK]
    merged = sources[: starts[0]] if starts else sources
    for start, end in pairwise([*starts, len(turns)]):
        kept, members = _blocks_starting_at(turns[start]), sources[start:end]
        if source_of not in kept or kept[source_of].members != members:
            kept[source_of] = _Block(members)
        merged.append(kept[source_of])
    return merged


@once
def _blocks_starting_at(_: TurnAnalysis) -> dict[object, _Block]:
    return {}


def _union(name: str) -> Any:
    def merge(block: _Block) -> frozenset[object]:
        return frozenset().union(*[getattr(member, name) for member in block.members])

    return cached_property(merge)


class _Block(Source):
    def __init__(self, members: Sequence[Source]) -> None:
        self.members = members

    vocabulary, initials, urls = _union("vocabulary"), _union("initials"), _union("urls")
    embedded_numbers, tails = _union("embedded_numbers"), _union("tails")
    dates, times = _union("dates"), _union("times")

    @cached_property
    def quantities(self) -> list[float]:
        return sorted(chain.from_iterable([member.quantities for member in self.members]))

    @cached_property
    def measures(self) -> dict[str, list[float]]:
        parts = [member.measures for member in self.members]
        return {key: sorted(chain.from_iterable(part.get(key, ()) for part in parts)) for key in set().union(*parts)}

    def spells(self, letters: str) -> bool:
        return any(member.spells(letters) for member in self.members)

    def mentions_address(self, url: str) -> bool:
        return any(member.mentions_address(url) for member in self.members)

    def embeds(self, digits: str, identifier: str | None) -> bool:
        return digits in self.embedded_numbers and any(member.embeds(digits, identifier) for member in self.members)
