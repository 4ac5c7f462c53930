"""Finds guardrails, routers and title generators that an application ran beside its agent, and not inside it."""

from __future__ import annotations

from collections.abc import Iterator

from tracegrade.assembly.conversation import user_text_in
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.side_calls import is_terse, is_verdict, quotes
from tracegrade.assembly.steps import ModelCall, find_steps

# More than this under one span is a batch of separate requests.
_MAX_SIBLINGS = 16


def side_work(agents: list[list[Node]], outside: list[Node]) -> Iterator[tuple[list[Node], int]]:
    """Yield the spans of each piece of side work, with the index of the agent that it served.

    That is a lone model call, bare or in an agent of its own, which gives a verdict, a label or a title for another
    agent's question or answer.
    """
    pieces = [*agents, *([node] for node in outside if node.kind == "model" and node.outer is None)]
    if not agents or not 1 < len(pieces) <= _MAX_SIBLINGS:
        return
    calls = [_without_verdicts(find_steps([node for node in nodes if node.kind == "model"])) for nodes in pieces]
    terse = [len(own) == 1 and not own[0].requests and is_terse((own[0].text or "").strip()) for own in calls]
    for nodes, own, is_side in zip(pieces, calls, terse, strict=True):
        if not is_side or any(node.kind == "tool" for node in nodes):
            continue
        served = [
            index
            for index, others in enumerate(agents)
            if calls[index]
            and not terse[index]
            and (nodes[0].agent is None or nodes[0].agent != others[0].agent)
            and _is_about(own[0], calls[index])
        ]
        if served:
            yield nodes, min(served, key=lambda index: abs(agents[index][0].span.start - nodes[0].span.start))


def _without_verdicts(steps: list[ModelCall]) -> list[ModelCall]:
    """Leave out the checks that an agent runs around its own calls, unless it does nothing else."""
    return [step for step in steps if step.requests or not is_verdict((step.text or "").strip())] or steps[-1:]


def _is_about(call: ModelCall, turn: list[ModelCall]) -> bool:
    if any(step.text == call.text for step in turn):
        return False  # a second record of one of the agent's own calls
    asked = user_text_in(call.input()) or ""
    return quotes(asked, turn[-1].text) or quotes(asked, user_text_in(turn[0].input()))
