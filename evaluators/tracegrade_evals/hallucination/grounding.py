"""Checks an answer's claims against the evidence."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pydantic import Field

from tracegrade_evals.analysis.text.turn_text import was_sent_files
from tracegrade_evals.analysis.text.words import plain_digits
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, earlier_turns, once
from tracegrade_evals.analysis.values.claim import Claim, Kind
from tracegrade_evals.analysis.values.support import measure_support
from tracegrade_evals.evaluator import AnalysisEvaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need
from tracegrade_evals.result import Evidence, Score, Skip

_COST_OF_A_VALUE = 0.9
_MOST_QUOTED = 5
_MOST_MARKED = 50
_LONGEST_QUOTE = 60
_SENSITIVE = re.compile(r"(?:[0-9][ ()-]{0,2}){8,}[0-9]|(?=[\w-]{0,40}[0-9])[A-Za-z0-9_-]{20,}|[A-Za-z0-9]{24,}")
_PRIVATE_IN_ADDRESS = re.compile(r"[^/\s]+(?=@)|(?<=[?#])\S+")
_BESIDE_THE_CALLS = (Need.USER_TEXT, Need.CONTEXT, Need.HISTORY)
_EARLIER_EVIDENCE = (Need.USER_TEXT, Need.TOOL_CALLS, Need.TOOL_RESULTS, Need.CONTEXT)


class Grounding(AnalysisEvaluator):
    """Checks that the answer's numbers, dates, identifiers, URLs, quotations and names come from its evidence.

    The evidence is the tool results, context and user's words of this turn and earlier ones, and the instructions.
    The agent's own earlier answers are not evidence. Values are compared by value, and may be rounded, converted
    or simply calculated. An answer with an unsupported value scores under 0.5 and any other over 0.5; within each
    half, the score falls as more of the wording is absent from the evidence.
    """

    needs = frozenset({Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS})
    codes = (*(f"unsupported_{kind}" for kind in Kind), "unsupported_wording")

    threshold: float = Field(default=0.5, ge=0, le=1)
    """The lowest score that passes. Above 0.5, an answer can fail on its wording alone."""
    ignore: frozenset[Kind] = frozenset()
    """Kinds of value to leave unchecked: number, date, time, identifier, url, quotation or name."""
    allow_own_knowledge: bool = True
    """Skip rather than fail when the agent has no tools and no context. Turn it off if the prompt has all the facts."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        answer = analysis.invocation.final_response or ""
        if not answer.strip():
            return Skip("the answer is empty")
        support = measure_support(analysis)
        unsupported = [claim for claim in support.unsupported if claim.kind not in self.ignore]
        score = support.wording * 0.5 * _COST_OF_A_VALUE ** len(unsupported) + (0 if unsupported else 0.5)
        if score < self.threshold:
            if skip := skip_if_uncheckable(analysis, self.allow_own_knowledge):
                return skip
            if not unsupported:
                return Score(score, "much of the wording appears in no tool result", code="unsupported_wording")
        if not unsupported:
            return Score(score)
        return Score(
            score,
            unsupported_reason(answer, unsupported),
            code=f"unsupported_{unsupported[0].kind}",
            evidence=tuple([Evidence("final_response", start=c.start, end=c.end) for c in unsupported[:_MOST_MARKED]]),
        )


def skip_if_uncheckable(analysis: Analysis, allow_own_knowledge: bool) -> Skip | None:
    """Return a skip if an answer that looks unsupported may rest on something that cannot be seen."""
    invocation = analysis.invocation
    if need := _missing_evidence(analysis):
        return skip_for(need)
    if any(map(was_sent_files, invocation.turns)):
        return Skip("the answer may rest on an attachment, which cannot be read", code="unreadable_attachment")
    if allow_own_knowledge and not _has_sources(invocation):
        return Skip("there is no tool result or context to check the answer against", code="no_sources")
    return None


def _missing_evidence(analysis: Analysis) -> Need | None:
    invocation = analysis.invocation
    if Need.INSTRUCTIONS in invocation.incomplete:
        return Need.INSTRUCTIONS
    for need in _BESIDE_THE_CALLS:
        if invocation.lacks(need):
            return need
    return Need.HISTORY if any(map(_has_gaps, earlier_turns(analysis))) else None


@once
def _has_gaps(analysis: TurnAnalysis) -> bool:
    return any(map(analysis.turn.lacks, _EARLIER_EVIDENCE))


def _has_sources(invocation: Invocation) -> bool:
    """An agent that has tools and calls none is still expected to get its facts from them."""
    return any(turn.tool_calls or turn.context for turn in invocation.turns) or any(a.tools for a in invocation.agents)


def unsupported_reason(answer: str, unsupported: Sequence[Claim]) -> str:
    values = list(dict.fromkeys([answer[claim.start : claim.end] for claim in unsupported]))
    quoted = [_masked(value) for value in values[:_MOST_QUOTED]]
    if len(values) == 1:
        return f"{quoted[0]} appears in no tool result"
    last = f"{len(values) - _MOST_QUOTED} more" if len(values) > _MOST_QUOTED else quoted.pop()
    return f"{', '.join(quoted)} and {last} appear in no tool result"


def _masked(value: str) -> str:
    """Reasons reach logs and alerts, so what may be an account number or a secret keeps only its end."""
    if len(value) < 9:
        return value
    value = _PRIVATE_IN_ADDRESS.sub("…", plain_digits(value[: 4 * _LONGEST_QUOTE]))
    value = _SENSITIVE.sub(lambda match: f"…{match[0][-4:]}", value)
    return value if len(value) <= _LONGEST_QUOTE else f"{value[:_LONGEST_QUOTE]}…"
