"""Solves the assignment problem, for which SciPy would be too heavy a dependency."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence


def best_assignment(weights: Sequence[Sequence[int]]) -> dict[int, int]:
    """Give rows a column each, none twice, for the greatest total. Rows go without only when columns run out."""
    columns = len(weights[0]) if weights else 0
    padded = [[*row, *[0] * (len(weights) - columns)] for row in weights]
    row_of: dict[int, int] = {}
    for new_row, own in enumerate(padded):
        # The most that is gained by a chain of moves that ends in each column, and the column that move leaves.
        gains = list(own)
        vacated: dict[int, int] = {}
        waiting = deque(row_of)
        while waiting:
            source = waiting.popleft()
            options = padded[row_of[source]]
            for target, weight in enumerate(options):
                if (gain := gains[source] - options[source] + weight) > gains[target]:
                    gains[target], vacated[target] = gain, source
                    if target in row_of and target not in waiting:
                        waiting.append(target)
        column = max((column for column in range(len(own)) if column not in row_of), key=gains.__getitem__)
        while column in vacated:
            row_of[column] = row_of[vacated[column]]
            column = vacated[column]
        row_of[column] = new_row
    return {row: column for column, row in row_of.items() if column < columns}
