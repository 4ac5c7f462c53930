"""Words and patterns as data, with a folder for each language and `common` for notation that belongs to none."""

from typing import NamedTuple


class Rule(NamedTuple):
    """A named RE2 pattern. A test checks that it matches each of its examples and none of its counterexamples."""

    name: str
    pattern: str
    examples: tuple[str, ...]
    counterexamples: tuple[str, ...] = ()


def word_set(text: str) -> frozenset[str]:
    """Return a list of words, written with spaces between them, as a set."""
    return frozenset(text.split())


def any_phrase(*phrases: str) -> str:
    """Join RE2 patterns into one that ignores case, and in which a space stands for any run of white space."""
    return f"(?im:{spaced('|'.join(phrases))})"


def spaced(fragment: str) -> str:
    """Return a part of a phrase as `any_phrase` writes it."""
    return fragment.replace(" ", r"\s+")
