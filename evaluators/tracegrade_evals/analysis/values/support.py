"""Decides which of an answer's values and words its evidence supports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from functools import lru_cache, partial
from operator import itemgetter, methodcaller
from typing import NamedTuple

from tracegrade_evals.analysis.abridged import digest_of, digest_spells
from tracegrade_evals.analysis.evidence import evidence_lists, evidence_text
from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.text.escapes import with_both_readings
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import plain_digits, words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, all_turns, once
from tracegrade_evals.analysis.values.answer import Answer
from tracegrade_evals.analysis.values.arithmetic import Calculator, Miscalculation
from tracegrade_evals.analysis.values.claim import BY_START, NUMBER, Claim, ValueKind
from tracegrade_evals.analysis.values.conversion import converted, offset_by_duration
from tracegrade_evals.analysis.values.large_source import LARGE_CHARS, SAMPLE_CHARS, LargeIndex, digest_evidence
from tracegrade_evals.analysis.values.lookup import conventional, is_stated
from tracegrade_evals.analysis.values.masked import not_hidden_by_masking
from tracegrade_evals.analysis.values.prose import prose
from tracegrade_evals.analysis.values.source import STEM, EvidenceIndex, in_blocks
from tracegrade_evals.invocation import Invocation
from tracegrade_evals.lexicon.common.values import CAPITALISED_WITHIN_SENTENCE, POSSIBLY_SENSITIVE, PRIVATE_IN_ADDRESS
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS
from tracegrade_evals.stages import Stages

_EARLIER_ANSWERS = 4
_MAX_CACHED_SETUP_CHARS = 50_000
_MAX_QUOTED_VALUES = 5
_MAX_QUOTE_CHARS = 60
_COMPOSED_BY_AGENTS = (ValueKind.DATE, ValueKind.TIME, ValueKind.QUOTATION)
_EXTRA_WEIGHT_OF_NAMES = 2
# Keeps one new word in a short answer from weighing as much as a new paragraph in a long one.
_ASSUMED_SUPPORTED = 10


class Support(NamedTuple):
    """An answer, the claims that its evidence does not support, and how much of its wording it does."""

    answer: Answer
    unsupported: Sequence[Claim]
    miscalculations: Sequence[Miscalculation]
    """The unsupported numbers that the answer's own working contradicts."""
    wording: float
    """Above 0 and up to 1, which means that every content word is in the evidence."""
    sources: Sequence[EvidenceIndex]
    """The evidence of the turns, latest first, and then that of each agent's setup."""


def measure_support(analysis: Analysis) -> Stages[Support]:
    """Check the final response against all that the agent was given."""
    invocation, turns = analysis.invocation, all_turns(analysis)[::-1]
    yield
    setups = list(_setups(invocation))
    sources = [*in_blocks(turns, _turn_source), *setups]
    yield
    answer = _answer(analysis)
    yield
    unsupported = [claim for claim in answer.claims if not is_stated(claim, sources)]
    yield
    unsupported = _not_converted(analysis, unsupported, sources, setups)
    unsupported = not_hidden_by_masking(analysis, unsupported, sources)
    kinds = {claim.kind for claim in unsupported}
    if not kinds.isdisjoint(_COMPOSED_BY_AGENTS):
        # Also accept these kinds from the arguments of successful calls, where "tomorrow" becomes a date.
        wider = [*sources, *in_blocks(turns, _accepted_arguments)]
        unsupported = [c for c in unsupported if c.kind not in _COMPOSED_BY_AGENTS or not is_stated(c, wider)]
    miscalculations: list[Miscalculation] = []
    yield
    if NUMBER in kinds:
        unsupported, miscalculations = _not_calculated(turns, unsupported, sources, setups)
    yield
    if slips := _slips_into_real_values(analysis, unsupported):
        unsupported = sorted([*unsupported, *(each.claim for each in slips)], key=BY_START)
        miscalculations = [*miscalculations, *slips]
    wording = _wording_support(prose(analysis), answer.vocabulary, sources)
    return Support(answer, unsupported, miscalculations, wording, sources)


def unsupported_reason(answer: str, unsupported: Sequence[Claim]) -> str:
    """Return the reason for a failure, which quotes the first few unsupported values."""
    values = list(dict.fromkeys([answer[claim.start : claim.end] for claim in unsupported]))
    quoted = [_masked(value) for value in values[:_MAX_QUOTED_VALUES]]
    if len(values) == 1:
        return f"{quoted[0]} appears in no tool result"
    last = f"{len(values) - _MAX_QUOTED_VALUES} more" if len(values) > _MAX_QUOTED_VALUES else quoted.pop()
    return f"{', '.join(quoted)} and {last} appear in no tool result"


def _masked(value: str) -> str:
    """Keep only the end of what may be an account number or a secret, since reasons reach logs and alerts."""
    if len(value) < 9:
        return value
    value = PRIVATE_IN_ADDRESS.sub("…", plain_digits(value[: 4 * _MAX_QUOTE_CHARS]))
    value = POSSIBLY_SENSITIVE.sub(lambda match: f"…{match[0][-4:]}", value)
    return value if len(value) <= _MAX_QUOTE_CHARS else f"{value[:_MAX_QUOTE_CHARS]}…"


def _unstated(
    analysis: TurnAnalysis, claims: Sequence[Claim], sources: Sequence[EvidenceIndex], setups: Sequence[EvidenceIndex]
) -> list[Claim]:
    """Return the claims that no source gives, even in another unit or notation."""
    return _not_converted(analysis, [claim for claim in claims if not is_stated(claim, sources)], sources, setups)


def _not_converted(
    analysis: TurnAnalysis, left: list[Claim], sources: Sequence[EvidenceIndex], setups: Sequence[EvidenceIndex]
) -> list[Claim]:
    """Leave out the claims that a source gives in another unit or notation."""
    if not left:
        return left
    answer, near = _answer(analysis), [_turn_source(analysis), *setups]
    numbers = _numbers(left)
    starts = conventional(left, answer.text, sources)
    if numbers and answer.measures:
        arguments = partial(_accepted_arguments, analysis)
        starts |= converted(answer.text, answer.measures, numbers, sources, near, arguments)
    if len(numbers) < len(left):
        starts |= offset_by_duration(left, near)
    return [claim for claim in left if claim.start not in starts] if starts else left


def _not_calculated(
    turns: Sequence[TurnAnalysis],
    unstated: Sequence[Claim],
    sources: Sequence[EvidenceIndex],
    setups: Sequence[EvidenceIndex],
) -> tuple[list[Claim], list[Miscalculation]]:
    """Return the unstated claims, less the numbers that arithmetic explains, and those that it contradicts."""
    calculator = Calculator(turns, [*map(_turn_source, turns), *setups])
    # Take from earlier answers only their supported numbers, so that repeating an invented one does not support it.
    for analysis in reversed(turns[1 : 1 + _EARLIER_ANSWERS]):
        doubtful = _unstated(analysis, _numbers_not_in_own_evidence(analysis), sources, setups)
        calculator.unexplained(_answer(analysis), doubtful)
    left = calculator.unexplained(_answer(turns[0]), _numbers(unstated))
    left += [claim for claim in unstated if claim.kind is not NUMBER]
    return sorted(left, key=BY_START), calculator.miscalculations


def _slips_into_real_values(analysis: Analysis, unsupported: Sequence[Claim]) -> list[Miscalculation]:
    """Return the results of wrong equations that pass for supported, because the evidence has the same number."""
    if "=" not in prose(analysis):
        return []
    answer, shown = _answer(analysis).text, _answer(analysis).equations
    settled = {claim.start for claim in unsupported} | {each.result.start for each in shown if each.holds}
    slips = {each.result.start: each for each in shown if each.result.start not in settled}
    # The answer may repeat someone else's equation, to report or correct it.
    given = "".join("".join(map(evidence_text, all_turns(analysis))).split()) if slips else ""
    history = analysis.invocation.history
    return [
        Miscalculation("wrong_equation", each.result, each.value)
        for each in slips.values()
        if "".join(answer[each.operands[-1].start : each.result.end].split() or "\n") not in given
        and not any(digest_spells(turn, answer[each.operands[-1].start : each.result.end]) for turn in history)
    ]


def _numbers(claims: Sequence[Claim]) -> list[Claim]:
    return [claim for claim in claims if claim.kind is NUMBER]


@once
def _answer(analysis: TurnAnalysis) -> Answer:
    return Answer(prose(analysis))


@once
def _numbers_not_in_own_evidence(analysis: TurnAnalysis) -> list[Claim]:
    """Return those that the turn's own evidence does not give, so that later turns need check no others."""
    return _unstated(analysis, _answer(analysis).numbers, [_turn_source(analysis)], ())


@once
def _turn_source(analysis: TurnAnalysis) -> EvidenceIndex:
    text = evidence_text(analysis)
    if digest := digest_of(analysis.turn) or (len(text) > LARGE_CHARS and digest_evidence(analysis)):
        return LargeIndex(text[:SAMPLE_CHARS], digest)
    return EvidenceIndex(with_both_readings(text), evidence_lists(analysis))


@once
def _accepted_arguments(analysis: TurnAnalysis) -> EvidenceIndex:
    return EvidenceIndex(flatten([call.args for call in analysis.turn.tool_calls if not failed(analysis, call)]))


def _setups(invocation: Invocation) -> Iterator[EvidenceIndex]:
    """Yield an index of each agent's name, instructions and tool descriptions."""
    for agent in invocation.agents:
        tools = [f"{tool.name} {tool.description or ''}" for tool in agent.tools or ()]
        text = "\n".join([agent.name or "", agent.instructions or "", *tools])
        yield _shared_source(text) if len(text) <= _MAX_CACHED_SETUP_CHARS else EvidenceIndex(text)


# Most invocations of a service have the same instructions.
_shared_source = lru_cache(maxsize=32)(EvidenceIndex)


def _wording_support(answer: str, vocabulary: Set[str], sources: Sequence[EvidenceIndex]) -> float:
    """Return the share of the answer's content words that a source holds, in any inflection. Always above 0."""
    content = frozenset(vocabulary) - FUNCTION_WORDS
    novel: Set[str] = content
    for source in sources:
        novel = novel - source.vocabulary
        if not novel:
            return 1.0
    sought = {*map(itemgetter(STEM), novel), *map("{}s".format, novel), *map(methodcaller("removesuffix", "s"), novel)}
    if known := set().union(*[source.stems & sought for source in sources]):
        novel = {word for word in novel if known.isdisjoint((word[STEM], f"{word}s", word.removesuffix("s")))}
    capitalised = CAPITALISED_WITHIN_SENTENCE.findall(answer) if novel else ()
    names = novel & set(words("".join(capitalised))) if capitalised else ()
    extra = _EXTRA_WEIGHT_OF_NAMES * len(names)
    return 1 - (len(novel) + extra) / (len(content) + extra + _ASSUMED_SUPPORTED)
