"""Each evaluator's precision: of its failures that reviewers marked, the share that they marked right."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

import msgspec

from tracegrade.store.verdicts import RIGHT_FAILURE, WRONG_FAILURE, WRONG_PASS, Note
from tracegrade.workflows.calibrate.intervals import Estimate, share_of


class Precision(msgspec.Struct, kw_only=True):
    """A precision with its 95% interval. All three are None until a failure is marked."""

    value: float | None
    low: float | None
    high: float | None
    count: int
    """The failures that were marked."""
    wrong: int
    missed: int
    """The passes that were marked wrong."""


def precisions(notes: Iterable[Note]) -> dict[str, Precision]:
    by_evaluator = defaultdict(list)
    for note in notes:
        if note.kind in (RIGHT_FAILURE, WRONG_FAILURE, WRONG_PASS):
            by_evaluator[note.evaluator].append(note)
    return {name: _precision(own) for name, own in sorted(by_evaluator.items())}


def _precision(notes: Sequence[Note]) -> Precision:
    failures = sorted((note.conversation, note.kind == RIGHT_FAILURE) for note in notes if note.kind != WRONG_PASS)
    by_conversation = (tuple(right for _, right in own) for _, own in groupby(failures, key=lambda each: each[0]))
    share = _share(tuple(sorted(by_conversation))) if failures else None
    return Precision(
        value=share.value if share else None,
        low=share.low if share else None,
        high=share.high if share else None,
        count=len(failures),
        wrong=sum(not right for _, right in failures),
        missed=len(notes) - len(failures),
    )


@lru_cache(maxsize=512)
def _share(conversations: tuple[tuple[bool, ...], ...]) -> Estimate | None:
    """The interval takes thousands of draws. Marks seldom change, and many agents have the same few."""
    return share_of([(number, right) for number, own in enumerate(conversations) for right in own])
