"""Lines up the calls that were expected with those that were made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from tracegrade_evals.invocation import ToolCall


class AlignmentStep(NamedTuple):
    """One row of an alignment."""

    kind: Literal["same", "other_arguments", "missing", "extra"]
    expected: ToolCall | None
    actual: ToolCall | None
    position: int | None
    """Where `actual` stands among the calls that were aligned."""


def align_calls(
    expected: Sequence[ToolCall], actual: Sequence[ToolCall], *, in_order: bool = True, ignore_args: bool = False
) -> list[AlignmentStep]:
    """Return every call of both sides once, with as many `same` steps as possible, then as many `other_arguments`.

    Expected calls keep their order, and with `in_order` so do the actual ones.
    """
    # One equal call outweighs any number of calls that share only their name.
    equal = len(expected) + 1
    similarity = [
        [equal if is_same(wanted, made, ignore_args) else int(wanted.name == made.name) for made in actual]
        for wanted in expected
    ]
    pairs = _pair_in_order(similarity, len(actual)) if in_order else _pair_in_any_order(similarity, equal)
    unpaired = sorted(set(range(len(actual))) - set(pairs.values()), reverse=True)
    steps = []
    for row, wanted in enumerate(expected):
        column = pairs.get(row)
        if column is None:
            steps.append(AlignmentStep("missing", wanted, None, None))
            continue
        while unpaired and unpaired[-1] < column:
            steps.append(AlignmentStep("extra", None, actual[unpaired[-1]], unpaired.pop()))
        kind: Literal["same", "other_arguments"] = "same" if similarity[row][column] == equal else "other_arguments"
        steps.append(AlignmentStep(kind, wanted, actual[column], column))
    return steps + [AlignmentStep("extra", None, actual[column], column) for column in reversed(unpaired)]


def is_same(expected: ToolCall, actual: ToolCall, ignore_args: bool) -> bool:
    return expected.name == actual.name and (ignore_args or (expected.args or {}) == (actual.args or {}))


def named_args(call: ToolCall) -> Mapping[str, object]:
    return call.args if isinstance(call.args, Mapping) else {}


def _pair_in_order(similarity: list[list[int]], columns: int) -> dict[int, int]:
    """Find the heaviest common subsequence."""
    best = [[0] * (columns + 1) for _ in range(len(similarity) + 1)]
    for row in reversed(range(len(similarity))):
        here, below = best[row], best[row + 1]
        for column in reversed(range(columns)):
            here[column] = max(below[column], here[column + 1], below[column + 1] + similarity[row][column])
    pairs, row, column = {}, 0, 0
    while best[row][column]:
        if similarity[row][column] and best[row][column] == best[row + 1][column + 1] + similarity[row][column]:
            pairs[row] = column
            row, column = row + 1, column + 1
        elif best[row][column] == best[row][column + 1]:
            column += 1
        else:
            row += 1
    return pairs


def _pair_in_any_order(similarity: list[list[int]], equal: int) -> dict[int, int]:
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for level in (equal, 1):
        for row, weights in enumerate(similarity):
            free = (column for column, weight in enumerate(weights) if weight == level and column not in taken)
            if row not in pairs and (column := next(free, None)) is not None:
                pairs[row] = column
                taken.add(column)
    return pairs
