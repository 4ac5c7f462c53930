"""The text that models were given after the turn began: retrieved documents, and later prompts."""

from __future__ import annotations

from itertools import pairwise

from tracegrade.assembly.nodes import Node
from tracegrade.assembly.steps import Step
from tracegrade_evals.invocation import Agent, Need

_SHORTEST_DRAFT = 20
_DRAFTS_COMPARED = 16


def retrieved(nodes: list[Node], incomplete: set[Need]) -> list[str]:
    texts: list[str] = []
    for node in nodes:
        if node.kind == "retrieval":
            found = node.ask(node.reading.documents)
            if found is None or found.cut:
                incomplete.add(Need.CONTEXT)
            texts += [message.text for message in found.messages if message.text] if found else []
    return texts


def later_prompts(steps: list[Step], agents: tuple[Agent, ...], incomplete: set[Need]) -> list[str]:
    """Return what is new in later prompts. A call that goes on after a tool call, as most do, is left unread."""
    prompted = [step for before, step in pairwise(steps) if not before.requests]
    if not prompted:
        return []
    opening = steps[0].input()
    known = {message.text for message in opening.messages} if opening else set()
    known.update([agent.instructions for agent in agents], [step.text for step in steps])
    texts = []
    for step in prompted:
        sent = step.input()
        if sent is None:
            continue
        if sent.cut:
            incomplete.add(Need.CONTEXT)
        drafts = [before.text for before in steps if before.index < step.index and before.text][-_DRAFTS_COMPARED:]
        for message in sent.messages:
            if message.role in ("user", "system") and message.text and message.text not in known:
                known.add(message.text)
                texts.append(_without(drafts, message.text))
    return texts


def _without(drafts: list[str], prompt: str) -> str:
    """A model's own words, quoted back to it, are no evidence for its answer."""
    for draft in drafts:
        if len(draft) >= _SHORTEST_DRAFT:
            prompt = prompt.replace(draft, "")
    return prompt
