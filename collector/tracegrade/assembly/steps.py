"""An invocation's model calls, each counted once however many instrumentations recorded it."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType

from tracegrade.assembly.dialects.messages import joined
from tracegrade.assembly.dialects.model import Instructions, ToolReply, ToolRequest, Toolset, Transcript
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.stacked import is_separate_call


class ModelCall(Struct, eq=False):
    """One model call. Its first node is the call itself; the others recorded the same call and fill its gaps."""

    index: int
    node: Node
    nodes: list[Node]
    next: ModelCall | None = None
    """The same agent's following call, which is shown the results of this one's requests."""
    text: str | None = None
    requests: tuple[ToolRequest, ...] = ()
    replies: tuple[ToolReply, ...] = ()
    """Results of tools that the provider ran itself."""
    finish_reason: str | None = None
    structured: bool = False
    """Its text was delivered as a tool call."""
    truncated: bool = False
    recorded: bool = False
    """Whatever the model said is known, even if that was nothing."""
    _input: Transcript | UnsetType | None = UNSET

    def read_output(self) -> None:
        output = None
        for node in self.nodes:
            found = node.output()
            output = _better(output, found) if output else found
            self.finish_reason = self.finish_reason or node.parsed.finish_reason
        if output is None:
            return
        self.recorded, self.truncated = True, output.truncated
        for message in output.messages:
            if message.text:
                self.text = joined(self.text, message.text)
            if message.withheld or (message.requests and message.requests[0].arguments is None and not message.text):
                self.recorded = False
            self.structured |= message.structured
            self.requests += message.requests
            self.replies += message.replies
            self.finish_reason = self.finish_reason or message.finish_reason

    @property
    def failed(self) -> bool:
        return bool(self.node.parsed.failed)

    def input(self) -> Transcript | None:
        if self._input is UNSET:
            best = None
            for node in self.nodes:
                found = node.input()
                best = _better(best, found) if best else found
            self._input = best
        return self._input

    def declarations(self) -> tuple[Instructions | None, Toolset | None]:
        instructions = toolset = None
        for node in self.nodes:
            instructions = instructions or node.try_parse(node.parsed.instructions)
            toolset = toolset or node.try_parse(node.parsed.toolset)
        return instructions, toolset


def find_steps(models: list[Node]) -> list[ModelCall]:
    """Return the calls in time order. In `models`, parents stand before their children."""
    steps: list[ModelCall] = []
    latest: dict[tuple[Node | None, str | None], ModelCall] = {}
    for nodes in sorted(_records_by_call(models), key=lambda nodes: nodes[0].span.start):
        step = ModelCall(len(steps), nodes[0], nodes)
        step.read_output()
        thread = step.node.enclosing_tool, step.node.agent
        if before := latest.get(thread):
            before.next = step
        latest[thread] = step
        steps.append(step)
    return steps


def _records_by_call(models: list[Node]) -> Iterable[list[Node]]:
    """Return the spans that record each call, the preferred one first."""
    calls: dict[Node, list[Node]] = {}
    inner: dict[Node, list[Node]] = {}
    for node in models:
        calls[node] = [node]
        if node.outer is not None and node.outer.kind == "model" and not is_separate_call(node.outer, node):
            inner.setdefault(node.outer, []).append(node)
    for outer, nested in inner.items():
        same_call = _duplicated_call(outer, nested)
        if same_call is not None:
            # The outer record is the framework's own and is preferred, unless it spans several calls.
            records = calls.pop(outer)[:4]
            earlier = any(n.kind == "model" and n.span.start < same_call.span.start for n in outer.children)
            calls[same_call] = [*records, same_call] if len(nested) == 1 and not earlier else [same_call, *records]
    return calls.values()


def _duplicated_call(outer: Node, nested: list[Node]) -> Node | None:
    """Return the nested call that `outer` records again, or None if `outer` is a call of its own."""
    tokens = outer.parsed.output_tokens
    counts = [node.parsed.output_tokens for node in nested]
    if tokens and tokens in counts:
        return nested[counts.index(tokens)]
    return nested[-1] if not tokens or not all(counts) or tokens == sum(filter(None, counts)) else None


def _better(first: Transcript, second: Transcript | None) -> Transcript:
    """Choose between two records of one transcript: prefer one with content, then one that is not truncated."""
    if second is None:
        return first
    return max(first, second, key=_fullness)


def _fullness(transcript: Transcript) -> tuple[bool, bool, bool]:
    has_content = any(
        message.text
        or any(request.arguments is not None for request in message.requests)
        or any(reply.result is not None for reply in message.replies)
        for message in transcript.messages
    )
    # A record that shows something to be withheld is better than one that looks empty.
    shows_parts = any(message.withheld or message.requests or message.replies for message in transcript.messages)
    return has_content, has_content or shows_parts, not transcript.truncated
