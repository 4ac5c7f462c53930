"""Decides which spans make up each invocation."""

from __future__ import annotations

import math
from bisect import bisect_right

from msgspec import Struct, field

from tracegrade.assembly.nodes import Node
from tracegrade.assembly.turns import later_turns

_KEPT_ABOVE = 16


class Group(Struct):
    anchor: str
    """The id of the outermost span, which may be missing."""
    head: Node | None
    above: tuple[Node, ...]
    rooted: bool
    nodes: list[Node] = field(default_factory=list)
    """Parents stand before their children."""
    lost_parents: list[str] = field(default_factory=list)
    start: int = 0
    end: float = 0

    def absorb(self, other: Group) -> None:
        self.nodes += other.nodes
        self.lost_parents += other.lost_parents


def find_groups(nodes: list[Node]) -> list[Group]:
    """Return a group for each invocation, by start time. `nodes` are in time order."""
    groups: list[Group] = []
    orphans: dict[str, list[Node]] = {}
    for top in _link(nodes):
        if top.span.local_root or top.span.parent_id is None:
            groups += _rooted_groups(top)
        else:
            orphans.setdefault(top.span.parent_id, []).append(top)
    for parent_id, tops in orphans.items():
        groups += _orphaned_groups(parent_id, tops)
    if len(groups) > 1:
        groups = _adopt_orphans(groups)
    return [turn for group in groups if _shows_work(group) for turn in _turns(group)]


def _turns(group: Group) -> list[Group]:
    """Return a group for each user turn. The first keeps the anchor, so that late turns do not change its id."""
    later = [] if group.head is None or group.head.kind == "agent" else later_turns(group.nodes)
    if group.head is None or not later:
        return [group]
    above = () if group.head.kind == "model" else (group.head,)
    turns = [Group(group.anchor, None, above, group.rooted, [], group.lost_parents)]
    turns += [Group(call.span.span_id, None, above, group.rooted, [], group.lost_parents) for _, call in later]
    starts = [start for start, _ in later]
    for node in group.nodes:
        turns[bisect_right(starts, node.span.start)].nodes.append(node)
    return [turn for turn in turns if turn.nodes]


def _link(nodes: list[Node]) -> list[Node]:
    """Give each node its children, and return those with no parent here. A cycle is cut above its earliest span."""
    by_id: dict[str | None, Node] = {node.span.span_id: node for node in nodes}
    tops: list[Node] = []
    for node in nodes:
        parent = by_id.get(node.span.parent_id)
        (tops if parent is None else parent.children).append(node)
        if node.reading.agents_step and parent is not None and parent.reading.chain:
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


def _rooted_groups(root: Node) -> list[Group]:
    agents, loose = _split([root], rooted=True)
    if not any(node.kind == "model" for node in loose) or any(map(_shows_work, agents)):
        return agents
    group = Group(root.span.span_id, root, (), True, loose)
    for agent in agents:
        group.absorb(agent)
    return [group]


def _orphaned_groups(parent_id: str, tops: list[Node]) -> list[Group]:
    agents, loose = _split(tops, rooted=False)
    if not any(node.kind in ("model", "tool") for node in loose):
        return agents
    if agents and all(top.kind == "other" for top in tops) and len(tops) == 1:
        return agents  # as under a root: the calls beside an agent are not its own
    group = Group(parent_id, None, (), False, loose, [parent_id])
    for agent in agents:
        group.absorb(agent)
    return [group]


def _split(tops: list[Node], *, rooted: bool) -> tuple[list[Group], list[Node]]:
    """Return a group for each outermost agent, and the nodes outside any."""
    agents: list[Group] = []
    loose = []
    stack: list[tuple[Node, tuple[Node, ...], bool]] = [(top, (), rooted) for top in reversed(tops)]
    handed_off = False
    while stack:
        node, above, under_root = stack.pop()
        under_root |= node.span.local_root
        if node.kind != "agent":
            loose.append(node)
            _pass_down(node)
            above = (*above[:_KEPT_ABOVE], *above[_KEPT_ABOVE:][-_KEPT_ABOVE:], node)
            stack += [(child, above, under_root) for child in reversed(node.children)]
            continue
        group = Group(node.span.span_id, node, above, under_root, _subtree(node))
        if handed_off and (previous := agents[-1].head) and previous.span.parent_id == node.span.parent_id:
            agents[-1].absorb(group)
        else:
            agents.append(group)
        handed_off = bool(stack) and _ends_in_handoff(group)
    return agents, loose


def _subtree(head: Node) -> list[Node]:
    nodes, stack = [], [head]
    while stack:
        node = stack.pop()
        nodes.append(node)
        if node.children:
            _pass_down(node)
            stack += node.children[::-1]
    return nodes


def _pass_down(node: Node) -> None:
    outer = node.outer if node.kind == "other" else node
    called = not node.reading.handoff if node.kind == "tool" else node.called_as_tool
    tool = node if called else node.enclosing_tool
    for child in node.children:
        child.outer, child.enclosing_tool = outer, tool
        child.agent = child.agent or node.agent


def _ends_in_handoff(group: Group) -> bool:
    last = next((node for node in reversed(group.nodes) if node.kind != "other"), None)
    return last is not None and last.reading.handoff


def _adopt_orphans(groups: list[Group]) -> list[Group]:
    """Join each group whose parent was lost to the one that was running at the time."""
    for group in groups:
        spans = [node.span for node in (group.nodes if group.head is None else (group.head,))]
        group.start = min(span.start for span in spans)
        group.end = max(span.end or math.inf for span in spans)
    groups.sort(key=lambda group: (group.start, not group.rooted, -group.end, group.anchor))
    kept: list[Group] = []
    running: list[Group] = []
    for group in groups:
        while running and running[-1].end < group.start:
            running.pop()
        if running and _belongs_to(group, running[-1]):
            running[-1].absorb(group)
            if group.head and (lost := _lost_parent(group)):
                running[-1].lost_parents.append(lost)
        else:
            kept.append(group)
            running.append(group)
    return kept


def _lost_parent(group: Group) -> str | None:
    top = group.above[0] if group.above else group.head
    return group.anchor if top is None else top.span.parent_id


def _belongs_to(group: Group, host: Group) -> bool:
    if group.rooted:
        return False
    if group.head is None:
        return group.start < host.end or group.end <= host.end
    # Agents that share a missing parent merely ran side by side.
    return group.end <= host.end and _lost_parent(group) != _lost_parent(host)


def _shows_work(group: Group) -> bool:
    for node in group.nodes:
        if node.kind == "model" or node.kind == "tool":
            return True
    agents = [node for node in group.nodes if node.kind == "agent"]
    found = (node.ask(side) for node in agents for side in (node.reading.input, node.reading.output))
    return any(transcript and transcript.messages for transcript in found)
