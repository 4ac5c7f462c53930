"""Finds a turn's final answer: the agent's own record of it, the model's last text, or a tool's result."""

from __future__ import annotations

from dataclasses import replace

from msgspec import Struct

from tracegrade.assembly.dialects.endings import (
    answer_text,
    ends_loop,
    may_be_answer,
    needs_confirming,
    omits_requests,
    returned_text,
)
from tracegrade.assembly.dialects.model import ToolReply
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.steps import ModelCall
from tracegrade_evals.invocation import Need, ToolCall, Turn


class Answer(Struct, frozen=True):
    """A final answer. `text` is empty if the agent gave none, and None if the trace does not tell."""

    text: str | None
    truncated: bool = False
    step: ModelCall | None = None
    """The model call whose text is the answer, and so is no interim response."""
    guessed: bool = False
    """The trace has several candidates, and does not say which one the user got."""


def find_answer(
    agent_node: Node | None,
    steps: list[ModelCall],
    calls: tuple[ToolCall, ...],
    nodes: list[Node],
    incomplete: set[Need],
    *,
    content_on: bool,
    partial: bool,
) -> Answer:
    """Find the answer among the steps that the user sees. The agent's own record is preferred: the user got that."""
    last = steps[-1] if steps else None
    output = agent_node.output() if agent_node else None
    said = [message for message in output.messages if message.role == "assistant"] if output else []
    own = said[-1].text if said else None
    if output and own and not (output.truncated and last and last.text and not last.truncated):
        return Answer(own, output.truncated, last if last and (not last.requests or last.text == own) else None)
    if last is None:
        return Answer(own)
    if last.requests or (omits_requests(last.node.parsed) and any(call.step == last.index for call in calls)):
        if partial:
            return Answer(None)
        by_id = {node.span.span_id: node for node in nodes}
        final = [(call, by_id.get(call.span_id or "")) for call in calls if call.step == last.index]
        ran = [(call, node) for call, node in final if node]
        if len(ran) == len(final) and not _run_failed(last):
            found = _loop_result(steps, ran) or _tool_result(agent_node, ran, Need.TOOL_RESULTS in incomplete)
            if found:
                return found
        # The turn goes on elsewhere if a call was left for the client to run, or went to an agent that we cannot see.
        if not last.text and any(node is None or call.delegation for call, node in final):
            return Answer(None)
    if last.text:
        return Answer(last.text, last.truncated, last)
    silent = not last.truncated and (last.recorded or (content_on and last.failed))
    return Answer("" if silent else None, last.truncated)


def with_returned_results(history: tuple[Turn, ...], user_text: str | None, framework: str | None) -> tuple[Turn, ...]:
    """Give each earlier turn that ended in one tool's result that result as its answer."""
    turns = list(history)
    for index, turn in enumerate(history):
        resumed = turn is history[-1] and turn.user_text == user_text
        if turn.final_response is not None or turn.incomplete or resumed:
            continue
        last = [call for call in turn.tool_calls if call.step == turn.tool_calls[-1].step]
        if len(last) == 1 and (text := returned_text(framework, last[0])):
            turns[index] = replace(turn, final_response=text)
    return tuple(turns)


def _run_failed(step: ModelCall) -> bool:
    """Say whether an agent around the step ended in an error, as at its limit of turns."""
    node = step.node.outer
    while node and not node.parsed.failed:
        node = node.outer
    return node is not None


def _loop_result(steps: list[ModelCall], ran: list[tuple[ToolCall, Node]]) -> Answer | None:
    """Return the last text of a loop of agents that one of them ended."""
    if not any(ends_loop(node.parsed) for _, node in ran):
        return None
    spoken = [step for step in steps if step.text]
    if not spoken:
        return None
    # The first agent to speak writes the draft. Another's text may be a revision of it, or only a review.
    last = spoken[-1]
    return Answer(last.text, last.truncated, last, guessed=last.node.agent != spoken[0].node.agent)


def _tool_result(agent_node: Node | None, ran: list[tuple[ToolCall, Node]], truncated: bool) -> Answer | None:
    """Return the result with which the run ended, where the framework gives that to the user."""
    candidates = [(call, node) for call, node in ran if may_be_answer(node.parsed)]
    if not candidates:
        return None
    if not any(call.has_result or call.error for call, _ in candidates):
        return Answer(None)
    texts = [(call, answer_text(node.parsed, call)) for call, node in candidates]
    returned = agent_node.try_parse(agent_node.parsed.returned_result) if agent_node else None
    named = [(call, text) for call, text in texts if returned and _is_returned(call, text, returned)]
    call, text = (named or texts)[0]
    if call.error or not text:
        return None
    unconfirmed = not named and needs_confirming(candidates[0][1].parsed)
    return Answer(text, truncated, guessed=unconfirmed or any(other != text for _, other in named or texts))


def _is_returned(call: ToolCall, text: str, returned: ToolReply) -> bool:
    return call.id == returned.id if returned.id else text.startswith(returned.result)
