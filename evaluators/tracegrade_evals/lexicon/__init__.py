"""Words and patterns as data, with a folder for each language and `common` for notation that belongs to none."""


def word_set(text: str) -> frozenset[str]:
    """Return a list of words, written with spaces between them, as a set."""
    return frozenset(text.split())
