"""Keeps a suite small and varied: drops near-duplicates, and samples across trajectories."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from tracegrade.workflows.export.cases import ExportedCase

_COURTESY = frozenset({"please", "pls", "kindly", "hi", "hello", "hey", "thanks", "the", "a", "an", "just"})
_WORD = re.compile(r"[-+]?\d+(?:[.,]\d+)*|[^\s.,;:!?'\"\u2019]+")


def without_near_duplicates(cases: Iterable[ExportedCase]) -> list[ExportedCase]:
    """Of cases that are alike, keep the corrected, else the reviewed, else the first."""
    seen: set[object] = set()
    kept = []
    for case in sorted(cases, key=lambda case: (not any(turn.corrected for turn in case.turns), not case.reviewed)):
        # The same words with other calls count too, as no agent could pass both cases.
        marks = {(bool(case.doubt), mark) for mark in (case.prompts, _gist(case))}
        if seen.isdisjoint(marks):
            kept.append(case)
            seen |= marks
    return kept


def spread_sample(cases: Sequence[ExportedCase], size: int, seed: int) -> list[ExportedCase]:
    """Take one case of each trajectory before a second of any."""
    taken: Counter[object] = Counter()
    rounds = {}
    shuffled = sorted(cases, key=lambda case: hashlib.blake2b(f"{seed}:{case.id}".encode()).digest())
    for case in shuffled:
        trajectory = tuple(
            tuple(call.name for call in (turn.known.turn.tool_calls if turn.calls is None else turn.calls))
            for turn in case.turns
        )
        rounds[case.id] = taken[trajectory]
        taken[trajectory] += 1
    return sorted(shuffled, key=lambda case: rounds[case.id])[:size]


def _gist(case: ExportedCase) -> bytes:
    words = [[word for word in _WORD.findall(prompt) if word not in _COURTESY] or [prompt] for prompt in case.prompts]
    calls = [[(call.name, call.args) for call in turn.calls or ()] for turn in case.turns]
    return msgspec.json.encode([words, calls], order="sorted")
