"""Marks a turn that waits for approval, and the calls that were granted or denied when it resumed."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from tracegrade.assembly.dialects import approvals as signs
from tracegrade.assembly.dialects.model import ToolRequest
from tracegrade.assembly.dialects.values import as_text
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.steps import ModelCall
from tracegrade.assembly.trajectory import ToolReplies, requested_arguments
from tracegrade_evals.invocation import Approval, Invocation, Need, ToolCall

# A tool that asks for approval itself runs again to read the reply, and reports a no in its own words.
_DECLINED = re.compile(r"\b(not|no|denied|declined|rejected|aborted|skipped|kept|left|user)\b|n't", re.IGNORECASE)


def with_approvals(invocation: Invocation, nodes: list[Node], steps: list[ModelCall]) -> Invocation:
    """Return the invocation with its pauses and decisions read. `steps` are the conversation's model calls."""
    if steps:
        invocation = _resumed(invocation, nodes, steps[0])
    calls = invocation.tool_calls
    for call in calls:
        if call.approval != "denied" and signs.is_denial(call.result):
            calls = tuple(_held(each, "denied") if signs.is_denial(each.result) else each for each in calls)
            invocation = replace(invocation, tool_calls=calls)
            break
    # An ordinary turn is searched no further. A pause inside one leaves a call without a request or a result.
    if invocation.final_response and steps and not steps[-1].requests and all(map(_ran_as_asked, calls)):
        return invocation
    paused = [node for node in nodes if node.try_parse(partial(signs.pauses, node.parsed))]
    if paused:
        invocation = _without_repeats(invocation, nodes, {node.span.span_id for node in paused})
    elif steps and _may_hide_pause(invocation, steps[-1]):
        doubts = (*invocation.doubts, "unclear_pause")
        return replace(invocation, incomplete=invocation.incomplete | {Need.TOOL_CALLS}, doubts=doubts)
    return _waiting(invocation, nodes, steps, paused)


def _ran_as_asked(call: ToolCall) -> bool:
    return call.step is not None and call.has_result and not call.error


def _may_hide_pause(invocation: Invocation, last: ModelCall) -> bool:
    """Say whether the run ends in a tool call with content off, so that the call may be waiting or may have run."""
    if invocation.framework not in signs.PAUSE_ONLY_IN_CONTENT or invocation.partial or invocation.error:
        return False
    final = [call for call in invocation.tool_calls if call.step == last.index]
    return invocation.user_text is None and any(not (c.has_result or c.error or c.delegation) for c in final)


def _held(call: ToolCall, approval: Approval) -> ToolCall:
    result = None if approval == "waiting" else call.result
    return replace(call, approval=approval, error=False, result=result, returned_null=False)


def _waiting(invocation: Invocation, nodes: list[Node], steps: list[ModelCall], paused: list[Node]) -> Invocation:
    """Mark the turn as waiting, if nothing went on after its last pause."""
    last = steps[-1] if steps else None
    calls, paused_ids = invocation.tool_calls, {node.span.span_id for node in paused}
    unrun = [call for call in calls if last and call.step == last.index and not (call.span_id or call.has_result)]
    if paused:
        paused_at = max(node.span.end for node in paused)
        ran_again = any(node.kind == "tool" for node in paused) and paused_ids.isdisjoint(c.span_id for c in calls)
        if (ran_again and not unrun) or (last and last.node.span.start >= paused_at):
            return invocation
    elif not (
        unrun
        and invocation.framework in signs.STOP_ONLY_TO_WAIT
        and not (invocation.final_response or invocation.error or invocation.partial or invocation.incomplete)
        and any(node.kind == "agent" for node in nodes)
    ):
        return invocation
    said = (last.text,) if last and last.text and last.text not in invocation.interim_responses else ()
    failed = any(node.kind == "agent" and node.parsed.failed and node not in paused for node in nodes)
    return replace(
        invocation,
        waiting=True,
        final_response=None,
        interim_responses=invocation.interim_responses + said,
        tool_calls=tuple(_held(c, "waiting") if c.span_id in paused_ids or c in unrun else c for c in calls),
        incomplete=invocation.incomplete - {Need.RESPONSE},
        error=invocation.error if failed else None,
    )


def _without_repeats(invocation: Invocation, nodes: list[Node], paused_ids: set[str]) -> Invocation:
    """Join each paused call with the span that ran it again in the same invocation."""
    calls = list(invocation.tool_calls)
    decisions = signs.read_decisions([node.parsed for node in nodes])
    implied = invocation.framework in signs.RUN_ONLY_IF_GRANTED
    for first in [call for call in calls if call.span_id in paused_ids]:
        at = next(index for index, call in enumerate(calls) if call.span_id == first.span_id)
        first = calls[at]
        again = next((c for c in calls[at + 1 :] if c.step is None and _is_same(c, first.name, first.id)), None)
        if again is None:
            continue
        calls.remove(again)
        verdict = decisions.by_call_id.get(first.id, decisions.in_order[0] if len(decisions.in_order) == 1 else None)
        args = again.args if type(again.args) is dict else first.args
        calls[at] = _decided(replace(again, args=args, id=first.id, step=first.step), verdict, implied=implied)
    return replace(invocation, tool_calls=tuple(calls))


def _resumed(invocation: Invocation, nodes: list[Node], first: ModelCall) -> Invocation:
    """Read the calls that an earlier run asked for and this one settled, before its first model call."""
    sent = first.input()
    if sent is None or sent.truncated or not sent.messages or not sent.messages[-1].replies or sent.messages[-1].text:
        return invocation
    asked_at = max((at for at, message in enumerate(sent.messages) if message.requests), default=None)
    if asked_at is None:
        return invocation
    requests = sent.messages[asked_at].requests
    replies = ToolReplies(reply for message in sent.messages[asked_at:] for reply in message.replies)
    decisions = signs.read_decisions([node.parsed for node in nodes])
    before = {node.span.span_id for node in nodes if node.span.start <= first.node.span.start}
    rest = list(invocation.tool_calls)
    pairs: list[tuple[ToolRequest, ToolCall | None]] = []
    for request in requests:
        early = [call for call in rest if call.span_id in before and call.name == request.name]
        # ADK leaves its ids out of what it resends, and its telemetry makes up others.
        asked = requested_arguments(request)
        fitting = [call for call in early if _is_same(call, request.name, request.id)]
        ran = next(iter(fitting or [call for call in early if asked and call.args == asked.value]), None)
        if ran:
            rest.remove(ran)
        pairs.append((request, ran))
    # Replies that name no call are matched only where their number leaves no doubt.
    reviewed = requests if len(requests) == len(decisions.in_order) else [request for request, ran in pairs if ran]
    ordered = dict(zip(map(id, reviewed), decisions.in_order, strict=False))
    # Of several tools that run on resuming, some may only have waited for another's approval.
    implied = invocation.framework in signs.RUN_ONLY_IF_GRANTED and len({r.name for r, ran in pairs if ran}) == 1
    settled = []
    for request, ran in pairs:
        verdict = ordered.get(id(request)) if len(reviewed) == len(decisions.in_order) else None
        verdict = decisions.by_call_id.get(request.id, verdict)
        asked, reply = requested_arguments(request), replies.take(request.name, request.id)
        args, result = asked.value if asked else None, reply.value if reply else None
        if ran:
            ran = replace(ran, id=ran.id or request.id, args=ran.args if type(ran.args) is dict else args or ran.args)
            ran = ran if ran.has_result else replace(ran, result=result)
            settled.append(_decided(ran, verdict, implied=implied))
        elif verdict is False or signs.is_denial(result):
            settled.append(
                ToolCall(request.name, args, result, id=request.id, agent=first.node.agent, approval="denied")
            )
    if not settled:
        return invocation
    history = invocation.history
    if history and history[-1].final_response is None and history[-1].user_text == invocation.user_text:
        earlier = tuple(c for c in history[-1].tool_calls if not any(_is_repeat(c, own) for own in settled))
        history = (*history[:-1], replace(history[-1], tool_calls=earlier, waiting=True)) if earlier else history[:-1]
    return replace(invocation, tool_calls=(*settled, *rest), history=history)


def _decided(call: ToolCall, verdict: bool | None, *, implied: bool) -> ToolCall:
    """Give a call that ran after a pause its approval. A no that the tool may have ignored is not taken on trust."""
    if signs.is_denial(call.result) or (verdict is False and _DECLINED.search(as_text(call.result))):
        return _held(call, "denied")
    granted = verdict or (verdict is None and implied)
    return replace(call, approval="granted" if granted else "unknown")


def _is_same(call: ToolCall, name: str, call_id: str | None) -> bool:
    return call.name == name and (call.id == call_id or not (call.id and call_id))


def _is_repeat(resent: ToolCall, own: ToolCall) -> bool:
    return resent.name == own.name and (resent.args == own.args or (resent.id is not None and resent.id == own.id))
