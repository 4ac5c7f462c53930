"""Finds where a user's next turn begins among the model calls under one span.

A program also writes under the user's role: to ask for a retry, or to pass on a result or a critique. So a new user
message starts a turn only if the spans around it, its wording and the pause before it allow that a person wrote it.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import partial

from msgspec import Struct

from tracegrade.assembly.conversation import system_text
from tracegrade.assembly.dialects.model import Transcript
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.side_calls import is_terse, is_verdict, quotes
from tracegrade.assembly.steps import ModelCall, find_steps

# A person needs at least this long to read an answer and reply.
_PAUSE_NANOSECONDS = 10**9
_MIN_QUOTED = 12
_MAX_COMPARED = 8
# Instructions may end in the date or in retrieved text, so only their openings are compared.
_OPENING_CHARS = 32
# How frameworks open a message of their own.
_PROGRAM_LABEL = re.compile(
    r"\s*(?:<[\w-]+>|\[?(?:observation|feedback|critique|context|system|tool (?:result|output)|validation \w+)[:\]])",
    re.IGNORECASE,
)
# A person may write these too, but not at once.
_RETRY_WORDING = re.compile(
    r"\A\W*(?:error|result|continue|reminder)\b|\b(?:try again|retry|(?:in)?valid (?:json|format|output)"
    r"|(?:previous|last|your) (?:response|answer|output|reply)|final answer|you must|could not (?:be )?parse)",
    re.IGNORECASE,
)
_GRADER_WORDING = re.compile(
    r"\A\W*(?:grade|rate|evaluate|judge|score|assess)\b|\bthe (?:above|assistant|conversation|response|answer)\b",
    re.IGNORECASE,
)


class TurnStart(Struct, frozen=True):
    """The beginning of a turn after the first."""

    at: int
    call: Node
    """The model call that shows the user's message."""
    enclosing: list[Node]
    """The spans that enclose this turn and the one before."""
    certain: bool
    """If not, a person and a program are as likely to have written the message."""


def find_turn_starts(nodes: list[Node]) -> list[TurnStart]:
    """Return the starts in time order. In `nodes`, parents stand before their children."""
    models = [node for node in nodes if node.kind == "model" and node.enclosing_tool is None]
    if len(models) < 2 or _is_tool_loop(models, nodes):
        return []
    found: list[TurnStart] = []
    since: list[ModelCall] = []  # the calls from the last request for a tool
    for step in find_steps(models):
        if since and (start := _start_at(step, since[-_MAX_COMPARED:], nodes)):
            if start.certain:
                # A side call that opens the turn is no longer in doubt.
                while found and not found[-1].certain and found[-1].call.span.start >= start.at:
                    found.pop()
                since = []
            found.append(start)
        since = [step] if step.requests else [*since[-_MAX_COMPARED:], step]
    return found


def _is_tool_loop(models: list[Node], nodes: list[Node]) -> bool:
    """Recognise the usual turn without reading a message: one agent, and a tool call after each model call."""
    tools = sorted([node.span.start for node in nodes if node.kind == "tool"])
    tools_before = [bisect_left(tools, n.span.start) for n in models if n.outer is None or n.outer.kind != "model"]
    if len(set(tools_before)) < len(tools_before):
        return False
    return len({node.outer for node in models}) == 1 or len({_run_of(node) for node in models}) == 1


def _start_at(step: ModelCall, since: list[ModelCall], nodes: list[Node]) -> TurnStart | None:
    # A run can end in a tool call, as when the tool's result is the answer.
    since = [each for each in since if not each.requests or _in_later_run(step, each)]
    if not since:
        return None
    sent = step.input()
    resent, asked = _last_exchange(sent)
    if sent is not None and not asked and not any(message.withheld for message in sent.messages):
        return None
    answer = _resent_reply(sent, since, resent) if sent and asked else None
    follows = answer is not None
    answer = answer or _earlier_reply(step, since, asked)
    if answer is None:
        return None
    answered, begun = answer.node.span.end, step.node.span.start
    if not answer.node.span.start < answered <= begun or _PROGRAM_LABEL.match(asked):
        return None
    if any(_repeats(asked, each.text) for each in since if each is not answer or not follows):
        return None  # another model wrote it
    earlier = [node for node in nodes if node.span.start < answered]
    enclosing = [node for node in earlier if node.span.end > begun and node.kind in ("agent", "other")]
    graded = [each.node for each in since if each.index > answer.index and _is_about(each, answer, asked)]
    ended = max([answered, *(node.span.end for node in (*earlier, *graded) if node.span.end <= begun)])
    between = [node for node in nodes if node.kind != "other" and answered <= node.span.start <= begun]
    pause = _pause_after(ended, between)
    paused = pause is not None
    run = _run_of(step.node)
    new_run = _in_later_run(step, answer)
    if any(node.kind == "tool" and not (new_run and _run_of(node) in (run, _run_of(answer.node))) for node in between):
        return None  # the program ran a tool on the answer
    retry = _RETRY_WORDING.search(asked[:2000]) is not None
    if (retry or not (follows or asked)) and not paused:
        return None
    start = partial(TurnStart, pause or ended, step.node, enclosing)
    if any(_holds_one_request(node, answer, asked) for node in enclosing):
        return start(certain=new_run) if paused and follows and not retry else None
    if not new_run and run is not None and run.parsed.framework and (retry or not paused):
        return None  # a framework's agent goes on by itself
    if not follows:
        # Nothing but a pause tells a person's next question from a program's next task.
        continued = new_run or bool(sent and sent.continued)
        if paused and (continued or (asked and run is None and _role(step)[1])):
            return start(certain=True)
        checks = is_verdict((step.text or "").strip())
        return None if checks or any(map(_requests_in, enclosing)) else start(certain=False)
    if not _has_other_job(step, answer, earlier, asked, paused=paused):
        return start(certain=True)
    if is_terse((step.text or "").strip()) or step.node.agent != answer.node.agent:
        return None
    return start(certain=False)


def _resent_reply(sent: Transcript, since: list[ModelCall], text: str) -> ModelCall | None:
    """Return the call whose text, or else whose last request for a tool, an input goes on from."""
    answer = next((each for each in reversed(since) if text and (each.text or "").strip() == text), None)
    if answer is not None or not since[-1].requests:
        return answer
    last = since[-1].requests[-1]
    shown = any((r.id, r.name) == (last.id, last.name) for message in sent.messages for r in message.requests)
    return since[-1] if shown else None


def _earlier_reply(step: ModelCall, since: list[ModelCall], asked: str) -> ModelCall | None:
    """Return the answer that a call may follow, where the history is not resent or not recorded."""
    own = [each for each in reversed(since) if each.node.agent == step.node.agent]
    alike = next((each for each in own if _role(each) == _role(step)), None)
    sent = step.input()
    if own and (_in_later_run(step, own[0]) or (sent and sent.continued)):
        answer = alike or own[0]
    elif alike and not step.failed and _is_reply(alike):
        answer = alike
    else:
        return None
    before = _last_exchange(answer.input())[1]
    if asked and asked == before:
        return None  # the same request, tried again
    if answer is alike and not _in_later_run(step, answer) and (quotes(asked, before) or quotes(before, asked)):
        return None  # a further step on the same request
    return None if asked and is_verdict((step.text or "").strip()) and quotes(asked, answer.text) else answer


def _is_reply(step: ModelCall) -> bool:
    """Say whether a call ended in words for a person. With content off, only its finish reason tells."""
    if step.text:
        return not is_terse(step.text.strip())
    return (step.finish_reason or "").lower() in ("stop", "end_turn")


def _is_about(call: ModelCall, answer: ModelCall, asked: str) -> bool:
    """Say whether a call between two turns was shown the first one's answer, and not the next question."""
    sent = call.input()
    prompt = "\n".join([message.text for message in sent.messages if message.text]) if sent else ""
    return quotes(prompt, answer.text) and not quotes(prompt, asked)


def _pause_after(ended: int, nodes: list[Node]) -> int | None:
    """Return when the longest silence among the spans began, if a person could have written in it."""
    longest, began = 0, ended
    for span in sorted([node.span for node in nodes], key=lambda span: span.start):
        if span.start - ended > longest:
            longest, began = span.start - ended, ended
        ended = max(ended, span.end)
    return began if longest >= _PAUSE_NANOSECONDS else None


def _in_later_run(step: ModelCall, answer: ModelCall) -> bool:
    """Say whether a call's agent run began after the run that gave the answer had ended."""
    run, before = _run_of(step.node), _run_of(answer.node)
    return run is not None and before is not None and before.span.end <= run.span.start


def _has_other_job(step: ModelCall, answer: ModelCall, earlier: list[Node], asked: str, *, paused: bool) -> bool:
    """Recognise a grader, a summariser or a pipeline's next agent that is shown the conversation."""
    own = step.node
    new = not any(n.kind == "model" and (n.agent, n.parsed.model) == (own.agent, own.parsed.model) for n in earlier)
    told, told_before = _role(step)[1], _role(answer)[1]
    same_run = _run_of(own) is _run_of(answer.node)
    terse = not step.requests and is_terse((step.text or "").strip())
    if paused:
        return same_run and terse and (told != told_before or (new and not told))
    if terse and _GRADER_WORDING.search(asked[:2000]):
        return True
    return new or (told != told_before and (terse or same_run))


def _role(step: ModelCall) -> tuple[str | None, str]:
    """Return a call's model, and the opening of its instructions."""
    instructions = step.declarations()[0]
    text = (instructions and instructions.text) or "\n".join(system_text(step.input()))
    return step.node.parsed.model, text[:_OPENING_CHARS]


def _run_of(node: Node) -> Node | None:
    """Return the span of the agent run that made a call."""
    outer = node.outer
    while outer is not None and outer.kind != "agent":
        outer = outer.outer
    return outer


def _last_exchange(sent: Transcript | None) -> tuple[str, str]:
    """Return the answer that a model's input goes on from, and the user's text after it. Either may be empty."""
    messages = [m for m in sent.messages if m.role not in ("system", "context")] if sent and not sent.truncated else []
    asked = []
    while messages and messages[-1].role == "user" and not messages[-1].replies:
        message = messages.pop()
        asked.append(message.text or (" " if message.attachments else ""))
    # Injected context may stand beside the user's own words.
    own = next((text for text in asked if not _PROGRAM_LABEL.match(text)), asked[0] if asked else "")
    answered = bool(asked) and len(messages) > 1 and messages[-1].role == "assistant"
    return (messages[-1].text or "").strip() if answered else "", own


def _repeats(asked: str, said: str | None) -> bool:
    """Say whether a message passes on what a model said, whole or as one field of a structured reply."""
    said = (said or "").strip()
    pieces = re.findall(r'"([^"]*)"', said) if said[:1] == "{" else [said]
    return any(len(piece) >= _MIN_QUOTED and piece in asked for piece in pieces)


def _holds_one_request(node: Node, answer: ModelCall, asked: str) -> bool:
    """Say whether a span around both calls records a request that it was started with, and that is not `asked`."""
    texts, sent = _requests_in(node), answer.input()
    if not texts or (asked.strip() and any(asked in text for text in texts)):
        return False
    return sent is None or any(texts[-1] in (message.text or "") for message in sent.messages)


def _requests_in(node: Node) -> list[str]:
    """Return the user's messages that an agent or a chain was started with."""
    given = node.input() if node.kind == "agent" or node.parsed.chain else None
    return [message.text for message in given.messages if message.role == "user" and message.text] if given else []
