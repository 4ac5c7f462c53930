"""Guesses from a tool's name and declaration whether it changes anything."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.invocation import ToolDefinition
from tracegrade_evals.lexicon.en import tool_verbs
from tracegrade_evals.lexicon.languages import READ_VERBS, WRITE_VERBS
from tracegrade_evals.text_cache import text_cache

_MAX_DESCRIPTION_CHARS = 200


class Guess(NamedTuple):
    """Whether a tool writes, and whether a verb with a single meaning says so."""

    writes: bool | None
    sure: bool = False


def declared_writes(tool: ToolDefinition) -> bool | None:
    """Say whether a tool writes, going by its hints, then a clear name, then its description, then a vague name."""
    if tool.read_only:
        return False
    named = by_name(tool.name)
    # MCP's default is "not read-only", and some servers send it for every tool.
    if tool.read_only is False and named != Guess(False, sure=True):
        return True
    if named.sure or not tool.description:
        return named.writes
    described = _by_description(tool.description[:_MAX_DESCRIPTION_CHARS])
    return named.writes if described is None else described


@text_cache(1024)
def by_name(tool: str) -> Guess:
    """Go by the first word that can only be a verb, so that `get_refund` reads and `refund_cancel` writes."""
    name = name_words(tool)
    if any(first in tool_verbs.CONJUNCTIONS and second in WRITE_VERBS for first, second in pairwise(name)):
        return Guess(True, sure=True)
    vague: bool | None = None
    for at, word in enumerate(name):
        rest = name[at + 1 :]
        if word in WRITE_VERBS or _opens_with_write_phrase(name[at:]):
            return Guess(True, sure=True)
        if word in READ_VERBS:
            # In `list_add` the list is the thing acted on.
            is_object = word in tool_verbs.READS_OR_NOUNS and len(rest) == 1 and rest[0] in WRITE_VERBS
            return Guess(is_object, sure=True)
        if word in tool_verbs.USUALLY_READS and not (vague and rest):
            # `load_document` reads, whereas `load_funds` moves money.
            vague = word == "load" and bool(rest) and rest[-1] in tool_verbs.MONEY
            if WRITE_VERBS.isdisjoint(rest[-1:]) or word != "load":
                return Guess(vague)
        elif word in tool_verbs.WRITES_OR_NOUNS:
            vague = True
        elif word in tool_verbs.PREPOSITIONS and at:
            name = name[:at]
            break
    return Guess(False if name and name[-1] in tool_verbs.INFORMATION else vague)


def _opens_with_write_phrase(name: tuple[str, ...]) -> bool:
    """Say whether it opens like `top_up_card`, and is no lookup like `top_up_history`."""
    if name[:2] not in tool_verbs.WRITE_PHRASES or name[-1] in tool_verbs.INFORMATION:
        return False
    return len(name) == 2 or name[0] != "check" or name[-1] in tool_verbs.CHECKED_IN


@text_cache(1024)
def _by_description(description: str) -> bool | None:
    """Go by the verb that opens the description, as in "Adds money to a card" or "Use this tool to list orders"."""
    said = words(description.partition(". ")[0])
    opening = [word for word in said if word not in tool_verbs.DESCRIPTION_FILLERS][:1]
    if not opening:
        return None
    if any(a in tool_verbs.CONJUNCTIONS and _forms(b) & WRITE_VERBS for a, b in pairwise(said[:5])):
        return True
    forms = _forms(opening[0])
    if forms & READ_VERBS or forms & tool_verbs.DESCRIBES_READING:
        return False
    if forms & WRITE_VERBS:
        return True
    # "Books a table" opens with a verb, and "Order details" with a noun.
    follows = said[said.index(opening[0]) + 1 :][:1]
    return True if forms & tool_verbs.WRITES_OR_NOUNS and tool_verbs.ARTICLES.intersection(follows) else None


def _forms(word: str) -> set[str]:
    """Return what the plain verb could be, given "sends", "fetches", "modifies" or Spanish "crea"."""
    return {word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y", word + "r"}
