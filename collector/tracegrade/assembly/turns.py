"""Makes one group of each user turn, where a trace holds a whole conversation."""

from __future__ import annotations

from bisect import bisect_right
from itertools import pairwise

from tracegrade.assembly.dialects.model import ChatMessage
from tracegrade.assembly.grouping import SpanGroup, ends_in_handoff, missing_parent
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.overview import Overview
from tracegrade.assembly.side_calls import find_conversation
from tracegrade.assembly.steps import ModelCall, find_steps
from tracegrade.assembly.turn_starts import TurnStart, find_turn_starts


def find_turns(groups: list[SpanGroup]) -> list[SpanGroup]:
    """Return a group for each invocation. Both lists are by start time."""
    turns: list[SpanGroup] = []
    for group in groups:
        if group.head is not None and group.head.parsed.is_turn:
            _add_marked_turn(turns, group, group.head)
            continue
        if starts := find_turn_starts(group.nodes):
            group.uncertain = not all(start.certain for start in starts)
            starts = [start for start in starts if start.certain]
        turns += _split(group, starts) if starts else [group]
    for first, second in pairwise(turns):
        _mark_if_consecutive(first, second)
    return turns


def _add_marked_turn(turns: list[SpanGroup], group: SpanGroup, head: Node) -> None:
    """Add what an emitter calls a turn. One that only goes on after a tool call belongs to the one before."""
    group.conversation = head.span.parent_id
    before = turns[-1] if turns and turns[-1].conversation == group.conversation else None
    if head.input() is None:
        if not any(node.kind in ("model", "tool") for node in group.nodes):
            return  # a fixed phrase
        last = _last_message_sent(group)
        # After a handoff, the next agent may be sent the same question, or nothing.
        if before and (
            (last and last.replies)
            or (_awaits_reply(before) and (asked := _last_message_sent(before)) and last in (None, asked))
        ):
            before.merge(group)
            before.ended = not _awaits_reply(before)
            return
        # The agent spoke unasked, so the last user message in its input has been answered before.
        group.uncertain = last is not None and last.role != "user"
    if before:
        before.ended = True
    group.ended = not _awaits_reply(group)
    turns.append(group)


def _own_calls(turn: SpanGroup) -> list[ModelCall]:
    """Return the turn's model calls, without its side calls."""
    overview = Overview(turn.nodes)
    return find_conversation(find_steps(overview.models), None, turn.head, overview).steps


def _awaits_reply(turn: SpanGroup) -> bool:
    """Say whether the last model call asked for a tool, or may have."""
    steps = _own_calls(turn)
    return bool(steps and (steps[-1].requests or (steps[-1].truncated and not steps[-1].text)))


def _last_message_sent(group: SpanGroup) -> ChatMessage | None:
    steps = _own_calls(group)
    sent = steps[0].input() if steps else None
    messages = sent.messages if sent and not sent.truncated else []
    return next((message for message in reversed(messages) if message.role != "system"), None)


def _split(group: SpanGroup, starts: list[TurnStart]) -> list[SpanGroup]:
    """Split a group at each start. A turn has the same id before and after the spans around it arrive."""
    enclosing = {node for start in starts for node in start.enclosing}
    if group.head is not None and group.head.kind != "model":
        enclosing.add(group.head)
    ancestors = (*group.ancestors, *(node for node in group.nodes if node in enclosing))
    anchors = [group.anchor, *(start.call.span.span_id for start in starts)]
    turns = [SpanGroup(anchor, None, ancestors, group.rooted, conversation=group.anchor) for anchor in anchors]
    times = [start.at for start in starts]
    for node in group.nodes:
        if node not in enclosing:
            turns[bisect_right(times, node.span.start)].nodes.append(node)
    # The conversation's own span is missing while it goes on, which takes nothing from a turn.
    lost = set(group.missing_parents) - {group.anchor}
    for turn in turns:
        turn.missing_parents = sorted(lost.intersection(node.span.parent_id for node in turn.nodes))
        turn.ended, turn.uncertain = True, group.uncertain
        agents = [node for node in turn.nodes if node.kind == "agent" and (not node.outer or node.outer in enclosing)]
        if agents:
            turn.anchor = agents[0].span.span_id
            if not any(node.kind == "model" and (not node.outer or node.outer in enclosing) for node in turn.nodes):
                turn.head = agents[0]
    if group.head is None and not _is_answered(turns[-1]):
        turns[-1].missing_parents.append(group.anchor)
    return [turn for turn in turns if any(node.kind != "other" for node in turn.nodes)]


def _is_answered(turn: SpanGroup) -> bool:
    steps = _own_calls(turn)
    return bool(steps and steps[-1].text and not steps[-1].requests)


def _mark_if_consecutive(first: SpanGroup, second: SpanGroup) -> None:
    """Mark two agent runs whose parent is still to come as ended turns, if a user's message lies between them."""
    if first.rooted or second.rooted or second.ended or first.head is None or second.head is None:
        return
    if second.head.parsed.is_turn:
        return  # it waits for the reply to a tool call
    if missing_parent(first) == missing_parent(second) and find_turn_starts([*first.nodes, *second.nodes]):
        first.ended, second.ended = True, not ends_in_handoff(second)
