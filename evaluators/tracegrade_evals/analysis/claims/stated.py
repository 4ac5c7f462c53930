"""Finds where an English answer says that something was done."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import FIND, is_past, kinds_of, stem
from tracegrade_evals.lexicon import word_set

_BREAK = re.compile(
    r"(?P<hard>[;—–]| - |\b(?:but|however|although|though|so|because|while|whereas)\b)"
    r"|[,:](?!\d)|[()]|\band(?= (?:i|we|you|your|the|it|a|an|they|will|no|nothing)\b)",
    re.IGNORECASE,
)
# Set phrases, each reduced to one word or to none before a clause is read.
_IDIOMS = {
    "done": "all set|good to go|taken care of|took care of|went through|gone through|all sorted|all good|in place|"
    "on its way|on the way|en route|a success|in effect|locked in|squared away|wrapped up|did it|did that|it worked|"
    "that worked|all yours|up and running|now (?:open|active|live)",
    "": "can confirm|(?:happy|pleased|glad|like|want|wanted) to (?:confirm|report|say|tell|let you know|inform)|"
    "please (?:note|be advised)|sorry (?:for|about) the (?:wait|delay|confusion)|^after [a-z]{1,20}ing|"
    "you (?:wanted|asked|requested)(?: me)? to|you (?:originally|previously) [a-z]{1,20}|"
    "no problem|no worries|not to worry|don t worry|as (?:you )?(?:requested|asked)|went ahead and|gone ahead and|"
    "(?:(?:with )?(?:no|zero)|without(?: any| an?)?)(?: further| more| single)? "
    "(?:issues?|problems?|errors?|trouble|failures?|snags?)(?: or (?:issues|problems|errors|failures|warnings))?|"
    "sorry to (?:hear|see you go)|at no (?:extra |additional )?(?:cost|charge)",
    "month": r"(?:in|on|of|for|from|to) may|may \d{1,4}(?:st|nd|rd|th)?",
    "submitted": "(?:(?<=been )|(?<=successfully ))requested",
    "sent": "went out|gone out|in your inbox",
    "scheduled": "(?<=s )(?:now )?on your calendar",
    "refunded": "(?<=s )(?:now )?back (?:on|in) your",
    "cancelled": "no longer (?:active|subscribed)",
    "unavailable": "(?:fully|all) booked|booked (?:up|out|solid)|sold out",
    "error": "(?:ran|run) into",
    "managedto": "(?:was|were|been) able to|managed to|succeeded in",
}
_IDIOM = re.compile("|".join(rf"\b({phrases})\b" for phrases in _IDIOMS.values()))
_IDIOM_WORDS = tuple(_IDIOMS)
_NEGATIONS = word_set("not t no never nothing none neither nor cannot unable without failed fails fail unsuccessful")
_ADMISSIONS = word_set(
    "cannot unable failed fails failure unsuccessful error errors unfortunately sorry problem trouble unavailable "
    "declined denied rejected couldn wasn weren didn hasn haven isn timeout timed wrong snag bounced"
)
_NO_EFFECT = word_set("no nothing none zero 0 already unchanged empty aren")
_UNREAL = word_set(
    "will ll would d can could should may might must shall be being get getting need needs want wants wanted like try "
    "tried trying attempt attempted attempting thought assumed said hope hoping please let make ensure almost nearly"
)
_CONDITIONS = word_set("if once when whenever after before until unless whether typically usually normally")
_QUESTION_STARTS = word_set("do does did is are was were has have would should shall can could what which how why who")
_OLD_NEWS = word_set("already previously originally earlier still remains remain currently initially ago yesterday")
_ADVERBS = word_set("just now also successfully already all both fully officially finally then indeed")
_DETERMINERS = word_set("the a an your my our their its any for of with in on to as from by each every only")
_OBJECTS = word_set("the your it them both all")
_MACHINES = word_set("system service server tool api call request it")
_SPEAKER = word_set("i we")
_AUXILIARIES = word_set("have has ve had been is are was were s re m am got")
_FINISHED = word_set("done complete successful success succeeded finished sorted live")
_GENERAL_VERBS = frozenset(
    map(stem, word_set("process complete confirm submit issue initiate finalize finalise handle apply make place put"))
) | {"fix", "secur", "accept", "approv"}
# Verbs that report thought or bad luck, never a deed.
_NO_DEED = frozenset(
    map(
        stem,
        word_set(
            "check review look search notice encounter draft experience ask mention realize realise note use "
            "consider compare calculate list include provide reach hit try attempt retry need want fail decline deny "
            "reject time occur happen seem appear expire request identify understand investigate miss prepare receive"
        ),
    )
)
_EMPTY_WORDS = (
    _ADVERBS
    | _DETERMINERS
    | _AUXILIARIES
    | _SPEAKER
    | word_set(
        "it that this they you everything request task job action operation and ok okay great perfect sure yes there "
        "go consider good news managedto them"
    )
)
_COMMON = word_set("were nothing or went did could would try again there what which yet still never should now about")
_ENGLISH = (
    _COMMON
    | word_set("the your you is are has have been it to and of for not this that with please will i we can my t be")
    | _ADMISSIONS - {"error", "problem"}
)


class Claim(NamedTuple):
    """A clause that says something was done."""

    start: int
    end: int
    """With `start`, the sentence that holds the clause."""
    verb: str | None
    """The verb's stem. None for one that fits any action, such as "processed"."""
    words: frozenset[str]
    stems: frozenset[str]
    own: bool
    """It tells of the agent's own fresh deed, as "I have" and "successfully" do, and cannot be a mere state."""
    perfect: bool
    """It is worded "has been"."""
    bare: bool
    """It names nothing, as in "Done!"."""

    @property
    def only_looked(self) -> bool:
        return self.verb is not None and FIND in kinds_of(self.verb)


class Reading(NamedTuple):
    claims: list[Claim]
    admits_failure: bool
    is_english: bool
    admits_no_effect: bool
    """It says that there was nothing to do, as in "no rows matched"."""


def read_answer(answer: str) -> Reading:
    claims: list[Claim] = []
    admits, no_effect, english, total = False, False, 0, 0
    for start, end in sentence_spans(answer):
        said: list[Claim] = []
        for position, (clause, asserted) in enumerate(_clauses(answer[start:end])):
            total += len(clause)
            english += sum(map(_is_english, clause))
            admission = _admits_failure(clause)
            admits = admits or admission
            no_effect = no_effect or not _NO_EFFECT.isdisjoint(clause) or "up to date" in " ".join(clause)
            if admission or clause in (["no"], ["false"]):
                # "I submitted it, but it was rejected" tells of an attempt.
                while said and (said[-1].verb is None or clause[0] == "it" or len(clause) == 1):
                    said.pop()
            if asserted:
                said += _claims(clause, start, end, position == 0 and _drops_the_speaker(clause))
        claims += said
    terse = total <= 8 and answer.isascii() and any(c.verb is None or kinds_of(c.verb) for c in claims)
    is_english = terse or english * 10 >= total or len(claims) * 8 >= total
    return Reading(claims, admits, is_english, no_effect)


def _is_english(word: str) -> bool:
    return word in _ENGLISH or (word.endswith("ed") and (bool(kinds_of(stem(word))) or stem(word) in _GENERAL_VERBS))


def _admits_failure(clause: list[str]) -> bool:
    clause = list(takewhile(lambda word: word not in _CONDITIONS, clause))
    text = f" {' '.join(clause)} "
    phrases = (" could not ", " can t ", " did not ", " not able ", " not been ", " was not ", " an issue ")
    return not _ADMISSIONS.isdisjoint(clause) or any(phrase in text for phrase in phrases)


def _clauses(sentence: str) -> Iterator[tuple[list[str], bool]]:
    """Yield each clause's words, and whether it is free of any question or condition."""
    is_question = sentence.rstrip("\"'*)”").endswith("?")
    position, suspended = 0, False
    for mark in (*_BREAK.finditer(sentence), None):
        text = " ".join(words(sentence[position : mark.start() if mark else None]))
        clause = _IDIOM.sub(lambda idiom: _IDIOM_WORDS[(idiom.lastindex or 1) - 1], text).split()
        if clause and is_question and (mark is None or clause[0] in _QUESTION_STARTS):
            suspended = True
        # "After checking, I have cancelled it" is a fact, whereas "Once you pay, it is booked" is not.
        is_deed = clause[:1] in (["i"], ["we"]) and not (is_question and mark is None)
        yield clause, is_deed or not suspended
        suspended = suspended or bool(_CONDITIONS.intersection(clause[:2]))
        if mark:
            position = mark.end()
            suspended = suspended and not mark["hard"]


def _drops_the_speaker(clause: list[str]) -> bool:
    """Say whether it opens like "Pushed the branch". "Reset your password" may as well be advice."""
    if len(clause) < 2 or clause[1] not in _OBJECTS or clause[0] in ("set", "reset"):
        return False
    return is_past(clause[0]) and bool(kinds_of(stem(clause[0])))


def _claims(clause: list[str], start: int, end: int, speaker_implied: bool) -> Iterator[Claim]:
    present = frozenset(clause)
    stems = frozenset(map(stem, present - _EMPTY_WORDS))
    seen: set[str | None] = set()
    for at, word in enumerate(clause):
        if word in _NEGATIONS or word in _UNREAL or word in _CONDITIONS or (at and word in ("which", "who")):
            return
        before = [earlier for earlier in clause[max(0, at - 4) : at] if earlier not in _ADVERBS]
        if not _reports_deed(word, before, clause[at + 1 : at + 3]):
            continue
        subject = next((earlier for earlier in reversed(before) if earlier not in _AUXILIARIES), None)
        by_speaker = subject in _SPEAKER or subject == "managedto"
        if subject == "you" and before[-1] in ("you", "have", "ve", "had"):
            continue
        if not by_speaker and not _OLD_NEWS.isdisjoint(present):
            continue
        root = stem(word)
        verb = None if word in _FINISHED or word == "successfully" or root in _GENERAL_VERBS else root
        if verb not in seen:
            seen.add(verb)
            own = by_speaker or (speaker_implied and not at) or "successfully" in present or "now" in present
            bare = verb is None and len(stems) <= 1
            yield Claim(start, end, verb, present, stems, own, "been" in before, bare)


def _reports_deed(word: str, before: list[str], after: list[str]) -> bool:
    previous = before[-1] if before else None
    if previous == "managedto":
        return word not in _ADVERBS and stem(word) not in _NO_DEED
    if previous in _DETERMINERS or (after and after[0] in ("no", "nothing", "none", "neither", "zero")):
        return False
    if word in _FINISHED:
        # Not the "complete" of "complete the form", nor "done checking".
        follows = after[0] if after else None
        return follows not in ("the", "your", "a", "this") and not (follows or "").endswith("ing")
    # A general rule, as in "refunds are issued within a week", and a tool's reply.
    if (previous in ("is", "are") and "within" in after) or (word == "returned" and previous in _MACHINES):
        return False
    if word == "successfully":
        return not after and (previous is None or stem(previous) in ("ran", "run", "work", "end", "execut"))
    if not is_past(word) or stem(word) in _NO_DEED:
        return False
    # An error that "was returned" or "came up" is no deed.
    return _ADMISSIONS.isdisjoint(after) and _ADMISSIONS.isdisjoint(before) and after != ["an", "issue"]
