"""Slips in copying a number: one digit changed, or two neighbours swapped."""

from __future__ import annotations

from collections.abc import Iterable

MAX_COMPARED_DIGITS = 9
"""`may_be_slip_of` knows the slips of numbers up to this long."""

# A changed digit moves a number by up to nine times its place. A swap moves it by nine times as much.
_SIZES = frozenset(
    size * change * 10**place for size in (1, 9) for change in range(-9, 10) for place in range(MAX_COMPARED_DIGITS)
) - {0}


def may_be_slip_of(number: int, others: Iterable[int]) -> bool:
    """Say whether it differs from one of the others by as much as a slip can. This is quicker than listing slips."""
    return not _SIZES.isdisjoint(map(number.__sub__, others))


def one_slip_from(numeral: str) -> list[str]:
    """Return the numeral with one digit changed, or with two neighbours swapped."""
    found: list[str] = []
    for at, digit in enumerate(numeral):
        if digit.isdigit():
            head, tail = numeral[:at], numeral[at + 1 :]
            found += [f"{head}{other}{tail}" for other in "0123456789" if other != digit]
            if tail[:1].isdigit() and tail[0] != digit:
                found.append(f"{head}{tail[0]}{digit}{tail[1:]}")
    return found
