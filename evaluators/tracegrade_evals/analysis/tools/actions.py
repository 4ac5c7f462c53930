"""English words for what tools do, so that a tool's name can be matched with another, or with a sentence."""

from __future__ import annotations

from typing import NamedTuple

from tracegrade_evals.analysis.tools.names import name_words, only_reads
from tracegrade_evals.text_cache import text_cache

FIND = "find"
CHANGE = "change"
_KINDS = {
    FIND: "find get fetch retrieve locate look lookup search read query list load pull check view",
    CHANGE: "update modify change edit set amend adjust correct upgrade downgrade switch move reschedule rebook rename "
    "replace swap add remove apply extend reset patch assign save modification mark",
    "cancel": "cancel cancellation void terminate revoke unsubscribe stop end",
    "delete": "delete remove erase purge drop clear wipe deletion removal",
    "book": "book reserve schedule arrange reservation appointment",
    "create": "create add open file raise log register insert generate make schedule enroll subscribe",
    "buy": "buy purchase place order checkout",
    "send": "send email mail message notify forward text dispatch deliver invite post share reply inform notification",
    "refund": "refund reimburse credit reverse return",
    "exchange": "exchange swap replace",
    "pay": "pay charge bill transfer wire send move debit settle payment deposit withdraw",
    "save": "save write store record upload commit export",
    "deploy": "deploy release publish push ship launch merge install deployment",
    "restart": "restart reboot start run execute trigger",
    "enable": "enable activate unlock unblock restore reactivate grant approve renew",
    "disable": "disable deactivate lock block freeze suspend pause",
    "close": "close resolve archive",
    "verify": "verify authenticate validate verification",
    "escalate": "escalate transfer connect handoff escalation",
}
IRREGULAR_PAST = {
    "sent": "send",
    "resent": "send",
    "paid": "pay",
    "made": "make",
    "bought": "buy",
    "found": "find",
    "wrote": "write",
    "written": "write",
    "froze": "freeze",
    "frozen": "freeze",
    "withdrew": "withdraw",
    "withdrawn": "withdraw",
    "built": "build",
    "sold": "sell",
    "ran": "run",
    "set": "set",
    "reset": "reset",
    "put": "put",
}
_FILLERS = frozenset(
    {"to", "by", "for", "of", "from", "and", "or", "the", "a", "in", "on", "with", "tool", "api", "mcp"}
)
_ALSO_READS = frozenset({"check", "quote", "load", "estimate", "browse", "locate"})


def stem(word: str) -> str:
    """Return what "cancel", "cancelled" and "cancelling" have in common."""
    word = IRREGULAR_PAST.get(word, word)
    for ending in ("ing", "ed", "s"):
        if word.endswith(ending) and len(word) > len(ending) + 2:
            word = word.removesuffix(ending)
            break
    word = word.rstrip("es") or word
    if len(word) > 3 and word[-1] == word[-2]:
        return word[:-1]
    return word[:-1] + "i" if word.endswith("y") else word


def is_past(word: str) -> bool:
    """Say whether the word has the form of "saved" or "sent"."""
    return word in IRREGULAR_PAST or (word.endswith("ed") and len(word) > 4)


_KINDS_BY_STEM: dict[str, frozenset[str]] = {}
for _kind, _verbs in _KINDS.items():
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


@text_cache(1024)
def action_of(tool: str) -> Action:
    names = [word for word in name_words(tool) if word not in _FILLERS] or [tool]
    stems = [stem(word) for word in names]
    if only_reads(tool) or names[0] in _ALSO_READS:
        verb = next((word for word in stems if FIND in kinds_of(word)), stems[0])
        return Action(True, frozenset({FIND}), verb, frozenset(stems))
    verbs = [word for word in stems if kinds_of(word) - {FIND}]
    # In `order_cancel` and `email_delete` the first word is the thing acted on.
    if len(verbs) > 1 and verbs[0] in ("order", "email", "messag", "fil", "payment", "reservation"):
        del verbs[0]
    verb = verbs[0] if verbs else stems[0]
    kinds = kinds_of(verb)
    if "create" in kinds or verb in ("plac", "run", "execut"):
        # In `create_booking` and `make_payment` the noun says what is done.
        kinds = kinds.union(*map(kinds_of, verbs))
    return Action(False, kinds, verb, frozenset(stems))
