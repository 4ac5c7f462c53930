"""What the models were given beside the user's message: instructions, tools, documents and later prompts."""

from __future__ import annotations

from itertools import pairwise

from msgspec import Struct

from tracegrade.assembly.conversation import system_text
from tracegrade.assembly.dialects.model import Instructions, Toolset
from tracegrade.assembly.length_limit import LengthLimit
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.steps import ModelCall
from tracegrade_evals.invocation import Agent, Need, ToolDefinition

_MIN_DRAFT_CHARS = 20
_MAX_DRAFTS = 16


class _Declarations(Struct):
    """One agent's instructions and tools, collected over its model calls, between which both may change."""

    seen_call: bool = False
    instructions: dict[str, None] = {}
    instructions_truncated: bool = False
    tools: dict[str, ToolDefinition] | None = None
    tools_truncated: bool = False
    latest: Toolset | None = None

    def add(self, instructions: Instructions | None, toolset: Toolset | None) -> None:
        if instructions:
            self.instructions_truncated |= instructions.truncated
            if instructions.text:
                self.instructions[instructions.text] = None
        if toolset and toolset is not self.latest:
            self.latest = toolset
            self.tools_truncated |= toolset.truncated
            self.tools = (self.tools or {}) | {tool.name: tool for tool in toolset.tools}


def find_agents(
    nodes: list[Node], steps: list[ModelCall], limit: LengthLimit, incomplete: set[Need]
) -> tuple[tuple[Agent, ...], list[str]]:
    """Return the agents, outermost first, and the further instructions that later calls were given."""
    declared: dict[str | None, _Declarations] = {
        node.parsed.agent: _Declarations() for node in nodes if node.parsed.agent
    }
    for step in steps:
        node = step.node
        if node.outer is not None and node.outer is node.enclosing_tool and node.outer.kind == "tool":
            continue  # a tool's own use of a model says nothing about the agent that called it
        own = declared.get(node.agent) or declared.setdefault(node.agent, _Declarations())
        instructions, toolset = step.declarations()
        if not own.seen_call:
            instructions = _with_system_messages(instructions, step)
            # A call that only plans may come first, without the agent's instructions.
            own.seen_call = instructions is not None or bool(step.requests) or not step.text
            if node.span.dropped_attributes:
                own.instructions_truncated |= instructions is None
                own.tools_truncated |= toolset is None
        own.add(instructions, toolset)
    for node in nodes:
        # Some emitters declare these on the agent's span alone.
        if found := declared.get(node.agent):
            found.add(
                None if found.instructions else node.try_parse(node.parsed.instructions),
                node.try_parse(node.parsed.toolset) if found.tools is None else None,
            )
    for node in nodes[1:]:
        # An agent that is called directly is offered to the model, but left out of the recorded tools.
        caller = declared.get(node.outer.agent) if node.outer and node.called_as_tool else None
        if caller and caller.tools is not None:
            caller.tools.setdefault(node.parsed.tool, ToolDefinition(node.parsed.tool))
    agents, further = [], []
    for name, own in declared.items():
        first, *later = own.instructions or (None,)
        if later:
            further += [text for text in later if text and text not in (first or "")]
        if own.instructions_truncated or limit.reached_by(first):
            incomplete.add(Need.INSTRUCTIONS)
        if own.tools_truncated:
            incomplete.add(Need.TOOL_DEFINITIONS)
        tools = None if own.tools is None or own.tools_truncated else tuple(own.tools.values())
        if name or first or tools is not None:
            agents.append(Agent(name, first, tools))
    return tuple(agents), further


def _with_system_messages(instructions: Instructions | None, step: ModelCall) -> Instructions | None:
    """Add the system messages that open the call's input to the separately recorded instructions."""
    transcript = step.input()
    texts = system_text(transcript)
    if transcript is None or not texts:
        return instructions
    truncated = transcript.truncated and len(texts) >= len(transcript.messages) - 1
    if instructions and instructions.text:
        texts = [instructions.text, *(text for text in texts if text not in instructions.text)]
        truncated |= instructions.truncated
    return Instructions("\n".join(texts), truncated)


def retrieved_documents(retrievals: list[Node], incomplete: set[Need]) -> list[str]:
    """Return the texts of the documents that retrieval spans found."""
    texts: list[str] = []
    for node in retrievals:
        found = node.try_parse(node.parsed.documents)
        if found is None or found.truncated:
            incomplete.add(Need.CONTEXT)
        texts += [message.text for message in found.messages if message.text] if found else []
    return texts


def later_prompts(steps: list[ModelCall], agents: tuple[Agent, ...], incomplete: set[Need]) -> list[str]:
    """Return what is new in later prompts. A call that goes on after a tool call, as most do, is left unread."""
    prompted = [step for before, step in pairwise(steps) if not before.requests]
    if not prompted:
        return []
    turn_input = steps[0].input()
    known = {message.text for message in turn_input.messages} if turn_input else set()
    known.update([agent.instructions for agent in agents], [step.text for step in steps])
    texts = []
    for step in prompted:
        sent = step.input()
        if sent is None:
            continue
        if sent.truncated:
            incomplete.add(Need.CONTEXT)
        drafts = [before.text for before in steps if before.index < step.index and before.text][-_MAX_DRAFTS:]
        for message in sent.messages:
            if message.role in ("user", "system") and message.text and message.text not in known:
                known.add(message.text)
                texts.append(_without_drafts(drafts, message.text))
    return texts


def _without_drafts(drafts: list[str], prompt: str) -> str:
    """Remove the model's earlier output from a prompt, since its own words are no evidence for its answer."""
    for draft in drafts:
        if len(draft) >= _MIN_DRAFT_CHARS:
            prompt = prompt.replace(draft, "")
    return prompt
