"""Measures how much of an answer's wording its evidence holds."""

from __future__ import annotations

from collections.abc import Iterable, Set

_STEM_LENGTH = 5
_FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can could d did do does
    during each for from had has have he her here him his how however if in into is it its ll m may more most no not of
    on one only or other our out over re s she should so some such t than that the their them then there these they
    this those through to too under up us ve very was we were what when where which while who will with would yes you
    your""".split()  # noqa: SIM905
)


def stems(vocabulary: Iterable[str]) -> set[str]:
    """Cut the words short, which joins most inflected forms in most languages."""
    return {word[:_STEM_LENGTH].removesuffix("s") for word in vocabulary}


def content_stems(vocabulary: Set[str]) -> set[str]:
    return stems(vocabulary - _FUNCTION_WORDS)


def wording_support(total: int, novel: int) -> float:
    """Return 1 if no content word is new, falling towards 0 with both the share and the count of new ones."""
    return (1 - novel / (total + 1)) * 20 / (20 + novel)
