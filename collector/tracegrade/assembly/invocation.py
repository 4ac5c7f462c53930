"""Makes an invocation of a group of spans."""

from __future__ import annotations

from msgspec import Struct

from tracegrade.assembly.agents import find_agents
from tracegrade.assembly.attributes import plain_attributes
from tracegrade.assembly.context import later_prompts, retrieved
from tracegrade.assembly.conversation import Opening, read_opening
from tracegrade.assembly.dialects.reading import session_of
from tracegrade.assembly.dialects.values import label
from tracegrade.assembly.ending import failure, final_response, finish_reason
from tracegrade.assembly.grouping import Group
from tracegrade.assembly.limits import LengthLimit
from tracegrade.assembly.nodes import Node, moment
from tracegrade.assembly.steps import Step, find_steps
from tracegrade.assembly.trajectory import find_tool_calls
from tracegrade.ingest.otlp.spans import service_name
from tracegrade_evals.invocation import Invocation, Need, ToolCall, Usage


class RebuiltInvocation(Struct, frozen=True):
    invocation: Invocation
    span_ids: frozenset[str]
    """Every span it covers, and the missing parents of those."""
    rooted: bool
    """It hangs from a local root that has arrived."""


def assemble(group: Group) -> RebuiltInvocation:
    nodes, head = group.nodes, group.head
    agent_nodes = [node for node in nodes if node.kind == "agent"]
    tools = [node for node in nodes if node.kind == "tool"]
    steps = find_steps([node for node in nodes if node.kind == "model"])
    # An agent that is itself run by a tool, as behind an MCP server, still speaks for its own invocation.
    surface = head.enclosing_tool if head else None
    spoken = [step for step in steps if step.node.enclosing_tool is surface]
    first, last = (spoken[0], spoken[-1]) if spoken else (None, None)
    speaker = head if head and head.kind == "agent" else _enclosing_chain(nodes, first, last)
    ends = [node.span.end for node in nodes if node.kind != "other" or node is head]
    partial = bool(group.lost_parents) or not all(ends)

    incomplete: set[Need] = set()
    limit = LengthLimit(nodes)
    calls = find_tool_calls(steps, tools, agent_nodes, limit, incomplete)
    agents, further_instructions = find_agents(agent_nodes, steps, limit, incomplete)
    opening = _opening(speaker, first, calls, incomplete)
    # After a handoff between sibling agents, the first one's record is not the answer.
    answerer = speaker if last is None or speaker is None or last.node.span.start <= speaker.span.end else None
    answer, cut = final_response(answerer, last, calls, content_on=opening.user_text is not None, partial=partial)
    if cut or limit.reached_by(answer):
        incomplete.add(Need.RESPONSE)
    if limit.reached_by(opening.user_text):
        incomplete.add(Need.USER_TEXT)
    if _calls_unrecorded(steps, tools) or any(node.unreadable for node in nodes):
        incomplete.add(Need.TOOL_CALLS)
    given = [*further_instructions, *retrieved(nodes, incomplete), *later_prompts(spoken, agents, incomplete)]
    context = tuple(dict.fromkeys([*opening.context, *given])) if given else opening.context
    usage = _usage(steps, speaker, incomplete)

    span = (head or nodes[0]).span
    resource = span.resource
    invocation = Invocation(
        id=span.trace_id + group.anchor,
        user_text=opening.user_text,
        final_response=answer,
        interim_responses=tuple([s.text for s in spoken if s.text and not (s is last and _is_answer(s, answer))]),
        tool_calls=calls,
        context=context,
        attachments=opening.attachments,
        incomplete=frozenset(incomplete),
        trace_id=span.trace_id,
        span_id=group.anchor,
        started_at=moment((head and span.start) or min([n.span.start for n in nodes if n.span.start], default=0)),
        ended_at=moment(max(ends)),
        service=service_name(resource),
        environment=label(resource.get("deployment.environment.name") or resource.get("deployment.environment")),
        version=label(resource.get("service.version")),
        agent=next((node.agent for node in nodes if node.agent and node.enclosing_tool is surface), None),
        model=_model(spoken or steps, speaker),
        framework=next((node.reading.framework for node in nodes if node.reading.framework), None),
        session_id=_session(group, surface),
        partial=partial,
        history=opening.history,
        agents=agents,
        usage=usage,
        finish_reason=finish_reason(last),
        error=failure(head, last, answered=bool(answer)),
        attributes=plain_attributes(group, resource),
    )
    span_ids = frozenset([node.span.span_id for node in nodes] + group.lost_parents)
    return RebuiltInvocation(invocation, span_ids, group.rooted)


def _opening(speaker: Node | None, first: Step | None, calls: tuple[ToolCall, ...], incomplete: set[Need]) -> Opening:
    sent = first.input() if first else None
    opening = read_opening(sent, calls)
    dropped = first is not None and any(node.span.dropped_attributes for node in first.nodes)
    resent = sent is not None and not (sent.cut or dropped or any(message.withheld for message in sent.messages))
    given = speaker.ask(speaker.reading.input) if speaker else None
    if given and not (sent and given.messages == sent.messages):
        _prefer_agents_own(opening, read_opening(given, calls))
    if opening.user_text_cut:
        incomplete.add(Need.USER_TEXT)
    if sent and sent.cut:
        incomplete.add(Need.CONTEXT)
    if not (resent and opening.history_whole):
        incomplete.add(Need.HISTORY)
    return opening


def _prefer_agents_own(opening: Opening, own: Opening) -> None:
    """The agent's input holds the user's words before any template wrapped them, and is seldom cut."""
    if opening.user_text is None and not opening.history:
        opening.history, opening.context, opening.attachments = own.history, own.context, own.attachments
    if own.user_text is None or own.user_text == opening.user_text:
        opening.user_text_cut &= own.user_text is None or own.user_text_cut
    elif opening.user_text is None or (opening.user_text_cut and not own.user_text_cut):
        opening.user_text, opening.user_text_cut = own.user_text, own.user_text_cut
    elif not own.user_text_cut and (own.user_text in opening.user_text or own.user_text in opening.context):
        opening.context = (*(text for text in opening.context if text != own.user_text), opening.user_text)
        opening.user_text = own.user_text


def _is_answer(last: Step, answer: str | None) -> bool:
    return answer is not None and (not last.requests or last.text == answer)


def _calls_unrecorded(steps: list[Step], tools: list[Node]) -> bool:
    """Say whether a model asked for tools that neither its output nor any span shows."""
    if tools:
        return False
    return any(
        (step.cut and (step.requests or step.next or not step.text))
        or (not step.requests and "tool" in (step.finish_reason or "").lower())
        for step in steps
    )


def _enclosing_chain(nodes: list[Node], first: Step | None, last: Step | None) -> Node | None:
    """With no agent span, the outermost chain around all the model calls knows what was asked and answered."""
    if first is None or last is None:
        return None
    start, end = first.node.span.start, last.node.span.end
    return next((n for n in nodes if n.reading.chain and n.span.start <= start and end <= n.span.end), None)


def _usage(steps: list[Step], speaker: Node | None, incomplete: set[Need]) -> Usage:
    if not steps:
        return Usage(None, speaker.reading.input_tokens, speaker.reading.output_tokens) if speaker else Usage()
    total_in = total_out = None
    uncounted = False
    for step in steps:
        tokens_in, tokens_out = step.tokens()
        if tokens_in is not None:
            total_in = (total_in or 0) + tokens_in
        if tokens_out is not None:
            total_out = (total_out or 0) + tokens_out
        uncounted |= tokens_in is None and tokens_out is None and not step.failed
    if uncounted and (total_in is not None or total_out is not None):
        incomplete.add(Need.USAGE)
    return Usage(len(steps), total_in, total_out)


def _model(steps: list[Step], speaker: Node | None) -> str | None:
    for step in steps:
        for node in step.nodes:
            if node.reading.model and not step.failed:
                return node.reading.model
    return (steps[0].node.reading.model if steps else None) or (speaker.reading.model if speaker else None)


def _session(group: Group, surface: Node | None) -> str | None:
    # An agent used as a tool may run in a session of its own.
    for node in (*group.above, *group.nodes):
        if node.enclosing_tool in (None, surface) and (session := session_of(node.span) or node.reading.session):
            return session
    return None
