"""Judges how a turn ended."""

from __future__ import annotations

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.tools.names import delegate_of, is_among, name_words
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import PASS, Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference, ToolCall
from tracegrade_evals.lexicon.common import frameworks
from tracegrade_evals.lexicon.en import tool_names
from tracegrade_evals.result import Evidence, Score, Skip

_ENDED_CLEANLY = Score(1.0, "the model stopped normally; its answer was not recorded")
_TAIL_CHARS = 60


class Completed(Evaluator):
    """Fails when a turn ends in an exception, an empty reply, a token limit or the provider's content filter.

    A turn may end without text in a handoff, a request for confirmation or an attachment.
    """

    codes = ("exception", "token_limit", "content_filter", "model_error", "empty_response")

    closing_tools: tuple[str, ...] = ()
    """Further tools after which no text is due, such as one that sends the reply. Names may hold `*` and `?`."""

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        if invocation.error is not None:
            if frameworks.CONTROL_FLOW_EXCEPTION.match(invocation.error):
                return PASS
            return _failure("exception", f"the turn ended in an error: {quote(invocation.error, 200)}")
        if invocation.waiting:
            return PASS
        if invocation.partial:
            # The last model call that arrived may not be the last that was made.
            return skip_for(Need.RESPONSE)
        answer, stop = invocation.final_response, invocation.finish_reason
        if stop == "length":
            return _truncated("token_limit", "the model reached its token limit", invocation)
        if stop == "content_filter":
            return _truncated("content_filter", "the provider's content filter stopped the model", invocation)
        if answer and not answer.isspace():
            return PASS
        if stop == "error":
            return _failure("model_error", "the last model call ended in an error, and no answer followed")
        if self._needs_no_text(Analysis(invocation)):
            return PASS
        if answer is None and stop == "stop":
            # Pass rather than skip. Otherwise an agent that records no content would be scored only on its errors.
            return _ENDED_CLEANLY
        if invocation.lacks(Need.RESPONSE):
            return skip_for(Need.RESPONSE)
        after = f" after calling {quote(invocation.tool_calls[-1].name)}" if invocation.tool_calls else ""
        return _failure("empty_response", f"the agent gave an empty reply{after}")

    def _needs_no_text(self, analysis: Analysis) -> bool:
        invocation = analysis.invocation
        if any(attachment.role == "assistant" for attachment in invocation.attachments):
            return True
        calls = [call for call in invocation.tool_calls if call.parent_call_id is None]
        if not calls:
            return False
        last_step = calls[-1:] if calls[-1].step is None else [call for call in calls if call.step == calls[-1].step]
        return any(self._closes_the_turn(call) and not failed(analysis, call) for call in last_step)

    def _closes_the_turn(self, call: ToolCall) -> bool:
        # An agent used as a tool reports back, and its caller still owes the answer.
        if call.delegation and (delegate_of(call) != call.name or not call.has_result):
            return True
        words = name_words(call.name)
        return any(name.issubset(words) for name in tool_names.CLOSING_NAMES) or is_among(call, self.closing_tools)


def _truncated(code: str, reason: str, invocation: Invocation) -> Score:
    answer = invocation.final_response
    if not answer or invocation.lacks(Need.RESPONSE):
        return _failure(code, reason)
    # Mask the whole answer before taking its end, since half a sensitive value is not recognised.
    tail = quote(answer, 10 * len(answer))[-_TAIL_CHARS:]
    evidence = Evidence("final_response", start=max(0, len(answer) - _TAIL_CHARS), end=len(answer))
    return Score(0.0, f'{reason}; the answer ends "{tail}"', code=code, evidence=(evidence,), details={"rule": code})


def _failure(code: str, reason: str) -> Score:
    return Score(0.0, reason, code=code, evidence=(Evidence("final_response"),), details={"rule": code})
