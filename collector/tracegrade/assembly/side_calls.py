"""Tells the conversation's model calls from side calls: guardrails, routers, graders, summarisers and the like.

The call that answered is found first. Those after it are side calls, and so are those before it that only served it.
"""

from __future__ import annotations

import re

from msgspec import Struct, field

from tracegrade.assembly.conversation import TurnInput, system_text, user_text_in
from tracegrade.assembly.dialects.values import parse
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.overview import Overview
from tracegrade.assembly.steps import ModelCall
from tracegrade_evals.invocation import Need

_VERDICT = re.compile(
    r"\W{0,3}(?:(?:not|un|in|ir|non|on|off)[ _-]?)?"
    r"(?:yes|no|true|false|safe|ok|pass(?:ed)?|fail(?:ed)?|allow(?:ed)?|block(?:ed)?|flagged|approved?|reject(?:ed)?"
    r"|valid|relevant|correct|useful|grounded|toxic|topic)\W{0,3}",
    re.IGNORECASE,
)
# A route, a score or a title: a few words that make no sentence.
_LABEL = re.compile(r"(?:[^\s,.!?\u3002\uff01\uff0c\uff1f]|\.(?=\w)){1,32}(?: [^\s,.!?]{1,32}){0,5}")
_MAX_STRUCTURED = 2000
_QUOTED_CHARS = 80
_SPOKEN = ("assistant", "context")


class Conversation(Struct):
    """The calls that the user's turn consists of, and what was left out of it."""

    steps: list[ModelCall]
    side: set[ModelCall] = field(default_factory=set)
    question: str | None = None
    """The user's text, where the first call was given a side call's rewording of it."""
    guessed: set[Need] = field(default_factory=set)
    blocked: bool = False
    """A guardrail stopped the turn, so the user never got the last call's reply."""

    def restore_question(self, turn_input: TurnInput) -> None:
        """Put the user's own text in place of its rewording, which stays as context."""
        if self.question and self.question != turn_input.user_text:
            if turn_input.user_text:
                turn_input.context = (*turn_input.context, turn_input.user_text)
            turn_input.user_text = self.question


class _Call:
    """What a model call shows of the part that it played."""

    def __init__(self, step: ModelCall, ran: set[str]) -> None:
        self.step = step
        sent = step.input()
        self.messages = messages = sent.messages if sent else []
        instructions, toolset = step.declarations()
        self.instructions = (instructions and instructions.text) or "\n".join(system_text(sent))
        self.question = user_text_in(sent)
        self.prompt = "\n".join([message.text for message in messages if message.text])
        self.text = (step.text or "").strip()
        self.acted = any(r.handoff or r.name in ran for r in step.requests) or _may_have_run(step)
        # A lone tool that is asked for and never run is a schema for structured output.
        offered = len(toolset.tools) if toolset else 0
        self.fills_schema = bool(step.requests) and not self.acted and offered <= 1
        self.converses = (
            self.acted
            or (offered > 0 and not self.fills_schema)
            or bool(sent and sent.continued)
            or any(message.role in _SPOKEN or message.replies for message in messages)
        )
        self.verdict = not step.requests and is_verdict(self.text)
        self.terse = self.fills_schema or (not step.requests and is_terse(self.text))

    def same_role(self, other: _Call) -> bool:
        """Say whether both are calls of one agent, with the same instructions."""
        return self.step.node.agent == other.step.node.agent and self.instructions == other.instructions

    def carries(self, other: _Call) -> bool:
        """Say whether its history holds the other call's reply."""
        return bool(other.text) and any(m.role in _SPOKEN and other.text in (m.text or "") for m in self.messages)

    def extends(self, other: _Call) -> bool:
        """Say whether its prompt goes on from the other call's, as in a loop that is written as one text."""
        return bool(other.prompt) and self.prompt.startswith(other.prompt)

    def continues(self, other: _Call) -> bool:
        """Say whether it is a further step of the conversation that the other call's reply belongs to."""
        same_question = self.question == other.question
        if self.same_role(other):
            return (self.converses and (same_question or not self.terse)) or (self.extends(other) and not self.terse)
        return same_question and self.carries(other) and not _VERDICT.fullmatch(self.text)

    def is_peer(self, other: _Call) -> bool:
        """Say whether it is another agent of the same team, and not one that `other`'s agent ran on the side."""
        own, others = self.step.node, other.step.node
        if own.agent == others.agent:
            return False
        return self.step.node.outer is None or others.outer not in _above(own)


def is_verdict(text: str) -> bool:
    """Say whether a text is a checker's yes or no, bare or as a field of a JSON object."""
    if _VERDICT.fullmatch(text):
        return True
    return any(type(v) is bool or (type(v) is str and _VERDICT.fullmatch(v)) for v in _fields(text))


def is_terse(text: str) -> bool:
    """Say whether a text is a verdict, a label or a title, and so hardly a reply to a person."""
    if values := _fields(text):
        return is_verdict(text) or all(type(value) is not str or _LABEL.fullmatch(value) for value in values)
    return bool(_VERDICT.fullmatch(text) or _LABEL.fullmatch(text))


def quotes(prompt: str, text: str | None) -> bool:
    """Say whether a prompt holds a text. Its opening is enough, as prompts often shorten what they quote."""
    return bool(text and text.strip()[:_QUOTED_CHARS] in prompt)


def find_conversation(
    steps: list[ModelCall], outer_tool: Node | None, outer: Node | None, overview: Overview
) -> Conversation:
    """Find the conversation among an invocation's calls. `outer` is the span that may hold its question and answer."""
    ran = set(overview.tool_names)
    # Model calls inside a tool are not shown to the user, unless the whole agent runs in one, as behind MCP.
    visible = [step for step in steps if step.node.enclosing_tool is outer_tool]
    found = Conversation(visible)
    if marked := overview.marked:
        handing_over = {node.outer for node in marked if node.parsed.handoff}  # its span may lack the tool's name
        ran.update(request.name for step in steps if step.node.outer in handing_over for request in step.requests)
        found.blocked = any(node.parsed.blocked and node.enclosing_tool is outer_tool for node in marked)
        # With no agent around it, a guardrail's span may wrap the very call that it guards.
        if not all(node.in_check for node in (*overview.agents, *overview.models)):
            found.side.update(step for step in steps if step.node.in_check)
    if len(visible) < len(steps):
        found.side.update(step for step in steps if _is_tools_own(step, outer_tool, ran))
    candidates = [step for step in visible if step not in found.side] if found.side else visible
    if len(candidates) == 1:
        if is_verdict(candidates[0].text or "") and _overruled(candidates[0], outer):
            found.side.add(candidates[0])
    elif not all(step.requests and step.requests[0].name in ran for step in candidates[:-1]):  # no plain tool loop
        _sort_calls(candidates, outer, ran, found)
    if found.side:
        found.steps = [step for step in visible if step not in found.side]
        for step in found.steps:
            while step.next in found.side:
                step.next = step.next and step.next.next
        if visible and not found.steps:
            # A guardrail stopped the turn before the agent's first call. It is often given the user's text as it is.
            found.question = _question_of(outer)
            if found.question is None:
                found.question = user_text_in(visible[0].input())
                found.guessed.update([Need.USER_TEXT] if found.question else [])
    return found


def without_side_work(nodes: list[Node], steps: list[ModelCall], side: set[ModelCall]) -> list[Node]:
    """Leave out the spans of the agents that made only side calls."""
    kept = {node for step in steps if step not in side for node in (step.node, *_above(step.node))}
    names = {step.node.agent for step in side} - {node.agent for node in kept} - {nodes[0].agent, None}
    return [n for n in nodes if n in kept or not (n.in_check or (n.agent in names and kept))]


def _sort_calls(steps: list[ModelCall], outer: Node | None, ran: set[str], found: Conversation) -> None:
    for step in steps:  # where tools have no spans, only their results show that they ran
        sent = step.input()
        ran.update(request.name for message in (sent.messages if sent else ()) for request in message.requests)
    calls = [_Call(step, ran) for step in steps]
    question = _question_of(outer)
    given = _answer_of(outer)
    delivered = _delivered(calls, given)
    answer, sure = (delivered, True) if delivered else _likeliest_answer(calls, question)
    if not (sure or given):
        found.guessed.add(Need.RESPONSE)
    position = calls.index(answer)
    found.side.update(call.step for call in calls[position + 1 :])
    own = [answer]
    # An agent that used tools is at work in its last call too.
    working = {(call.step.node.agent, call.instructions) for call in calls if call.acted}
    for call in reversed(calls[:position]):
        reports = any(m.replies for m in call.messages) and (call.step.node.agent, call.instructions) in working
        if not reports and _serves(call, own[-1], question):
            found.side.add(call.step)
        else:
            own.append(call)
    first = own[-1]
    for call in calls[: calls.index(first)]:
        if call.terse or call.text == call.question or not quotes(first.question or "", call.text):
            continue
        # The first call was given a side call's words in the user's name.
        found.question = question
        if question is None and not quotes(first.question or "", call.question):
            found.guessed.add(Need.USER_TEXT)
        return


def _delivered(calls: list[_Call], answer: str | None) -> _Call | None:
    """Return the call whose text the outer span gives as its answer, unless the agent went on working after it."""
    if not answer:
        return None
    same = [call for call in calls if call.text == answer]
    same = same or [call for call in calls if call.text and not call.terse and call.text in answer]
    if not same or any(call.acted for call in calls[calls.index(same[-1]) + 1 :]):
        return None
    # An output guardrail may hand back the text that it was given.
    last = same[-1]
    return last if last.converses or not quotes(last.prompt, last.text) else same[0]


def _likeliest_answer(calls: list[_Call], question: str | None) -> tuple[_Call, bool]:
    """Return the last call that does more than comment on an earlier reply, and whether that is certain."""
    answer, sure = calls[0], True
    for call in calls[1:]:
        if answer.acted or answer.step.failed or call.acted:
            answer, sure = call, True
        else:
            replaces, certain = _replaces(call, answer, question)
            answer, sure = (call, certain) if replaces else (answer, sure and certain)
    return answer, sure


def _replaces(call: _Call, reply: _Call, question: str | None) -> tuple[bool, bool]:
    """Say whether a call, and not the reply before it, is the answer, and whether that is certain."""
    if not reply.text and not reply.fills_schema:
        return True, True
    if call.continues(reply):
        return True, True
    about_reply = quotes(call.prompt, reply.text)
    if call.converses and not reply.converses and not (call.terse and about_reply and not reply.terse):
        return True, True
    asked, was_asked = (question is not None and each.question == question for each in (call, reply))
    leads = (reply.converses and not call.converses) or (was_asked and not asked)
    if call.terse and not reply.terse:
        return (True, True) if asked and not was_asked else _terse_replaces(call, reply, leads=leads)
    if reply.terse and not call.terse:
        return True, reply.verdict or not leads or call.question == reply.question
    if call.terse:
        if call.verdict != reply.verdict:
            return reply.verdict, True
        if call.verdict and not (leads or about_reply):
            return True, asked
        return not leads, leads or (asked and not was_asked)
    if call.step.failed and not call.text:
        return not leads, True
    if call.converses or call.is_peer(reply):
        return True, True
    if call.step.node.agent != reply.step.node.agent:
        return False, False  # the agent ran another one after its own reply, as from a callback
    # A call that quotes the reply may be polishing it for the user, or summing it up for later.
    if leads:
        return about_reply, False
    return True, not (about_reply and reply.instructions and not reply.text.endswith("?"))


def _terse_replaces(call: _Call, reply: _Call, *, leads: bool) -> tuple[bool, bool]:
    """Decide between a reply in sentences and a later call's few words, which may be a short answer."""
    about_reply = quotes(call.question or "", reply.text) or (call.verdict and call.carries(reply))
    if call.is_peer(reply) and _fields(call.text):
        return True, not call.verdict  # the team's last agent gives the answer its structure
    if not leads and (
        reply.text.endswith("?") and not call.carries(reply) if about_reply else quotes(call.prompt, reply.text)
    ):
        return True, False  # the earlier call reworded the question, or summed up the history
    about_question = not about_reply and quotes(call.prompt, reply.question)
    return False, leads or about_question or (about_reply and (call.verdict or call.fills_schema))


def _serves(call: _Call, following: _Call, question: str | None) -> bool:
    """Say whether a call only served the conversation's next call, and is no earlier part of the conversation."""
    if call.acted or not (call.text or call.fills_schema):
        return False
    same_model = call.step.node.parsed.model == following.step.node.parsed.model
    if call.same_role(following) and (call.instructions or (call.converses and same_model)) and not call.terse:
        return False
    if call.terse:
        if call.is_peer(following) and following.carries(call) and not call.verdict:
            return False
        return not (call.same_role(following) and (following.carries(call) or call.instructions))
    if call.is_peer(following) or following.extends(call):
        return False
    if not quotes(following.prompt, call.text):
        return not (call.converses and not following.converses)
    # Its output is carried on. A draft came from the user's own words; a summary or a rewritten query did not.
    if call.converses or following.carries(call):
        asked = question or following.question
        return following.converses and quotes(following.prompt, asked) and not quotes(call.prompt, asked)
    if following.converses:
        return True
    return not (same_model and call.same_role(following) and question in (None, call.question))


def _may_have_run(step: ModelCall) -> bool:
    """Say whether a call's requests may have run with no span: a result follows, or the next input is not whole."""
    if not step.requests or step.next is None:
        return False
    sent = step.next.input()
    return sent is None or sent.truncated or any(message.replies for message in sent.messages[-1:])


def _is_tools_own(step: ModelCall, outer_tool: Node | None, ran: set[str]) -> bool:
    """Say whether a tool made the call for its own use, with no agent or tool loop inside it."""
    tool = step.node.enclosing_tool
    if tool is None or tool is outer_tool or tool.kind != "tool" or step.node.outer is not tool:
        return False
    return not any(request.name in ran for request in step.requests) and (step.next is None or not step.requests)


def _overruled(step: ModelCall, outer: Node | None) -> bool:
    """Say whether the user got some other text than the call's, as when a guardrail's verdict ends the turn."""
    answer = _answer_of(outer)
    return bool(answer and step.text and not is_terse(answer) and step.text.strip() not in answer)


def _question_of(outer: Node | None) -> str | None:
    given = next(filter(None, (node.input() for node in _records_of(outer))), None)
    return user_text_in(given) if given and not given.truncated else None


def _answer_of(outer: Node | None) -> str | None:
    output = next(filter(None, (node.output() for node in _records_of(outer))), None)
    said = [message.text for message in output.messages if message.role == "assistant"] if output else []
    return said[-1].strip() if said and said[-1] else None


def _records_of(outer: Node | None) -> list[Node]:
    """Return the outer span, and a second span of the same run, where some emitters keep the content."""
    if outer is None:
        return []
    inner = outer.children[0] if len(outer.children) == 1 else None
    return [outer, inner] if inner and inner.kind == "agent" and inner.agent == outer.agent else [outer]


def _fields(text: str) -> list[object]:
    value = parse(text)[0] if text[:1] == "{" and len(text) <= _MAX_STRUCTURED else None
    return list(value.values()) if type(value) is dict else []


def _above(node: Node) -> list[Node]:
    found: list[Node] = []
    while node.outer is not None:
        node = node.outer
        found.append(node)
    return found
