"""Lays out an answer that is Markdown or JSON, and carries its marks over.

The result is text and tag names from a fixed set, never HTML. Links, images and HTML are not parsed, so they stay
as they were written, address and all.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from tracegrade.service.web.pages.marked_text import Mark, Piece, pieces

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_CHARS = 30_000
_MAX_PARTS = 10_000
_MAX_GROWTH = 10
_SYNTAX = frozenset("#*_~`|>-+=:.)\\")
_TAGS = {
    **{name: name for name in ("p", "ul", "ol", "li", "blockquote", "em", "strong", "s")},
    **{name: name for name in ("table", "thead", "tbody", "tr", "th", "td")},
    **{f"h{level}": f"h{min(level + 3, 6)}" for level in range(1, 7)},  # Below the page's own headings.
}


class Tag(NamedTuple):
    """The start or the end of an element. `number` is that of an item in a numbered list."""

    name: str
    closes: bool = False
    number: str | None = None


def formatted(text: str, marks: Sequence[Mark]) -> list[Tag | Piece] | None:
    """Return the layout, or None if the text is plain or long, or if laying it out would hide a word or a mark."""
    if len(text) > _MAX_CHARS:
        return None
    text = text.replace("\0", "\ufffd")  # As the Markdown parser does.
    parts = _json(text) or list(_markdown(_parser().parse(text)))
    if len(parts) > _MAX_PARTS or all(isinstance(part, str) or part.name in ("p", "br") for part in parts):
        return None
    source, layout = _Source(text, marks), list[Tag | Piece]()
    try:
        for part in parts:
            if isinstance(part, str):
                layout += source.take(part)
            else:
                source.take(part.number or "", markable=False)
                layout.append(part)
        source.finish()
    except _HiddenTextError:
        return None
    return layout


class _HiddenTextError(Exception):
    """The layout does not show all that the source says."""


class _Source:
    """Finds each piece of laid-out text in the source. They come in order, with only syntax and spaces between."""

    def __init__(self, text: str, marks: Sequence[Mark]) -> None:
        self._text, self._marks, self._at = text, marks, 0
        self._unshown = {mark for mark in marks if text[max(mark.start, 0) : max(mark.end, 0)].strip()}

    def take(self, shown: str, *, markable: bool = True) -> list[Piece]:
        offsets = [self._find(char) for char in shown]
        if not markable:
            return []
        moved = {
            mark: Mark(bisect_left(offsets, mark.start), bisect_left(offsets, mark.end), mark.evaluator)
            for mark in self._marks
        }
        self._unshown -= {mark for mark, (start, end, _) in moved.items() if start < end}
        return pieces(shown, moved.values())

    def finish(self) -> None:
        if self._unshown or not all(map(_is_syntax, self._text[self._at :])):
            raise _HiddenTextError

    def _find(self, char: str) -> int:
        if char.isspace():  # Layout adds and removes these.
            found = self._at
            self._at += self._text[found : found + 1].isspace()
            return found
        found = self._text.find(char, self._at)
        if found < 0 or not all(map(_is_syntax, self._text[self._at : found])):
            raise _HiddenTextError
        self._at = found + 1
        return found


def _is_syntax(char: str) -> bool:
    return char in _SYNTAX or char.isspace()


def _json(text: str) -> list[Tag | str] | None:
    """Indent an object or an array. It is not decoded, so numbers and repeated keys stay as written."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        indented = msgspec.json.format(text, indent=2)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return [Tag("pre"), indented, Tag("pre", True)] if len(indented) <= _MAX_GROWTH * len(text) else [text]


def _markdown(tokens: Sequence[Token]) -> Iterator[Tag | str]:
    for token in tokens:
        if token.type == "inline":
            yield from _markdown(token.children or ())
        elif token.type in ("fence", "code_block"):
            if language := token.info.strip():
                yield from (Tag("small"), language, Tag("small", True))
            yield from (Tag("pre"), token.content, Tag("pre", True))
        elif token.type == "code_inline":
            yield from (Tag("code"), token.content, Tag("code", True))
        elif token.tag in ("br", "hr"):
            yield Tag(token.tag)
        elif token.type == "list_item_open" and token.info:
            yield Tag("li", number=token.info)
        elif token.tag in _TAGS:
            yield Tag(_TAGS[token.tag], token.nesting < 0)
        else:
            yield token.content


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    rules = ["heading", "lheading", "list", "blockquote", "fence", "code", "hr", "table"]
    rules += ["emphasis", "strikethrough", "backticks", "escape", "newline"]
    parser = MarkdownIt("zero").enable(rules)
    parser.parse("*a*")  # It compiles its rules on first use, which is not safe in two threads at once.
    return parser
