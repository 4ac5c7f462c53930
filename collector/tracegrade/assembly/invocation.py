"""Builds an invocation from a group of spans."""

from __future__ import annotations

from operator import attrgetter

from msgspec import Struct

from tracegrade.assembly.answers import find_answer, with_returned_results
from tracegrade.assembly.approvals import with_approvals
from tracegrade.assembly.argument_names import with_argument_names
from tracegrade.assembly.attributes import plain_attributes
from tracegrade.assembly.conversation import TurnInput, read_turn_input
from tracegrade.assembly.dialects.model import exception_message, session_of
from tracegrade.assembly.dialects.response_ids import response_id
from tracegrade.assembly.dialects.values import label
from tracegrade.assembly.grouping import SpanGroup
from tracegrade.assembly.length_limit import LengthLimit
from tracegrade.assembly.nodes import Node, to_datetime
from tracegrade.assembly.overview import Overview
from tracegrade.assembly.prices import Prices
from tracegrade.assembly.prompts import find_agents, later_prompts, retrieved_documents
from tracegrade.assembly.resent_requests import recover_requests
from tracegrade.assembly.side_calls import find_conversation, without_side_work
from tracegrade.assembly.steps import ModelCall, find_steps
from tracegrade.assembly.structured_answers import computed_answers, convert_structured_answers
from tracegrade.assembly.trajectory import find_tool_calls
from tracegrade.assembly.usage import usage_of
from tracegrade.assembly.user import user_of
from tracegrade.ingest.otlp.spans import service_name
from tracegrade_evals.invocation import Invocation, Need, ToolCall
from tracegrade_evals.stages import Stages

_MAX_ERROR = 2000
_DROPPED_ATTRIBUTES = attrgetter("span.dropped_attributes")
_ATTRIBUTES = attrgetter("span.attributes")
_IS_UNREADABLE = attrgetter("unreadable")
_FINISH_REASONS = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("content_filter", "content_filtered", "guardrail_intervened", "refusal"), "content_filter"),
    **dict.fromkeys(("safety", "image_safety", "recitation", "blocklist", "prohibited_content"), "content_filter"),
    "spii": "content_filter",
    **dict.fromkeys(("error", "malformed_function_call", "unexpected_tool_call"), "error"),
}


class RebuiltInvocation(Struct, frozen=True):
    """An invocation, with what is needed to match it to an earlier version of itself."""

    invocation: Invocation
    span_ids: frozenset[str]
    """Every span it covers, and the missing parents of those."""
    rooted: bool
    """It descends from a local root that has arrived."""
    ended: bool = False
    """It is a whole turn of a conversation, and need not wait for the root."""


def assemble(group: SpanGroup, prices: Prices) -> Stages[RebuiltInvocation]:
    """Build the group's invocation. Evidence that is truncated or missing is listed in its `incomplete`."""
    yield
    nodes, head = group.nodes, group.head
    overview = Overview(nodes)
    agent_nodes, tools, framework = overview.agents, overview.tools, overview.framework
    all_steps = find_steps(overview.models)
    yield
    recover_requests(all_steps)
    convert_structured_answers(all_steps, overview)
    outer_tool = head.enclosing_tool if head else None
    agent_node = head if head and head.kind == "agent" else _enclosing_chain(nodes, all_steps, outer_tool)
    conversation = find_conversation(all_steps, outer_tool, agent_node, overview)
    visible, steps, own_nodes = conversation.steps, all_steps, nodes
    if conversation.side:
        steps = [step for step in all_steps if step not in conversation.side]
        own_nodes = without_side_work(nodes, all_steps, conversation.side)
        agent_nodes = [node for node in own_nodes if node.kind == "agent"]
        tools = [node for node in own_nodes if node.kind == "tool"]
    first, last = (visible[0], visible[-1]) if visible else (None, None)
    if conversation.blocked:
        visible, last = visible[:-1], None
    ends = [node.span.end for node in nodes if node.kind != "other" or node is head]
    partial = bool(group.missing_parents) or not all(ends)

    yield
    incomplete = set(conversation.guessed)
    limit = LengthLimit(nodes)
    calls = find_tool_calls(steps, tools, agent_nodes, limit, incomplete)
    yield
    agents, further_instructions = find_agents(agent_nodes, steps, limit, incomplete)
    yield
    turn_input = _turn_input(agent_node, first, calls, incomplete)
    conversation.restore_question(turn_input)
    # After a handoff between sibling agents, the first one's record is not the answer.
    answering_node = (
        agent_node if last is None or agent_node is None or last.node.span.start <= agent_node.span.end else None
    )
    found = find_answer(
        answering_node,
        visible if last else [],
        calls,
        nodes,
        incomplete,
        content_on=turn_input.user_text is not None,
        partial=partial,
    )
    answer = found.text
    interrupted = head is not None and head.parsed.interrupted
    merged = group.uncertain and not (head and head.parsed.is_turn)  # the last call may answer another message
    if found.truncated or found.guessed or interrupted or merged or limit.reached_by(answer):
        incomplete.add(Need.RESPONSE)
    if group.uncertain or limit.reached_by(turn_input.user_text):
        incomplete.add(Need.USER_TEXT)
    if _calls_unrecorded(steps, tools) or any(map(_IS_UNREADABLE, nodes)):
        incomplete.add(Need.TOOL_CALLS)
    given = [
        *further_instructions,
        *retrieved_documents(overview.retrievals, incomplete),
        *later_prompts(visible, agents, incomplete),
        *computed_answers(overview.marked),
    ]
    context = tuple(dict.fromkeys([*turn_input.context, *given])) if given else turn_input.context
    yield
    usage = usage_of(all_steps, agent_node, prices, incomplete)
    yield
    span = (head or nodes[0]).span
    resource = span.resource
    sent = first.input() if first else None
    keys: set[str] = set().union(*map(_ATTRIBUTES, nodes), *map(_ATTRIBUTES, group.ancestors))
    invocation = Invocation(
        id=span.trace_id + group.anchor,
        user_text=turn_input.user_text,
        final_response=answer,
        interim_responses=tuple([s.text for s in visible if s.text and s is not found.step]),
        tool_calls=calls,
        context=context,
        attachments=turn_input.attachments,
        incomplete=frozenset(incomplete),
        trace_id=span.trace_id,
        span_id=group.anchor,
        started_at=to_datetime((head and span.start) or min([n.span.start for n in nodes if n.span.start], default=0)),
        ended_at=to_datetime(max(ends)),
        service=service_name(resource),
        environment=label(resource.get("deployment.environment.name") or resource.get("deployment.environment")),
        version=label(resource.get("service.version")),
        agent=_agent(own_nodes, outer_tool),
        model=_model(visible or steps, agent_node),
        framework=framework,
        session_id=_session(group, outer_tool),
        user_id=user_of(group, keys, outer_tool, resource),
        partial=partial,
        doubts=("side_calls",) * bool(conversation.guessed)
        + ("unclear_answer",) * found.guessed
        + ("unclear_turns",) * group.uncertain
        + ("interrupted",) * interrupted
        + ("joined_prompt",) * bool(sent and sent.joined),
        history=turn_input.history and with_returned_results(turn_input.history, turn_input.user_text, framework),
        agents=agents,
        usage=usage,
        finish_reason=_finish_reason(last),
        response_id=_response_id(found.step or last),
        error=_failure(head, last, answered=bool(answer)),
        attributes=plain_attributes(group, keys, resource),
    )
    yield
    invocation = with_argument_names(with_approvals(invocation, own_nodes, visible), tools, steps)
    span_ids = frozenset([node.span.span_id for node in nodes] + group.missing_parents)
    return RebuiltInvocation(invocation, span_ids, group.rooted, group.ended and not partial)


def _turn_input(
    agent_node: Node | None, first: ModelCall | None, calls: tuple[ToolCall, ...], incomplete: set[Need]
) -> TurnInput:
    """Read the user's message and the history from the first model call and from the agent's own input."""
    sent = first.input() if first else None
    turn_input = read_turn_input(sent, calls)
    given = agent_node.input() if agent_node else None
    if given and not (sent and given.messages == sent.messages):
        own = read_turn_input(given, calls)
        _prefer_agents_own(turn_input, own)
        if agent_node and agent_node.parsed.is_turn and own.user_text:
            turn_input.user_text = own.user_text  # a model may have been started on the first words of it
    if turn_input.user_text_truncated:
        incomplete.add(Need.USER_TEXT)
    if sent and sent.truncated:
        incomplete.add(Need.CONTEXT)
    if not turn_input.history_complete or (first and any(map(_DROPPED_ATTRIBUTES, first.nodes))):
        incomplete.add(Need.HISTORY)
    return turn_input


def _prefer_agents_own(turn_input: TurnInput, own: TurnInput) -> None:
    """Correct `turn_input` from the agent's input, which has no template and is seldom truncated."""
    if turn_input.user_text is None and not turn_input.history:
        turn_input.history, turn_input.context, turn_input.attachments = own.history, own.context, own.attachments
    if own.user_text is None or own.user_text == turn_input.user_text:
        turn_input.user_text_truncated &= own.user_text is None or own.user_text_truncated
    elif turn_input.user_text is None or (turn_input.user_text_truncated and not own.user_text_truncated):
        turn_input.user_text, turn_input.user_text_truncated = own.user_text, own.user_text_truncated
    elif not own.user_text_truncated and (own.user_text in turn_input.user_text or own.user_text in turn_input.context):
        turn_input.context = (*(text for text in turn_input.context if text != own.user_text), turn_input.user_text)
        turn_input.user_text = own.user_text


def _calls_unrecorded(steps: list[ModelCall], tools: list[Node]) -> bool:
    """Say whether a model asked for tools that neither its output nor any span shows."""
    if tools:
        return False
    return any(
        (step.truncated and (step.requests or step.next or not step.text))
        or (not (step.requests or step.structured) and "tool" in (step.finish_reason or "").lower())
        for step in steps
    )


def _enclosing_chain(nodes: list[Node], steps: list[ModelCall], outer_tool: Node | None) -> Node | None:
    """Return the outermost chain around all the model calls. With no agent span, it holds the question and answer."""
    spans = [step.node.span for step in steps if step.node.enclosing_tool is outer_tool]
    if not spans:
        return None
    start, end = spans[0].start, spans[-1].end
    return next((n for n in nodes if n.parsed.chain and n.span.start <= start and end <= n.span.end), None)


def _agent(nodes: list[Node], outer_tool: Node | None) -> str | None:
    for node in nodes:
        if node.agent and node.enclosing_tool is outer_tool:
            return node.agent
    return None


def _model(steps: list[ModelCall], agent_node: Node | None) -> str | None:
    for step in steps:
        for node in step.nodes:
            if node.parsed.model and not step.failed:
                return node.parsed.model
    return (steps[0].node.parsed.model if steps else None) or (agent_node.parsed.model if agent_node else None)


def _session(group: SpanGroup, outer_tool: Node | None) -> str | None:
    # An agent used as a tool may run in a session of its own.
    for node in (*group.ancestors, *group.nodes):
        if node.enclosing_tool in (None, outer_tool) and (session := session_of(node.span) or node.parsed.session):
            return session
    return None


def _finish_reason(last: ModelCall | None) -> str | None:
    if last is None:
        return None
    if last.finish_reason is None:
        return "error" if last.failed else None
    name = last.finish_reason.lower().replace("-", "_").rpartition(".")[2]
    return _FINISH_REASONS.get(name, "error" if last.failed else "stop")


def _response_id(step: ModelCall | None) -> str | None:
    for node in step.nodes if step else ():
        if found := response_id(node.span):
            return label(found)
    return None


def _failure(head: Node | None, last: ModelCall | None, *, answered: bool) -> str | None:
    """Describe the failure that ended the turn. One that the agent recovered from does not count."""
    spans = [head.span] if head and head.parsed.failed else []
    if last and not answered and last.failed:
        spans.append(last.node.span)
    for span in spans:
        if message := exception_message(span) or span.status_message or label(span.attributes.get("error.type")):
            return message[:_MAX_ERROR]
    return "error" if spans else None
