"""How an invocation ended: its answer, why the model stopped, and any failure."""

from __future__ import annotations

from tracegrade.assembly.dialects.reading import exception_message
from tracegrade.assembly.dialects.values import label
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.steps import Step
from tracegrade_evals.invocation import ToolCall

_MAX_ERROR = 2000
_REASONS = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("content_filter", "content_filtered", "guardrail_intervened", "refusal"), "content_filter"),
    **dict.fromkeys(("safety", "image_safety", "recitation", "blocklist", "prohibited_content"), "content_filter"),
    "spii": "content_filter",
    **dict.fromkeys(("error", "malformed_function_call", "unexpected_tool_call"), "error"),
}


def final_response(
    speaker: Node | None, last: Step | None, calls: tuple[ToolCall, ...], *, content_on: bool, partial: bool
) -> tuple[str | None, bool]:
    """Return the answer and whether it was cut. The agent's own record is preferred: it is what the user got."""
    output = speaker.ask(speaker.reading.output) if speaker else None
    said = [message for message in output.messages if message.role == "assistant"] if output else []
    own = said[-1].text if said else None
    if output and own and not (output.cut and last and last.text and not last.cut):
        return own, output.cut
    if last is None:
        return own, False
    if last.requests:
        # The turn goes on elsewhere if a call was left for the client to run, or went to an agent that we cannot see.
        unfinished = any(call.step == last.index and (call.span_id is None or call.delegation) for call in calls)
        if partial or (unfinished and not last.text):
            return None, False
    if last.text:
        return last.text, last.cut
    silent = not last.cut and (last.recorded or (content_on and last.failed))
    return "" if silent else None, last.cut


def finish_reason(last: Step | None) -> str | None:
    if last is None:
        return None
    if last.finish_reason is None:
        return "error" if last.failed else None
    name = last.finish_reason.lower().replace("-", "_").rpartition(".")[2]
    return _REASONS.get(name, "error" if last.failed else "stop")


def failure(head: Node | None, last: Step | None, *, answered: bool) -> str | None:
    """Describe the failure that ended the turn. One that the agent got over is none."""
    suspects = (head, None if answered or last is None else last.node)
    spans = [node.span for node in suspects if node and node.reading.failed]
    if not spans:
        return None
    for span in spans:
        if message := exception_message(span) or span.status_message or label(span.attributes.get("error.type")):
            return message[:_MAX_ERROR]
    return "error"
