"""Sorts an invocation's spans in one walk, so that each later search covers only those that can matter to it."""

from __future__ import annotations

from msgspec import Struct

from tracegrade.assembly.nodes import Node


class Overview(Struct):
    """An invocation's spans by kind, each list in the order given, and what they have between them."""

    nodes: list[Node]
    agents: list[Node] = []
    models: list[Node] = []
    tools: list[Node] = []
    retrievals: list[Node] = []
    marked: list[Node] = []
    """Handoffs, checks, blocks and spans that deliver a structured answer. Most turns have none."""
    tool_names: set[str] = set()
    framework: str | None = None

    def __post_init__(self) -> None:
        for node in self.nodes:
            parsed, kind = node.parsed, node.kind
            if kind == "model":
                self.models.append(node)
            elif kind == "tool":
                self.tools.append(node)
                self.tool_names.add(parsed.tool)
            elif kind == "agent":
                self.agents.append(node)
            elif kind == "retrieval":
                self.retrievals.append(node)
            if parsed.handoff or parsed.blocked or parsed.delivers_answer or node.in_check:
                self.marked.append(node)
            if parsed.framework and not self.framework:
                self.framework = parsed.framework
