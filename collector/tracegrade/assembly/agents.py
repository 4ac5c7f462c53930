"""The instructions and tools of each agent that took part."""

from __future__ import annotations

from tracegrade.assembly.conversation import system_text
from tracegrade.assembly.dialects.reading import Instructions, Toolset
from tracegrade.assembly.limits import LengthLimit
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.steps import Step
from tracegrade_evals.invocation import Agent, Need, ToolDefinition


class _SetUp:
    """One agent's declarations. Both may change from call to call."""

    __slots__ = ("asked", "instructions", "instructions_cut", "latest", "tools", "tools_cut")

    def __init__(self) -> None:
        self.asked = False
        self.instructions: dict[str, None] = {}
        self.instructions_cut = self.tools_cut = False
        self.tools: dict[str, ToolDefinition] | None = None
        self.latest: Toolset | None = None

    def add(self, instructions: Instructions | None, toolset: Toolset | None) -> None:
        if instructions:
            self.instructions_cut |= instructions.cut
            if instructions.text:
                self.instructions[instructions.text] = None
        if toolset and toolset is not self.latest:
            self.latest = toolset
            self.tools_cut |= toolset.cut
            self.tools = (self.tools or {}) | {tool.name: tool for tool in toolset.tools}


def find_agents(
    nodes: list[Node], steps: list[Step], limit: LengthLimit, incomplete: set[Need]
) -> tuple[tuple[Agent, ...], list[str]]:
    """Return the agents, outermost first, and the further instructions that later calls were given."""
    set_ups: dict[str | None, _SetUp] = {node.reading.agent: _SetUp() for node in nodes if node.reading.agent}
    for step in steps:
        node = step.node
        if node.outer is not None and node.outer is node.enclosing_tool and node.outer.kind == "tool":
            continue  # a tool's own use of a model says nothing about the agent that called it
        set_up = set_ups.get(node.agent) or set_ups.setdefault(node.agent, _SetUp())
        instructions, toolset = step.declarations()
        if not set_up.asked:
            set_up.asked = True
            instructions = _with_system_messages(instructions, step)
            if node.span.dropped_attributes:
                set_up.instructions_cut |= instructions is None
                set_up.tools_cut |= toolset is None
        set_up.add(instructions, toolset)
    for node in nodes:
        # Some emitters declare these on the agent's span alone.
        if found := set_ups.get(node.agent):
            found.add(
                None if found.instructions else node.ask(node.reading.instructions),
                node.ask(node.reading.toolset) if found.tools is None else None,
            )
    for node in nodes[1:]:
        # An agent that is called directly is offered to the model, but left out of the recorded tools.
        caller = set_ups.get(node.outer.agent) if node.outer and node.called_as_tool else None
        if caller and caller.tools is not None:
            caller.tools.setdefault(node.reading.tool, ToolDefinition(node.reading.tool))
    agents, further = [], []
    for name, set_up in set_ups.items():
        first, *later = set_up.instructions or (None,)
        further += [text for text in later if text and text not in (first or "")]
        if set_up.instructions_cut or limit.reached_by(first):
            incomplete.add(Need.INSTRUCTIONS)
        if set_up.tools_cut:
            incomplete.add(Need.TOOL_DEFINITIONS)
        tools = None if set_up.tools is None or set_up.tools_cut else tuple(set_up.tools.values())
        if name or first or tools is not None:
            agents.append(Agent(name, first, tools))
    return tuple(agents), further


def _with_system_messages(instructions: Instructions | None, step: Step) -> Instructions | None:
    transcript = step.input()
    texts = system_text(transcript)
    if transcript is None or not texts:
        return instructions
    cut = transcript.cut and len(texts) >= len(transcript.messages) - 1
    if instructions and instructions.text:
        texts = [instructions.text, *(text for text in texts if text not in instructions.text)]
        cut |= instructions.cut
    return Instructions("\n".join(texts), cut)
