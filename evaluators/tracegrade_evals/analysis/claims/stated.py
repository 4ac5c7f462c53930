"""Finds where an English answer says that something was done."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.patterns import Prefilter
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import is_past, kinds_of, stem
from tracegrade_evals.analysis.turn import TurnAnalysis, once
from tracegrade_evals.lexicon.en.action_verbs import FIND
from tracegrade_evals.lexicon.en.success_claims import (
    ADMISSION_PHRASES,
    ADMISSIONS,
    ADVERBS,
    AUXILIARIES,
    CLAUSE_BREAK,
    CODE_BLOCK,
    CONDITIONS,
    DETERMINERS,
    EARLIER_STATE,
    EMPTY_WORDS,
    ENGLISH_MARKERS,
    FINISHED,
    GENERAL_STEMS,
    GENERAL_VERBS,
    HYPOTHETICAL,
    IDIOMS,
    IMPERATIVE_OBJECTS,
    NEGATIONS,
    NEGATIVE_OBJECTS,
    NO_EFFECT,
    NON_ACTIONS,
    OBJECT_STARTS,
    ONLY_ENGLISH,
    PAST_LIKE_PRESENT,
    QUESTION_STARTS,
    RAN_STEMS,
    RELATIVE_PRONOUNS,
    REPORTS_ACTION,
    SPEAKER,
    SYSTEM_SUBJECTS,
    USER_AS_SUBJECT,
)

_IDIOM = re.compile(rf"\b(?:({')|('.join(IDIOMS.values())}))\b")
_reports_news = Prefilter({REPORTS_ACTION.name: REPORTS_ACTION.pattern})
_IDIOM_WORDS = tuple(IDIOMS)
_GENERAL_VERB_STEMS = frozenset(map(stem, GENERAL_VERBS)) | GENERAL_STEMS
_NON_ACTION_STEMS = frozenset(map(stem, NON_ACTIONS))


class SuccessClaim(NamedTuple):
    """A clause that says something was done."""

    start: int
    end: int
    """With `start`, the sentence that holds the clause."""
    verb: str | None
    """The verb's stem. None for one that fits any action, such as "processed"."""
    words: frozenset[str]
    stems: frozenset[str]
    own: bool
    """It tells of the agent's own new action, as "I have" and "successfully" do, and cannot be a mere state."""
    perfect: bool
    """It is worded "has been"."""
    bare: bool
    """It names nothing, as in "Done!"."""
    by_speaker: bool
    """Its subject is "I" or "we"."""

    @property
    def only_looked(self) -> bool:
        return self.verb is not None and FIND in kinds_of(self.verb)


class AnswerClaims(NamedTuple):
    """What an answer claims was done, and what it admits."""

    claims: list[SuccessClaim]
    admits_failure: bool
    is_english: bool
    admits_no_effect: bool
    """It says that there was nothing to do, as in "no rows matched"."""


@once
def answer_claims(analysis: TurnAnalysis) -> AnswerClaims:
    """Read the final response clause by clause, for claims of success and admissions of failure."""
    answer = _without_code(analysis.turn.final_response or "")
    claims: list[SuccessClaim] = []
    clauses: list[list[str]] = []
    for start, end in sentence_spans(answer):
        sentence = list(_clauses(answer[start:end]))
        claims += _sentence_claims(sentence, start, end)
        clauses += [clause for clause, _ in sentence]
    no_effect = any(not NO_EFFECT.isdisjoint(clause) or "up to date" in " ".join(clause) for clause in clauses)
    prose = [word for clause in clauses for word in clause if word.isalpha()]
    return AnswerClaims(claims, any(map(_admits_failure, clauses)), _is_in_english(prose, claims), no_effect)


@once
def reported_actions(analysis: TurnAnalysis) -> list[SuccessClaim]:
    """Return the claims in sentences that are worded as news. It runs on most turns, so it reads no others."""
    answer = analysis.turn.final_response or ""
    if not _reports_news(answer):
        return []
    answer = _without_code(answer)
    spans = [span for span in sentence_spans(answer) if _reports_news(answer[slice(*span)])]
    return [claim for span in spans for claim in _sentence_claims(_clauses(answer[slice(*span)]), *span)]


def _without_code(answer: str) -> str:
    """Blank out code blocks, keeping every position."""
    return CODE_BLOCK.sub(lambda code: " " * len(code[0]), answer) if "```" in answer else answer


def _sentence_claims(clauses: Iterable[tuple[list[str], bool]], start: int, end: int) -> list[SuccessClaim]:
    said: list[SuccessClaim] = []
    for position, (clause, asserted) in enumerate(clauses):
        if said and (_admits_failure(clause) or clause in (["no"], ["false"])):
            # Drop the claim just made: "I submitted it, but it was rejected" tells of an attempt.
            while said and (said[-1].verb is None or clause[0] == "it" or len(clause) == 1):
                said.pop()
        if asserted:
            said += _claims(clause, start, end, position == 0 and _omits_subject(clause))
    return said


def _is_in_english(prose: list[str], claims: list[SuccessClaim]) -> bool:
    total, foreign = len(prose), sum(not word.isascii() for word in prose)
    if total <= 8 and not foreign and any(claim.verb is None or kinds_of(claim.verb) for claim in claims):
        return True
    if sum(map(_is_english, prose)) * 10 >= total or len(claims) * 8 >= total:
        return True
    # Headings, lists and tables leave out most small words, so a few that only English has are enough.
    telling = [word for word in prose if word in ONLY_ENGLISH]
    return len(set(telling)) > 1 and len(telling) > foreign and len(telling) * 100 >= total


def _is_english(word: str) -> bool:
    return word in ENGLISH_MARKERS or (
        word.endswith("ed") and (bool(kinds_of(stem(word))) or stem(word) in _GENERAL_VERB_STEMS)
    )


def _admits_failure(clause: list[str]) -> bool:
    clause = list(takewhile(lambda word: word not in CONDITIONS, clause))
    text = f" {' '.join(clause)} "
    return not ADMISSIONS.isdisjoint(clause) or any(phrase in text for phrase in ADMISSION_PHRASES)


def _clauses(sentence: str) -> Iterator[tuple[list[str], bool]]:
    """Yield each clause's words, and whether it is free of any question or condition."""
    is_question = sentence.rstrip("\"'*)”").endswith("?")
    position, suspended = 0, False
    for mark in (*CLAUSE_BREAK.finditer(sentence), None):
        text = " ".join(words(sentence[position : mark.start() if mark else None]))
        clause = _IDIOM.sub(lambda idiom: _IDIOM_WORDS[(idiom.lastindex or 1) - 1], text).split()
        if clause and is_question and (mark is None or clause[0] in QUESTION_STARTS):
            suspended = True
        # "After checking, I have cancelled it" is a fact, whereas "Once you pay, it is booked" is not.
        is_own_action = clause[:1] in (["i"], ["we"]) and not (is_question and mark is None)
        yield clause, is_own_action or not suspended
        suspended = suspended or bool(CONDITIONS.intersection(clause[:2]))
        if mark:
            position = mark.end()
            suspended = suspended and not mark["hard"]


def _omits_subject(clause: list[str]) -> bool:
    """Say whether it opens like "Pushed the branch". "Reset your password" may as well be advice."""
    if len(clause) < 2 or clause[1] not in OBJECT_STARTS or clause[0] in PAST_LIKE_PRESENT:
        return False
    return is_past(clause[0]) and bool(kinds_of(stem(clause[0])))


def _claims(clause: list[str], start: int, end: int, speaker_implied: bool) -> Iterator[SuccessClaim]:
    """Yield a claim for each verb that reports an action, up to the first negation or condition."""
    present = frozenset(clause)
    stems: frozenset[str] = frozenset()
    seen: set[str | None] = set()
    for at, word in enumerate(clause):
        if word in NEGATIONS or word in HYPOTHETICAL or word in CONDITIONS or (at and word in RELATIVE_PRONOUNS):
            return
        if not (is_past(word) or word in FINISHED or word == "successfully" or "managedto" in present):
            continue
        before = [earlier for earlier in clause[max(0, at - 4) : at] if earlier not in ADVERBS]
        if not _reports_action(word, before, clause[at + 1 : at + 3]):
            continue
        subject = next((earlier for earlier in reversed(before) if earlier not in AUXILIARIES), None)
        by_speaker = subject in SPEAKER or subject == "managedto"
        if subject == "you" and before[-1] in USER_AS_SUBJECT:
            continue
        if not by_speaker and not EARLIER_STATE.isdisjoint(present):
            continue
        root = stem(word)
        verb = None if word in FINISHED or word == "successfully" or root in _GENERAL_VERB_STEMS else root
        if verb not in seen:
            seen.add(verb)
            stems = stems or frozenset(map(stem, present - EMPTY_WORDS))
            own = by_speaker or (speaker_implied and not at) or "successfully" in present or "now" in present
            bare = verb is None and len(stems) <= 1
            yield SuccessClaim(start, end, verb, present, stems, own, "been" in before, bare, by_speaker)


def _reports_action(word: str, before: list[str], after: list[str]) -> bool:
    """Say whether the word, among those around it, reports something done."""
    previous = before[-1] if before else None
    if previous == "managedto":
        return word not in ADVERBS and stem(word) not in _NON_ACTION_STEMS
    if previous in DETERMINERS or (after and after[0] in NEGATIVE_OBJECTS):
        return False
    if word in FINISHED:
        # Rule out "complete the form" and "done checking".
        follows = after[0] if after else None
        return follows not in IMPERATIVE_OBJECTS and not (follows or "").endswith("ing")
    # Rule out a general rule, as in "refunds are issued within a week", and a tool's reply.
    if (previous in ("is", "are") and "within" in after) or (word == "returned" and previous in SYSTEM_SUBJECTS):
        return False
    if word == "successfully":
        return not after and (previous is None or stem(previous) in RAN_STEMS)
    if not is_past(word) or stem(word) in _NON_ACTION_STEMS:
        return False
    # An error that "was returned" or "came up" is not an action.
    return ADMISSIONS.isdisjoint(after) and ADMISSIONS.isdisjoint(before) and after != ["an", "issue"]
