"""Decides which of an answer's values and words its evidence supports."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from tracegrade_evals.analysis.evidence import evidence_lists, evidence_text
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import plain_digits, words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, all_turns, once
from tracegrade_evals.analysis.values.arithmetic import Calculator
from tracegrade_evals.analysis.values.blocks import in_blocks
from tracegrade_evals.analysis.values.claim import BY_PLACE, Claim, Kind
from tracegrade_evals.analysis.values.conventions import conventional
from tracegrade_evals.analysis.values.conversion import converted
from tracegrade_evals.analysis.values.extraction import LIST_NUMBER, find_claims
from tracegrade_evals.analysis.values.intervals import counted_onward
from tracegrade_evals.analysis.values.lookup import is_stated
from tracegrade_evals.analysis.values.numerals import spelt_numbers
from tracegrade_evals.analysis.values.source import Source
from tracegrade_evals.analysis.values.wording import wording_support
from tracegrade_evals.invocation import Invocation

_EARLIER_ANSWERS = 4
_LONGEST_SHARED_SETUP = 50_000
_MEAN_WORDS = frozenset({"average", "averages", "averaged", "averaging", "avg", "mean"})
_MAX_QUOTED_VALUES = 5
_MAX_QUOTE_CHARS = 60
_SENSITIVE = re.compile(r"(?:[0-9][ ()-]{0,2}){8,}[0-9]|(?=[\w-]{0,40}[0-9])[A-Za-z0-9_-]{20,}|[A-Za-z0-9]{24,}")
_PRIVATE_IN_ADDRESS = re.compile(r"[^/\s]+(?=@)|(?<=[?#])\S+")
_COMPOSED_BY_AGENTS = (Kind.DATE, Kind.TIME, Kind.QUOTATION)


class Support(NamedTuple):
    """What the evidence bears out."""

    claims: Sequence[Claim]
    unsupported: Sequence[Claim]
    wording: float
    """Above 0 and up to 1, which means that every content word is in the evidence."""


@once
def measure_support(analysis: Analysis) -> Support:
    """Check the final response against all that the agent was given."""
    invocation, turns = analysis.invocation, all_turns(analysis)[::-1]
    setups = list(_setups(invocation))
    sources = [*in_blocks(turns, _given), *setups]
    vocabulary, claims = _answer(analysis)
    unsupported = _unstated(analysis, claims, sources, setups)
    kinds = {claim.kind for claim in unsupported}
    if not kinds.isdisjoint(_COMPOSED_BY_AGENTS):
        # "Tomorrow" becomes a date in a call's arguments. Amounts and identifiers must come from outside.
        wider = [*sources, *in_blocks(turns, _accepted_arguments)]
        unsupported = [c for c in unsupported if c.kind not in _COMPOSED_BY_AGENTS or not is_stated(c, wider)]
    if Kind.NUMBER in kinds:
        unsupported = _not_calculated(turns, unsupported, sources, setups)
    return Support(claims, unsupported, wording_support(invocation.final_response or "", vocabulary, sources))


def unsupported_reason(answer: str, unsupported: Sequence[Claim]) -> str:
    values = list(dict.fromkeys([answer[claim.start : claim.end] for claim in unsupported]))
    quoted = [_masked(value) for value in values[:_MAX_QUOTED_VALUES]]
    if len(values) == 1:
        return f"{quoted[0]} appears in no tool result"
    last = f"{len(values) - _MAX_QUOTED_VALUES} more" if len(values) > _MAX_QUOTED_VALUES else quoted.pop()
    return f"{', '.join(quoted)} and {last} appear in no tool result"


def _masked(value: str) -> str:
    """Reasons reach logs and alerts, so what may be an account number or a secret keeps only its end."""
    if len(value) < 9:
        return value
    value = _PRIVATE_IN_ADDRESS.sub("…", plain_digits(value[: 4 * _MAX_QUOTE_CHARS]))
    value = _SENSITIVE.sub(lambda match: f"…{match[0][-4:]}", value)
    return value if len(value) <= _MAX_QUOTE_CHARS else f"{value[:_MAX_QUOTE_CHARS]}…"


def _unstated(
    analysis: TurnAnalysis, claims: Sequence[Claim], sources: Sequence[Source], setups: Sequence[Source]
) -> list[Claim]:
    """Return the claims that no source gives, even in another unit or notation."""
    left = [claim for claim in claims if not is_stated(claim, sources)]
    if not left:
        return left
    answer, near = plain_digits(analysis.turn.final_response or ""), [_given(analysis), *setups]
    arguments = partial(_accepted_arguments, analysis)
    starts = converted(answer, _numbers(_answer(analysis)[1]), _numbers(left), sources, near, arguments)
    starts |= counted_onward(left, near) | conventional(left, answer, sources)
    return [claim for claim in left if claim.start not in starts]


def _not_calculated(
    turns: Sequence[TurnAnalysis], unstated: Sequence[Claim], sources: Sequence[Source], setups: Sequence[Source]
) -> list[Claim]:
    apart = [*map(_given, turns), *setups]
    vocabulary, claims = _answer(turns[0])
    longest_list = max(map(_list_length, turns[:_EARLIER_ANSWERS]))
    calculator = Calculator(apart, longest_list, spelt_numbers(vocabulary), not _MEAN_WORDS.isdisjoint(vocabulary))
    # An earlier answer lends only the numbers that hold up themselves, so repeating an invention does not clear it.
    for analysis in reversed(turns[1 : 1 + _EARLIER_ANSWERS]):
        doubtful = _numbers_from_elsewhere(analysis)
        calculator.unexplained(_numbers(_answer(analysis)[1]), _unstated(analysis, doubtful, sources, setups))
    left = calculator.unexplained(_numbers(claims), _numbers(unstated))
    return sorted([*left, *(c for c in unstated if c.kind is not Kind.NUMBER)], key=BY_PLACE)


def _numbers(claims: Sequence[Claim]) -> list[Claim]:
    number = Kind.NUMBER
    return [claim for claim in claims if claim.kind is number]


def _list_length(analysis: TurnAnalysis) -> int:
    answer = analysis.turn.final_response or ""
    if "\n" not in answer:
        return 0
    return max(len(LIST_NUMBER.findall(answer)), answer.count("\n- "), answer.count("\n* "))


@once
def _answer(analysis: TurnAnalysis) -> tuple[frozenset[str], list[Claim]]:
    answer = analysis.turn.final_response or ""
    vocabulary = frozenset(words(answer))
    return vocabulary, find_claims(answer, vocabulary)


@once
def _numbers_from_elsewhere(analysis: TurnAnalysis) -> list[Claim]:
    """Return those that the turn's own evidence does not give, so that later turns need check no others."""
    return _unstated(analysis, _numbers(_answer(analysis)[1]), [_given(analysis)], ())


@once
def _given(analysis: TurnAnalysis) -> Source:
    return Source(evidence_text(analysis), evidence_lists(analysis))


@once
def _accepted_arguments(analysis: TurnAnalysis) -> Source:
    return Source(flatten([call.args for call in analysis.turn.tool_calls if not call.error]))


def _setups(invocation: Invocation) -> Iterator[Source]:
    for agent in invocation.agents:
        tools = [f"{tool.name} {tool.description or ''}" for tool in agent.tools or ()]
        text = "\n".join([agent.name or "", agent.instructions or "", *tools])
        yield _shared_source(text) if len(text) <= _LONGEST_SHARED_SETUP else Source(text)


# Most invocations of a service have the same instructions.
_shared_source = lru_cache(maxsize=32)(Source)
