"""Splits model calls that share a root, and have no agent span, into the user turns that they answered."""

from __future__ import annotations

from tracegrade.assembly.dialects.reading import Transcript
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.steps import Step, find_steps

# ReAct prompts hand a tool's result back under the user's role.
_OBSERVATION = "observation:"


def later_turns(nodes: list[Node]) -> list[tuple[int, Node]]:
    """Return when each turn after the first began, and the model call that shows it."""
    models = [node for node in nodes if node.kind == "model" and node.enclosing_tool is None]
    if len(models) < 2 or any(node.kind == "agent" for node in nodes):
        return []
    found = []
    answers: dict[str, Step] = {}
    for step in find_steps(models):
        answer = answers.get(_answer_before_question(step.input())) if answers else None
        if answer and (began := _pause(nodes, answer.node, step.node)) is not None:
            found.append((began, step.node))
            answers.clear()
        if step.requests:
            answers.clear()
        elif step.text and step.text.strip():
            answers[step.text.strip()] = step
    return found


def _answer_before_question(sent: Transcript | None) -> str:
    """Return the answer that a model's input goes on from with a new user message, or an empty text."""
    messages = [message for message in sent.messages if message.role != "system"] if sent and not sent.cut else []
    asked = False
    while messages and messages[-1].role == "user" and not messages[-1].replies:
        if (messages.pop().text or "")[: len(_OBSERVATION)].lower() == _OBSERVATION:
            return ""
        asked = True
    if not asked or len(messages) < 2 or messages[-1].role != "assistant":
        return ""
    return (messages[-1].text or "").strip()


def _pause(nodes: list[Node], answer: Node, question: Node) -> int | None:
    """Return when the work around an answer ended, or None if the program itself carried on from it."""
    answered, asked = answer.span.end, question.span.start
    if not answer.span.start < answered <= asked:
        return None
    ended = answered
    for node in nodes:
        span, reading = node.span, node.reading
        if node.kind == "tool" and answered <= span.start <= asked:
            return None
        if span.start >= answered:
            continue
        if span.end <= asked:
            ended = max(ended, span.end)
        elif reading.chain and any(map(node.ask, (reading.input, reading.output))):
            return None  # one question and its answer enclose both calls
    return ended
