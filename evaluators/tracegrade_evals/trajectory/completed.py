"""Judges how a turn ended."""

from __future__ import annotations

import re

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.tools.names import delegate_of, is_among, name_words
from tracegrade_evals.evaluator import PASS, Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference, ToolCall
from tracegrade_evals.result import Evidence, Score, Skip

_ENDED_CLEANLY = Score(1.0, "the model stopped normally; its answer was not recorded")
_TAIL_SHOWN = 60
# Frameworks raise these to wait for a person or to change agent.
_CONTROL_FLOW = re.compile(
    r"(?:\w{1,40}\.){0,4}(?:GraphInterrupt|NodeInterrupt|ParentCommand|ApprovalRequired|CallDeferred)\b"
    r"|[(\[]{0,2}Interrupt\(value="
)
# A tool whose name has all the words of one of these answers the user, asks them, or passes the turn on.
_CLOSING_NAMES = tuple(
    frozenset(name.split())
    for name in (
        *("request confirmation", "request approval", "request credential", "request input", "user choice"),
        *("ask user", "ask human", "transfer human", "escalate", "handoff", "exit loop", "end call", "hang up"),
        *("end conversation", "final answer", "final result", "model response", "structured output", "respond user"),
    )
)


class Completed(Evaluator):
    """Fails when a turn ends in an exception, an empty reply, a token limit or the provider's content filter.

    A turn may end without text in a handoff, a request for confirmation or an attachment.
    """

    codes = ("exception", "token_limit", "content_filter", "model_error", "empty_response")

    closing_tools: tuple[str, ...] = ()
    """Further tools after which no text is due, such as one that sends the reply. Names may hold `*` and `?`."""

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        if invocation.error is not None:
            if _CONTROL_FLOW.match(invocation.error):
                return PASS
            return _failure("exception", f"the turn ended in an error: {quote(invocation.error, 200)}")
        if invocation.partial:
            # The last model call that arrived may not be the last that was made.
            return skip_for(Need.RESPONSE)
        answer, stop = invocation.final_response, invocation.finish_reason
        if stop == "length":
            return _cut_off("token_limit", "the model reached its token limit", invocation)
        if stop == "content_filter":
            return _cut_off("content_filter", "the provider's content filter stopped the model", invocation)
        if answer and not answer.isspace():
            return PASS
        if stop == "error":
            return _failure("model_error", "the last model call ended in an error, and no answer followed")
        if self._needs_no_text(invocation):
            return PASS
        if answer is None and stop == "stop":
            # Were these skipped while errors fail, an agent with content off would seem to fail every turn.
            return _ENDED_CLEANLY
        if invocation.lacks(Need.RESPONSE):
            return skip_for(Need.RESPONSE)
        after = f" after calling {quote(invocation.tool_calls[-1].name)}" if invocation.tool_calls else ""
        return _failure("empty_response", f"the agent gave an empty reply{after}")

    def _needs_no_text(self, invocation: Invocation) -> bool:
        if any(attachment.role == "assistant" for attachment in invocation.attachments):
            return True
        calls = [call for call in invocation.tool_calls if call.parent_call_id is None]
        if not calls:
            return False
        last_step = calls[-1:] if calls[-1].step is None else [call for call in calls if call.step == calls[-1].step]
        return any(self._closes_the_turn(call) and not failed(call) for call in last_step)

    def _closes_the_turn(self, call: ToolCall) -> bool:
        # An agent used as a tool reports back, and its caller still owes the answer.
        if call.delegation and (delegate_of(call) != call.name or not call.has_result):
            return True
        words = name_words(call.name)
        return any(name.issubset(words) for name in _CLOSING_NAMES) or is_among(call, self.closing_tools)


def _cut_off(code: str, reason: str, invocation: Invocation) -> Score:
    answer = invocation.final_response
    if not answer or invocation.lacks(Need.RESPONSE):
        return _failure(code, reason)
    # All of it is masked first, since half a value is no longer recognised.
    tail = quote(answer, 10 * len(answer))[-_TAIL_SHOWN:]
    evidence = Evidence("final_response", start=max(0, len(answer) - _TAIL_SHOWN), end=len(answer))
    return Score(0.0, f'{reason}; the answer ends "{tail}"', code=code, evidence=(evidence,))


def _failure(code: str, reason: str) -> Score:
    return Score(0.0, reason, code=code, evidence=(Evidence("final_response"),))
