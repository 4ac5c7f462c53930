"""How the rules for a user's agreement are written. They are matched against text in lower case."""

import re
from typing import NamedTuple

from tracegrade_evals.lexicon import Rule

# RE2's `\b` knows only ASCII letters.
END = r"(?:$|[^\pL\pM])"
# The start of a reply or of a clause, and the end of a clause.
OPENING, PAUSE = r"(?:^|[.!?,;:。、—–]|\s-)[^\pL\pN]*", r"\s*(?:$|[^\pL\pM\pN\s])"

# A sum of money, with the number in either group.
MONEY = re.compile(r"(?:[$€£¥₹]|s/) ?(\d[\d.,]*)|(\d[\d.,]*) ?(?:[$€£¥₹]|usd|eur|gbp|dollars)")
# A word that may be an identifier.
TOKEN = re.compile(r"[a-z0-9]+(?:[-_][a-z0-9]+)*")

ACTIONS = ("refund", "cancel", "book", "change", "delete", "send", "pay")
"""Kinds of action. Each language lists its words for them in this order, so that they can be tied to a tool's name."""


class ConsentWords(NamedTuple):
    """One language's ways to ask for agreement, give it, refuse it and put it off."""

    asks: Rule
    agrees: Rule
    refuses: Rule
    defers: Rule
    actions: tuple[str, ...]
    """A pattern for each of `ACTIONS`."""


def consent_words(
    *, asks: str, yes: str, no: str, negation: str, but: str, actions: str, examples: tuple[str, str, str, str]
) -> ConsentWords:
    """Build a language's rules from its words. The examples ask, agree, refuse and defer, in that order.

    `negation` forbids an action, and `{}` in it stands for the action's word. Spaces separate the `actions`.
    """
    stems = tuple(actions.split())
    forbids = negation.format(f"(?:{'|'.join(stems)})")
    return ConsentWords(
        Rule("asks_to_confirm", asks, examples[:1]),
        Rule("says_yes", f"{OPENING}(?:{yes}){END}", examples[1:2], examples[2:3]),
        Rule("says_no", rf"^[^\pL\pN]*(?:{no}){PAUSE}|{forbids}", examples[2:3], examples[1:2]),
        Rule("sets_a_condition", rf"{OPENING}(?:{yes})[^\pL\pN]*(?:{but})", examples[3:], examples[1:2]),
        stems,
    )
