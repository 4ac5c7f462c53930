"""The manual's code blocks, and a record of which ones the tests run."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_FOLDERS = ("docs", "examples", "collector")
PAGES = [*sorted(ROOT.glob("*.md")), *(page for folder in _FOLDERS for page in sorted((ROOT / folder).rglob("*.md")))]


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


BLOCKS = [
    Block(str(page.relative_to(ROOT)), found.string.count("\n", 0, found.start()) + 1, found[1], found[2])
    for page in PAGES
    for found in re.finditer(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.M | re.S)
]
RUN = set()


def block(page, words):
    """Return the one block of that page that holds these words."""
    found = [each for each in BLOCKS if each.page == page and words in each.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} hold {words!r}"
    return found[0]


def runs(page, **words):
    """Give a test the text of these blocks, as arguments. They then count as run."""
    chosen = [block(page, each) for each in words.values()]
    RUN.update(chosen)
    return pytest.mark.parametrize(tuple(words), [pytest.param(*(each.text for each in chosen), id=page)])
