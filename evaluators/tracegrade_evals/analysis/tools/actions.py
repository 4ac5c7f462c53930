"""Works out from a tool's name what it does, so that it can be matched with another tool or with a sentence."""

from __future__ import annotations

from typing import NamedTuple

from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.analysis.tools.wording import by_name
from tracegrade_evals.lexicon.en import action_verbs, tool_names
from tracegrade_evals.lexicon.en.action_verbs import FIND
from tracegrade_evals.text_cache import text_cache


@text_cache(4096)
def stem(word: str) -> str:
    """Return what "cancel", "cancelled" and "cancelling" have in common."""
    word = action_verbs.IRREGULAR_PAST.get(word, word)
    for ending in action_verbs.ENDINGS:
        if word.endswith(ending) and len(word) > len(ending) + 2:
            word = word.removesuffix(ending)
            break
    word = word.rstrip("es") or word
    if len(word) > 3 and word[-1] == word[-2]:
        return word[:-1]
    return word[:-1] + "i" if word.endswith("y") else word


def is_past(word: str) -> bool:
    """Say whether the word has the form of "saved" or "sent"."""
    return word in action_verbs.IRREGULAR_PAST or (word.endswith("ed") and len(word) > 4)


_KINDS_BY_STEM: dict[str, frozenset[str]] = {}
for _kind, _verbs in action_verbs.VERBS_BY_KIND.items():
    for _stem in map(stem, _verbs.split()):
        _KINDS_BY_STEM[_stem] = _KINDS_BY_STEM.get(_stem, frozenset()) | {_kind}


def kinds_of(word_stem: str) -> frozenset[str]:
    """Return the kinds of action that the word can stand for."""
    return _KINDS_BY_STEM.get(word_stem, frozenset())


class Action(NamedTuple):
    """What a tool does, as far as its name tells."""

    reads: bool
    kinds: frozenset[str]
    verb: str
    stems: frozenset[str]
    """Every word of the name, the verb included."""


def action_of(tool: str) -> Action:
    """Return what the tool does, judging by its name alone. `effects.action_in` goes by all that is known."""
    return action_as(tool, by_name(tool).writes is False)


@text_cache(1024)
def action_as(tool: str, reads: bool) -> Action:
    """Return what the name says that the tool does, given whether it only reads."""
    names = [word for word in name_words(tool) if word not in tool_names.FILLERS] or [tool]
    stems = [stem(word) for word in names]
    if reads:
        verb = next((word for word in stems if FIND in kinds_of(word)), stems[0])
        return Action(True, frozenset({FIND}), verb, frozenset(stems))
    verbs = [word for word in stems if kinds_of(word) - {FIND}]
    # In `order_cancel` and `email_delete` the first word is the thing acted on.
    if len(verbs) > 1 and verbs[0] in action_verbs.ALSO_NOUNS:
        del verbs[0]
    verb = verbs[0] if verbs else stems[0]
    kinds = kinds_of(verb) - {FIND}
    if "create" in kinds or verb in action_verbs.LIGHT_VERBS:
        # In `create_booking` and `make_payment` the noun says what is done.
        kinds = kinds.union(*map(kinds_of, verbs))
    return Action(False, kinds, verb, frozenset(stems))


def only_waits(tool: str) -> bool:
    """Guess from a name such as `sleep` or `wait_for_job` that the tool lets time pass."""
    return not tool_names.WAITS.isdisjoint(name_words(tool))
