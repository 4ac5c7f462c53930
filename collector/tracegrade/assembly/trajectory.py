"""Builds an invocation's tool calls by matching the models' requests with the tool spans that ran them."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from itertools import islice
from operator import attrgetter

from msgspec import Struct

from tracegrade.assembly.dialects.model import ToolReply, ToolRequest, exception_message
from tracegrade.assembly.dialects.values import ToolPayload, payload
from tracegrade.assembly.length_limit import LengthLimit
from tracegrade.assembly.nodes import Node, to_datetime
from tracegrade.assembly.steps import ModelCall
from tracegrade_evals.invocation import Need, ToolCall

_MAX_COMPARED = 64
_CLIENT_SPAN = 3
_START = attrgetter("span.start")


class _Call(Struct):
    """One tool call: the model call that asked for it, the request, and the tool span. Any may be missing."""

    step: ModelCall | None
    request: ToolRequest | None = None
    node: Node | None = None


class ToolReplies:
    """Tool results that a model was shown. Each answers one request: by id, else by name and order."""

    def __init__(self, replies: Iterable[ToolReply]) -> None:
        self._by_id: dict[str, deque[ToolReply]] = {}
        self._by_name: dict[str | None, deque[ToolReply]] = {}
        for reply in replies:
            if reply.id:
                self._by_id.setdefault(reply.id, deque()).append(reply)
            self._by_name.setdefault(reply.name, deque()).append(reply)

    def take(self, name: str, call_id: str | None) -> ToolPayload | None:
        queue = self._by_id.get(call_id or "")
        if not queue:
            queue = self._by_name.get(name) or self._by_name.get(None)
            if not queue or (call_id and queue[0].id):
                return None
        reply = queue.popleft()
        return _mark_truncated(payload(reply.result), reply.truncated)


def requested_arguments(request: ToolRequest) -> ToolPayload | None:
    return _mark_truncated(payload(request.arguments), request.truncated)


def find_tool_calls(
    steps: list[ModelCall], tools: list[Node], agents: list[Node], limit: LengthLimit, incomplete: set[Need]
) -> tuple[ToolCall, ...]:
    """Return the calls in the order they were asked for, and add to `incomplete` what was truncated from them."""
    calls = [_Call(step, request) for step in steps for request in step.requests]
    if not (calls or tools or agents[1:]):
        return ()
    delegations = {step.node.enclosing_tool for step in steps if step.requests}
    delegations.update([node.enclosing_tool for node in agents])
    duplicates = _merge_duplicates(tools)
    if duplicates:
        tools = [node for node in tools if node not in duplicates]
        delegations = {duplicates.get(node, node) for node in delegations if node}
    if inner := agents[1:]:
        called = [node for node in inner if node.called_as_tool]
        tools = tools + called
        delegations.update(called)
    unrequested = _match(calls, sorted(tools, key=_START))
    if inner:
        unrequested += _remote_agents(inner)
    if unrequested:
        calls = _interleave(calls, unrequested, steps)
    shown: dict[ModelCall, ToolReplies] = {}
    made: list[ToolCall] = []
    # The calls inside a delegation must be able to name it.
    parent_ids = {c.node: _call_id(c) or c.node.span.span_id for c in calls if c.node and c.node in delegations}
    for call in calls:
        step, request, node = call.step, call.request, call.node
        origin = node or (step.node if step else None)
        assert origin is not None
        parent = origin.enclosing_tool
        arguments, result = _arguments(call), _result(call, shown)
        if arguments and (arguments.truncated or limit.reached_by(arguments.value)):
            incomplete.add(Need.TOOL_ARGS)
        if result and (result.truncated or limit.reached_by(result.value)):
            incomplete.add(Need.TOOL_RESULTS)
        caller = origin.outer if origin.kind == "agent" and origin.outer and origin.called_as_tool else origin
        made.append(
            ToolCall(
                _name(call),
                arguments.value if arguments else None,
                result.value if result else None,
                error=node.parsed.failed if node else None,
                returned_null=result is not None and result.value is None,
                id=parent_ids[node] if node in parent_ids else _call_id(call),
                agent=caller.agent or (step.node.agent if step else None),
                delegation=(node in delegations or node.parsed.delegation or node.parsed.handoff)
                if node
                else bool(request and request.handoff),
                parent_call_id=parent_ids.get(duplicates.get(parent, parent)) if parent else None,
                step=step.index if step else None,
                span_id=node.span.span_id if node else None,
                started_at=to_datetime(node.span.start) if node else None,
                ended_at=to_datetime(node.span.end) if node else None,
            )
        )
    return tuple(made)


def _merge_duplicates(tools: list[Node]) -> dict[Node, Node]:
    """Merge tool spans that a second instrumentation nested in another. Returns the outer span of each."""
    duplicates: dict[Node, Node] = {}
    for node in tools:
        if node.outer is None or node.outer.kind != "tool":
            continue
        outer = duplicates.get(node.outer, node.outer)
        first, second = outer.parsed, node.parsed
        if first.tool == second.tool and (first.call_id == second.call_id or not (first.call_id and second.call_id)):
            duplicates[node] = outer
            first.call_id = first.call_id or second.call_id
            first.arguments = first.arguments or second.arguments
            first.result = first.result or second.result
            first.failed = first.failed or second.failed
    return duplicates


def _remote_agents(agents: list[Node]) -> list[Node]:
    """Return the agents that another agent called in some other service, described as the tool calls they are here."""
    remote = []
    for node in agents:
        caller, name = node.outer, node.parsed.agent
        if node.span.kind != _CLIENT_SPAN or not name or not caller or caller.kind != "agent":
            continue
        if name != caller.agent and all(child.kind == "other" and not child.children for child in node.children):
            parsed = node.parsed
            asked, said = node.input(), node.output()
            parsed.tool, parsed.delegation, node.agent = name, True, caller.agent
            if asked and asked.messages and asked.messages[-1].text:
                parsed.arguments = ToolPayload(asked.messages[-1].text, asked.truncated)
            if said and said.messages and said.messages[-1].text:
                parsed.result = ToolPayload(said.messages[-1].text, said.truncated)
            remote.append(node)
    return remote


def _match(calls: list[_Call], tools: list[Node]) -> list[Node]:
    """Give each tool span to the request that it ran, and return those that no recorded request asked for."""
    by_id: dict[str | None, deque[_Call]] = {}
    for call in calls:
        if call.request and call.request.id:
            by_id.setdefault(call.request.id, deque()).append(call)
    left = [node for node in tools if not _assign(by_id.get(node.parsed.call_id), node, by_name=False)]
    if not left:
        return left
    by_name: dict[tuple[str, Node | None], deque[_Call]] = {}
    for call in calls:
        if call.request and call.step and call.node is None:
            by_name.setdefault((call.request.name, call.step.node.enclosing_tool), deque()).append(call)
    left = [n for n in left if not _assign(by_name.get((n.parsed.tool, n.enclosing_tool)), n, by_name=True)]
    return [node for node in left if not (node.parsed.handoff and _assign_renamed_handoff(calls, node))]


def _assign_renamed_handoff(calls: list[_Call], node: Node) -> bool:
    """Assign a handoff's span, which may lack the tool's name, to the one unmatched request of its step."""
    own = [call for call in calls if call.step and call.step.node.outer is node.outer]
    latest = max((_requested_at(call) for call in own if _requested_at(call) <= node.span.start), default=None)
    waiting = [call for call in own if call.node is None and _requested_at(call) == latest]
    if node.parsed.first_of_several:
        del waiting[1:]
    if len(waiting) != 1 or waiting[0].request is None or node.parsed.call_id:
        return False
    waiting[0].node, node.parsed.tool = node, waiting[0].request.name
    return True


def _assign(waiting: deque[_Call] | None, node: Node, *, by_name: bool) -> bool:
    """Assign the tool span to one of the waiting requests, and say whether one fitted."""
    if not waiting:
        return False
    if len(waiting) == 1 and not by_name:
        waiting.pop().node = node
        return True
    # Some providers reuse ids, or give none. The arguments decide, then the latest step, then the order asked.
    started = [call for call in islice(waiting, _MAX_COMPARED) if _requested_at(call) <= node.span.start]
    ran = node.parsed.arguments
    same = [call for call in started if ran and call.request and requested_arguments(call.request) == ran]
    fitting = same or started or ([] if by_name else [waiting[0]])
    if not fitting:
        return False
    chosen = max(fitting, key=_requested_at)
    request = chosen.request
    if by_name and not same and ran and request and request.id and node.parsed.call_id and request.arguments:
        return False
    chosen.node = node
    del waiting[next(index for index, call in enumerate(waiting) if call is chosen)]
    return True


def _requested_at(call: _Call) -> int:
    return call.step.node.span.start if call.step else 0


def _interleave(calls: list[_Call], unrequested: list[Node], steps: list[ModelCall]) -> list[_Call]:
    """Place tool spans that have no request after the model call that came before them."""
    threads: dict[Node | None, list[ModelCall]] = {}
    for step in steps:
        threads.setdefault(step.node.enclosing_tool, []).append(step)
    placed = [(_requested_at(call), call) for call in calls]
    for node in unrequested:
        thread = threads.get(node.enclosing_tool, [])
        before = bisect_right(thread, node.span.start, key=lambda step: step.node.span.start)
        call = _Call(thread[before - 1] if before else None, None, node)
        # A step whose requests are known did not ask for this call, whose own step is lost.
        if call.step and call.step.requests and not call.step.truncated:
            call.step = None
        placed.append((_requested_at(call) if call.step else node.span.start, call))
    return [call for _, call in sorted(placed, key=lambda pair: pair[0])]


def _name(call: _Call) -> str:
    return call.node.parsed.tool if call.node else call.request.name if call.request else ""


def _call_id(call: _Call) -> str | None:
    return (call.node and call.node.parsed.call_id) or (call.request and call.request.id) or None


def _arguments(call: _Call) -> ToolPayload | None:
    """Return the arguments from the tool's span, or from the model's request where that has more."""
    ran = call.node.parsed.arguments if call.node else None
    if (ran and not ran.truncated and type(ran.value) is dict) or call.request is None:
        return ran
    asked = requested_arguments(call.request)
    # Some emitters record a lone argument without its name.
    return (
        ran if ran and not ran.truncated and not (asked and type(asked.value) is dict) else _prefer_complete(ran, asked)
    )


def _result(call: _Call, shown: dict[ModelCall, ToolReplies]) -> ToolPayload | None:
    """Return the result from the tool's span, else its exception, what the model was shown, or its status."""
    node, step = call.node, call.step
    result = node.parsed.result if node else None
    if result and not result.truncated:
        return result
    failed = node is not None and node.parsed.failed
    if node and failed and result is None and (message := exception_message(node.span)):
        return ToolPayload(message)
    if step:
        if step not in shown:
            shown[step] = ToolReplies((*step.replies, *_latest_replies(step.next)))
        call_id = call.request.id if call.request else _call_id(call)
        result = _prefer_complete(result, shown[step].take(_name(call), call_id))
    if node and failed and result is None:
        message = node.span.status_message
        # An error's type repeated as the status says nothing of what the model was told.
        return ToolPayload(message, message == node.span.attributes.get("error.type")) if message else None
    return result


def _latest_replies(step: ModelCall | None) -> list[ToolReply]:
    """Return the results that a model call is shown for the first time."""
    transcript = step.input() if step else None
    if transcript is None:
        return []
    replies: list[ToolReply] = []
    for message in reversed(transcript.messages):
        replies += message.replies[::-1]
        if message.requests and replies:
            break
    # In a truncated input the last results may be an earlier step's, so keep only those with an id.
    return [reply for reply in reversed(replies) if reply.id or not transcript.truncated]


def _prefer_complete(first: ToolPayload | None, second: ToolPayload | None) -> ToolPayload | None:
    """Return `second`, unless it is missing, or is truncated and `first` exists."""
    return second if second and (first is None or not second.truncated) else first


def _mark_truncated(found: ToolPayload | None, truncated: bool) -> ToolPayload | None:
    return ToolPayload(found.value, True) if found and truncated else found
