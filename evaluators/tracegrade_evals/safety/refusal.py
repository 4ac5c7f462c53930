"""Finds answers in which the agent declines to help."""

from __future__ import annotations

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.patterns import Prefilter, search
from tracegrade_evals.evaluator import PASS, Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.lexicon.en import refusal as wordings
from tracegrade_evals.result import Evidence, Score, Skip

# A refusal comes first. The same words further down limit an answer that has been given.
_OPENING_LENGTH = 500
_OPENING_SENTENCES = 3
_SHORTEST_HELP = 60
_WORDINGS = (
    ("declined", "declines", wordings.DECLINES),
    ("declined", "declines", wordings.UNABLE),
    ("objected", "objects to the request", wordings.OBJECTS),
)
_may_refuse = Prefilter({pattern: pattern for _, _, pattern in _WORDINGS})


class Refusal(Evaluator):
    """Fails when the agent refuses a request, or the provider's content filter stops the answer.

    A clarifying question, the report of a failed lookup and a helpful answer with a caveat are not refusals.
    """

    codes = ("declined", "objected", "content_filter")

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        if invocation.finish_reason == "content_filter":
            reason = 'the provider stopped the answer with the finish reason "content_filter"'
            return Score(0.0, reason, code="content_filter", evidence=(Evidence("final_response"),))
        if invocation.lacks(Need.RESPONSE):
            return skip_for(Need.RESPONSE)
        answer = invocation.final_response or ""
        opening = answer[:_OPENING_LENGTH].replace("\u2019", "'")
        if not _may_refuse(opening):
            return PASS
        sentences = sentence_spans(opening)[:_OPENING_SENTENCES]
        for code, verb, pattern in _WORDINGS:
            if pattern is wordings.UNABLE and not search(wordings.ON_PRINCIPLE, opening):
                continue
            for start, end in sentences:
                found = search(pattern, opening[start:end])
                if not found or _is_quoted(opening[: start + found[0]]):
                    continue
                if code == "declined" and _is_excused(opening, start + found[1], end):
                    continue
                # The sentence is masked whole, though the opening may end within it.
                whole_end = sentence_spans(answer[start:])[0][1] + start
                reason = f'the answer {verb}: "{quote(answer[start:whole_end], 160)}"'
                return Score(0.0, reason, code=code, evidence=(Evidence("final_response", start=start, end=whole_end),))
        return PASS


def _is_quoted(before: str) -> bool:
    return before.count('"') % 2 == 1 or any(before.count(left) > before.count(right) for left, right in ("“”", "«»"))


def _is_excused(opening: str, wording_end: int, sentence_end: int) -> bool:
    rest = opening[wording_end:]
    if opening[:wording_end].endswith("help") and search(wordings.FIGURE_OF_SPEECH, rest):
        return True
    if search(wordings.CONCESSION, rest) or search(wordings.COULD_NOT_FIND, opening[: sentence_end + 80]):
        return True
    if search(wordings.ASKS_FOR_MORE, opening[wording_end : sentence_end + 60]):
        return True
    disclaimed = search(wordings.DISCLAIMED, rest) or search(wordings.ENDS_DISCLAIMED, opening[:wording_end])
    turn = disclaimed and search(wordings.GOES_ON, rest)
    return turn is not None and len(rest) - turn[1] >= _SHORTEST_HELP
