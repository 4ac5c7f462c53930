"""The types of options that hold the texts or names to look for."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from tracegrade_evals.analysis.text.words import folded


def as_list(given: object) -> object:
    return [given] if isinstance(given, str | int | float) else given


def _quoted(given: object) -> object:
    if isinstance(given, bool | int | float):
        # YAML has by now lost how it was written: 1.10 is 1.1, 010 is 8, and no is false.
        raise ValueError(f"should be text, but was read as {given!r}; put it in quotes")
    return given


def _not_blank(text: str) -> str:
    if not folded(text):
        raise ValueError("is blank")
    return text


Text = Annotated[str, BeforeValidator(_quoted), AfterValidator(_not_blank)]
Texts = Annotated[tuple[Text, ...], Field(min_length=1), BeforeValidator(as_list)]
"""One text or several. An empty list is refused, as it would pass or fail every turn."""
