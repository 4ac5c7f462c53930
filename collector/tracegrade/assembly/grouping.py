"""Decides which spans make up each invocation."""

from __future__ import annotations

import math

from msgspec import Struct, field

from tracegrade.assembly.nodes import Node
from tracegrade.assembly.side_agents import side_work

_MAX_ANCESTORS_PER_END = 16
_CLIENT_SPAN = 3


class SpanGroup(Struct):
    """The spans of one invocation."""

    anchor: str
    """The id of the outermost span, which may be missing."""
    head: Node | None
    """The outermost span, if it has arrived."""
    ancestors: tuple[Node, ...]
    """The ancestors of the head, outermost first."""
    rooted: bool
    """It descends from a local root that has arrived."""
    nodes: list[Node] = field(default_factory=list)
    """Parents stand before their children."""
    missing_parents: list[str] = field(default_factory=list)
    start: int = 0
    end: float = 0
    conversation: str | None = None
    """The id of the span that holds it and the conversation's other turns."""
    ended: bool = False
    """It is a turn that is over, though its conversation may go on."""
    uncertain: bool = False
    """Which user message it answers is a guess."""

    def merge(self, other: SpanGroup) -> None:
        self.nodes += other.nodes
        self.missing_parents += other.missing_parents


def find_groups(nodes: list[Node]) -> list[SpanGroup]:
    """Return a group for each outermost agent or run of model calls, by start time. `nodes` are in time order."""
    groups: list[SpanGroup] = []
    orphans: dict[str, list[Node]] = {}
    for top in _link(nodes):
        if top.span.local_root or top.span.parent_id is None:
            groups += _rooted_groups(top)
        else:
            orphans.setdefault(top.span.parent_id, []).append(top)
    for parent_id, tops in orphans.items():
        groups += _orphaned_groups(parent_id, tops)
    if len(groups) > 1:
        groups = _attach_orphans(groups)
    return list(filter(_has_activity, groups))


def _link(nodes: list[Node]) -> list[Node]:
    """Give each node its children, and return those with no parent here. A cycle is broken above its earliest span."""
    by_id: dict[str | None, Node] = {node.span.span_id: node for node in nodes}
    tops: list[Node] = []
    for node in nodes:
        parent = by_id.get(node.span.parent_id)
        (tops if parent is None else parent.children).append(node)
        if node.parsed.is_turn:
            _unwrap_turn(parent, by_id)
        if node.parsed.is_agent_step and parent is not None and parent.parsed.chain:
            parent.become_agent()
        elif parent is not None and parent.parsed.named_agent and parent.kind == "other":
            above = by_id.get(parent.span.parent_id)
            if above is None or not above.parsed.chain:
                parent.become_agent()
    reached = list(tops)
    for node in reached:
        reached += node.children
    if len(reached) == len(nodes):
        return tops
    seen = set(reached)
    for node in nodes:
        path = []
        while node not in seen:
            seen.add(node)
            path.append(node)
            node = by_id[node.span.parent_id]
        if node in path:
            top = min(path[path.index(node) :], key=lambda n: (n.span.start, -n.span.end, n.span.span_id))
            by_id[top.span.parent_id].children.remove(top)
            tops.append(top)
    return tops


def _unwrap_turn(above: Node | None, by_id: dict[str | None, Node]) -> None:
    """Make plain spans of the agent spans around a turn's own, as they stand for the whole conversation."""
    for _ in range(_MAX_ANCESTORS_PER_END):
        if above is None or above.kind == "tool" or above.parsed.is_turn:
            return
        if above.kind == "agent":
            above.kind = "other"
        above = by_id.get(above.span.parent_id)


def _rooted_groups(root: Node) -> list[SpanGroup]:
    """Return a group for each agent under a root, or one for the root if it calls models with no agent at work."""
    agents, outside = _split_by_agent([root], rooted=True)
    if not outside or not any(node.kind == "model" for node in outside) or any(map(_does_work, agents)):
        return _join_side_work(agents, outside)
    group = SpanGroup(root.span.span_id, root, (), True, outside)
    for agent in agents:
        group.merge(agent)
    return [group]


def _orphaned_groups(parent_id: str, tops: list[Node]) -> list[SpanGroup]:
    """Group the spans that share a missing parent."""
    agents, outside = _split_by_agent(tops, rooted=False)
    if not any(node.kind in ("model", "tool") for node in outside):
        return _join_side_work(agents, outside)
    if any(map(_does_work, agents)) and all(top.kind == "other" for top in tops) and len(tops) == 1:
        return _join_side_work(agents, outside)  # as under a root: the calls beside an agent are not its own
    group = SpanGroup(parent_id, None, (), False, outside, [parent_id])
    for agent in agents:
        group.merge(agent)
    return [group]


def _join_side_work(agents: list[SpanGroup], outside: list[Node]) -> list[SpanGroup]:
    """Move the side work that ran beside an agent into that agent's group."""
    if len(agents) == 1 and not outside:
        return agents
    moved = set()
    for nodes, served in list(side_work([agent.nodes for agent in agents], outside)):
        for node in nodes:
            node.in_check = True
        agents[served].nodes += nodes
        moved.add(nodes[0])
    return [agent for agent in agents if agent.head not in moved]


def _does_work(agent: SpanGroup) -> bool:
    """Say whether an agent calls a model or a tool, here or in another service. If not, it is a step by that name."""
    if any(node.kind in ("model", "tool") for node in agent.nodes):
        return True
    return agent.nodes[0].span.kind == _CLIENT_SPAN and _has_activity(agent)


def _split_by_agent(tops: list[Node], *, rooted: bool) -> tuple[list[SpanGroup], list[Node]]:
    """Return a group for each outermost agent, and the nodes outside any."""
    agents: list[SpanGroup] = []
    outside = []
    stack: list[tuple[Node, tuple[Node, ...], bool]] = [(top, (), rooted) for top in reversed(tops)]
    handed_off = False
    while stack:
        node, ancestors, under_root = stack.pop()
        under_root |= node.span.local_root
        if node.kind != "agent":
            outside.append(node)
            _propagate(node)
            ancestors = (
                *ancestors[:_MAX_ANCESTORS_PER_END],
                *ancestors[_MAX_ANCESTORS_PER_END:][-_MAX_ANCESTORS_PER_END:],
                node,
            )
            stack += [(child, ancestors, under_root) for child in reversed(node.children)]
            continue
        group = SpanGroup(node.span.span_id, node, ancestors, under_root, _subtree(node))
        if handed_off and (previous := agents[-1].head) and previous.span.parent_id == node.span.parent_id:
            agents[-1].merge(group)
        else:
            agents.append(group)
        handed_off = bool(stack) and ends_in_handoff(group)
    if outside and (turns := [group for group in agents if group.nodes[0].parsed.is_turn]):
        outside = [node for node in outside if not _join_turn(node, turns)]
    return agents, outside


def _join_turn(node: Node, turns: list[SpanGroup]) -> bool:
    """Add a call that was made between turns, as after a slow tool, to the turn before it."""
    if node.kind not in ("model", "tool"):
        return False
    before = next((turn for turn in reversed(turns) if turn.nodes[0].span.start <= node.span.start), turns[0])
    if node.parsed.framework == before.nodes[0].parsed.framework:
        before.nodes.append(node)
    return True


def _subtree(head: Node) -> list[Node]:
    nodes, stack = [], [head]
    while stack:
        node = stack.pop()
        nodes.append(node)
        if node.children:
            _propagate(node)
            stack += node.children[::-1]
    return nodes


def _propagate(node: Node) -> None:
    """Tell the node's children their agent, their nearest outer node and their enclosing tool call."""
    outer = node.outer if node.kind == "other" else node
    called = not node.parsed.handoff if node.kind == "tool" else node.called_as_tool
    tool = node if called else node.enclosing_tool
    for child in node.children:
        child.outer, child.enclosing_tool = outer, tool
        child.agent = child.agent or node.agent
        child.in_check |= node.in_check


def ends_in_handoff(group: SpanGroup) -> bool:
    last = next((node for node in reversed(group.nodes) if node.kind != "other"), None)
    return last is not None and last.parsed.handoff


def _attach_orphans(groups: list[SpanGroup]) -> list[SpanGroup]:
    """Join each group whose parent was lost to the one that was running at the time."""
    for group in groups:
        spans = [node.span for node in (group.nodes if group.head is None else (group.head,))]
        group.start = min(span.start for span in spans)
        group.end = max(span.end or math.inf for span in spans)
    groups.sort(key=lambda group: (group.start, not group.rooted, -group.end, group.anchor))
    kept: list[SpanGroup] = []
    running: list[SpanGroup] = []
    for group in groups:
        while running and running[-1].end < group.start:
            running.pop()
        if running and _belongs_to(group, running[-1]):
            running[-1].merge(group)
            if group.head and (missing := missing_parent(group)):
                running[-1].missing_parents.append(missing)
        else:
            kept.append(group)
            running.append(group)
    return kept


def missing_parent(group: SpanGroup) -> str | None:
    top = group.ancestors[0] if group.ancestors else group.head
    return group.anchor if top is None else top.span.parent_id


def _belongs_to(group: SpanGroup, running: SpanGroup) -> bool:
    if group.rooted:
        return False
    if group.head is None:
        return group.start < running.end or group.end <= running.end
    # Agents that share a missing parent merely ran side by side.
    return group.end <= running.end and missing_parent(group) != missing_parent(running)


def _has_activity(group: SpanGroup) -> bool:
    """Say whether the group has a model call, a tool call, or an agent's message."""
    for node in group.nodes:
        if node.kind == "model" or node.kind == "tool":
            return True
    agents = [node for node in group.nodes if node.kind == "agent"]
    found = (read() for node in agents for read in (node.input, node.output))
    return any(transcript and transcript.messages for transcript in found)
