"""A value that an answer asserts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import Any


class ValueKind(StrEnum):
    """The kinds of value that are checked against the evidence."""

    NUMBER = "number"
    DATE = "date"
    TIME = "time"
    IDENTIFIER = "identifier"
    URL = "url"
    QUOTATION = "quotation"
    NAME = "name"


NUMBER = ValueKind.NUMBER
"""The commonest kind. Python 3.11 is slow to look up an enum's member."""


@dataclass(slots=True)
class Claim:
    """A value in an answer. It is supported if one of its `readings` is, or else all of its `parts`."""

    kind: ValueKind
    start: int
    end: int
    readings: Sequence[Any]
    """What it may mean, likeliest first. For a number, each is a value and its decimal places."""
    parts: Sequence[Claim] = ()
    money: bool = False
    percent: bool = False
    approximate: bool = False
    """Hedged, as in "about 300"."""
    label: bool = False
    """Names something, as a postcode or a year does, so it cannot be calculated."""
    prefixed: str = ""
    """The number with the capitals before it, as in "UA 869"."""
    unit: str = ""
    """Letters joined to the number, as in "64GB"."""
    tail: bool = False
    """The end of a longer number, as in "ending in 4242"."""


BY_START = attrgetter("start")
