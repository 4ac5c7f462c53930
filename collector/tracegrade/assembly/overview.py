"""Sorts an invocation's spans in one walk, so that each later search covers only those that can matter to it."""

from __future__ import annotations

from collections.abc import Iterable

from tracegrade.assembly.nodes import Node


class Overview:
    """An invocation's spans by kind, each list in the order given, and what they have between them."""

    __slots__ = ("agents", "framework", "keys", "marked", "models", "nodes", "retrievals", "tool_names", "tools")

    def __init__(self, nodes: list[Node], ancestors: Iterable[Node] = ()) -> None:
        self.nodes = nodes
        self.agents: list[Node] = []
        self.models: list[Node] = []
        self.tools: list[Node] = []
        self.retrievals: list[Node] = []
        self.marked: list[Node] = []
        """Handoffs, checks, blocks and spans that deliver a structured answer. Most turns have none."""
        self.tool_names: set[str] = set()
        self.keys: set[str] = set()
        """The attribute keys of the spans and of their ancestors."""
        self.framework: str | None = None
        for node in nodes:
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
            self.keys.update(node.span.attributes)
        for node in ancestors:
            self.keys.update(node.span.attributes)
