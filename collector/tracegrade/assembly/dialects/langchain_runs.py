"""Reads LangChain's runs, whichever instrumentation records them."""

from __future__ import annotations

from tracegrade.assembly.dialects.model import ParsedSpan
from tracegrade.assembly.dialects.values import label

UNNAMED_GRAPH = "LangGraph"
# LangGraph pauses and hands over by raising these.
CONTROL_FLOW = ("GraphInterrupt", "NodeInterrupt", "ParentCommand")


class LangChainRun(ParsedSpan):
    """A span that has the name of its run, which for a graph is the agent's name."""

    def become_agent(self) -> None:
        super().become_agent()
        if self.agent is None and self.span.name != UNNAMED_GRAPH:
            self.agent = label(self.span.name)
