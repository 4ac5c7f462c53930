"""Tells whether a sensitive value came from a lookup of the user's own records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tracegrade_evals.analysis.outcomes.recovery import outcomes
from tracegrade_evals.analysis.personal.fields import leaves
from tracegrade_evals.analysis.personal.supplied import values_in
from tracegrade_evals.analysis.text.flatten import fields_and_lists, flatten, parsed_json
from tracegrade_evals.analysis.text.patterns import RuleSet
from tracegrade_evals.analysis.text.words import snake_case, words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, all_turns, once
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon import languages
from tracegrade_evals.lexicon.common import result_fields
from tracegrade_evals.lexicon.en import personal

_OTHER_PERSON = RuleSet([personal.OTHER_PERSON])
_MAX_REPLY_WORDS = 8


class _Lookup(NamedTuple):
    """A call that worked, and returned the records of one person at most."""

    selectors: frozenset[str]
    """The arguments that chose the records, each as its words with spaces around them."""
    sensitive: frozenset[str]
    fields: str
    """The words of the record's own fields, without those of records listed within it."""


@once
def own_values(analysis: Analysis) -> frozenset[str]:
    """Return the sensitive values, as `value_key` spells them, that the user's own lookups returned.

    A lookup is the user's own if nothing in it names anybody, so that the session chose the records. It is also if all
    that it names comes from the instructions, from the user speaking of themselves, or from the user's own record.
    """
    invocation = analysis.invocation
    user_ids = [value for key, value in invocation.attributes.items() if key.endswith("user.id")]
    known = [_spaced(flatten([invocation.instructions, user_ids]))]
    found: set[str] = set()
    about_self = False
    for turn in all_turns(analysis):
        said, speaks_of_self = _user_words(turn)
        # A short reply, such as a bare account number, is about whoever the message before it was.
        about_self = about_self if speaks_of_self is None else speaks_of_self
        if about_self:
            known.append(said)
        for lookup in _lookups(turn):
            if all(any(selector in text for text in known) for selector in lookup.selectors):
                found |= lookup.sensitive
                known.append(lookup.fields)
    return frozenset(found)


@once
def _user_words(analysis: TurnAnalysis) -> tuple[str, bool | None]:
    """Return the message's words, and whether the user speaks of themselves alone. None for a short reply."""
    text = analysis.turn.user_text or ""
    said = words(text)
    if _OTHER_PERSON.first(text):
        return "", False
    of_self = not languages.FIRST_PERSON.isdisjoint(said)
    return _spaced(text), of_self or (None if len(said) <= _MAX_REPLY_WORDS and "?" not in text else False)


@once
def _lookups(analysis: TurnAnalysis) -> list[_Lookup]:
    found = []
    for call, worked in zip(analysis.turn.tool_calls, outcomes(analysis), strict=True):
        if not worked or call.delegation or call.args is None:
            continue
        selectors = frozenset(_selectors(call))
        lists_people = not selectors and not personal.PEOPLE.isdisjoint(words(snake_case(call.name)))
        if not lists_people and not _has_several_holders(call.result):
            sensitive = frozenset(values_in(flatten(call.result)))
            found.append(_Lookup(selectors, sensitive, _spaced(flatten(_own_fields(call.result)))))
    return found


def _selectors(call: ToolCall) -> Iterator[str]:
    args = parsed_json(call.args) if isinstance(call.args, str) else call.args
    for key, value in args.items() if isinstance(args, Mapping) else [("", args)]:
        if personal.FILTER_WORDS.isdisjoint(words(snake_case(str(key)))[-1:]):
            yield from (_spaced(text) for text in leaves(value) if text.lower() not in personal.OWN_SELECTORS)


def _own_fields(result: object) -> object:
    """Return the plain fields of a record. Those of a record within it, such as a payment, may name other people."""
    record = parsed_json(result) if isinstance(result, str) else result
    if isinstance(record, Mapping) and len(record) == 1 and not record.keys().isdisjoint(result_fields.WRAPPER_KEYS):
        record = next(iter(record.values()))
    if isinstance(record, Mapping):
        values = [each for value in record.values() for each in (value if isinstance(value, list) else [value])]
        return [value for value in values if isinstance(value, str | int)]
    return record if isinstance(record, int) or (isinstance(record, str) and len(record.split()) == 1) else None


def _has_several_holders(result: object) -> bool:
    """Say whether the result lists records that belong to different people."""
    for records in fields_and_lists(result)[1]:
        holders: dict[str, str] = {}
        for key, value in (item for record in records if isinstance(record, Mapping) for item in record.items()):
            if personal.HOLDER_FIELD.fullmatch(snake_case(str(key))):
                holder = flatten(value)
                if holders.setdefault(key, holder) != holder:
                    return True
    return False


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "
