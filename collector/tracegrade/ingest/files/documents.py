"""Finds the JSON objects in a text of any length: a line each, pretty-printed, end to end, or in an array."""

from __future__ import annotations

import json
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

_READ_CHARS = 1 << 20
_LOOK_AHEAD = 2048
_MAX_TOKEN_CHARS = 16
# Skipped between documents: space, byte order marks from joined files, and padding from a crash or an editor.
_GAP = re.compile(r"[\s\ufeff\x00\x1a]*")
_ARRAY = re.compile(r"\[\s*(?=[{\]])")
_LONG_LIST = re.compile(r'\{\s*"(data|batches|resourceSpans|resourceLogs)"\s*:\s*\[\s*(?=\{)')
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class Document:
    """A JSON object, and the line on which it starts."""

    line: int
    value: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ParseError:
    """Text that is not a JSON object."""

    line: int
    cause: str
    opening: str = ""
    """How it began, if it began as JSON."""


class Scanner:
    """Iterates over a text's JSON objects. After an error it resumes at the next line, or where `resume` matches."""

    def __init__(self, stream: TextIO, resume: re.Pattern[str]) -> None:
        self._stream, self._resume = stream, resume
        self._text, self._at, self._line = "", 0, 1
        self._ended = False

    def __iter__(self) -> Iterator[Document | ParseError]:
        while first := self._next_character():
            if array := _ARRAY.match(self._text, self._at):
                self._move(array.end())
                yield from self._elements()
            elif first != "{":
                yield self._parse_error("this is not a JSON object")
            elif found := self._object(may_stream=True):
                yield found
            else:
                yield from self._long_object()

    def _long_object(self) -> Iterator[Document | ParseError]:
        """Stream a large object: yield `{key: [a, b], ...}` as `{key: [a]}`, `{key: [b]}` and `{key: [], ...}`."""
        opening = _LONG_LIST.match(self._text, self._at)
        assert opening
        self._move(opening.end())
        if (yield from self._elements(opening[1])):
            self._text, self._at = f'{{"{opening[1]}": []{self._text[self._at :]}', 0
            if rest := self._object():
                yield rest

    def _elements(self, key: str | None = None) -> Generator[Document | ParseError, None, bool]:
        """Read to the end of an array, and say whether it was whole."""
        while (first := self._next_character()) != "]":
            found = self._object() if first == "{" else None
            if not isinstance(found, Document):
                yield found or self._parse_error("expected a JSON object" if first else "the JSON is cut short")
                return False
            yield Document(found.line, {key: [found.value]}) if key else found
            if self._next_character() == ",":
                self._move(self._at + 1)
        self._move(self._at + 1)
        return True

    def _object(self, *, may_stream: bool = False) -> Document | ParseError | None:
        """Parse the next object. With `may_stream`, return None for one that `_long_object` should read."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                slack = 0 if self._ended else _MAX_TOKEN_CHARS
                ran_out = error.msg.startswith("Unterminated") or error.pos >= len(self._text) - slack
                if self._ended or not ran_out:
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    return self._parse_error(
                        f"the JSON is {'cut short' if ran_out else 'not valid'}: {cause}", error.pos
                    )
            except (RecursionError, ValueError):
                return self._parse_error("the JSON is nested too deeply, or holds too long a number", self._at)
            if may_stream and len(self._text) - self._at > _READ_CHARS and _LONG_LIST.match(self._text, self._at):
                return None
            self._read_more()
        if not self._text.isascii() and (byte := _UNDECODED.search(self._text, self._at, end)):
            return self._parse_error("the text is not UTF-8; save the file as UTF-8", byte.start())
        document = Document(self._line, value)
        self._move(end)
        return document

    def _parse_error(self, cause: str, position: int | None = None) -> ParseError:
        text, at = self._text, self._at
        if position is None:
            error = ParseError(self._line, cause)
        else:
            # Report an unfinished document at the line where it stops, not where the next one starts.
            passed = text[at:position].rstrip() if text[position : position + 1] in ("{", "") else text[at:position]
            error = ParseError(self._line + passed.count("\n"), cause, text[at : at + _LOOK_AHEAD])
        end = text.find("\n", at) + 1 or len(text)
        resumed = self._resume.search(text, at + 1, end + _LOOK_AHEAD)
        self._move(min(end, resumed.start()) if resumed else end)
        return error

    def _next_character(self) -> str:
        while True:
            if gap := _GAP.match(self._text, self._at):
                self._move(gap.end())
            if self._ended or len(self._text) - self._at >= _LOOK_AHEAD:
                return self._text[self._at : self._at + 1]
            self._read_more()

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> None:
        # Double the buffer, so that repeated attempts to parse one long document take linear time.
        more = self._stream.read(max(_READ_CHARS, len(self._text) - self._at))
        self._text, self._at, self._ended = self._text[self._at :] + more, 0, not more
