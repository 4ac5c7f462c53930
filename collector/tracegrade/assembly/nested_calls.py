"""Tells a separate model call, nested in another by faulty context propagation, from a second record of that call."""

from __future__ import annotations

from tracegrade.assembly.dialects.model import Transcript
from tracegrade.assembly.nodes import Node


def is_separate_call(outer: Node, inner: Node) -> bool:
    """Say whether `inner` got another response than `outer`, or was asked and said something else."""
    first, second = outer.span, inner.span
    same_emitter = first.scope == second.scope
    if same_emitter and first.name.partition(" ")[0] != second.name.partition(" ")[0]:
        return False  # two layers of one framework
    ids = [span.attributes.get("gen_ai.response.id") for span in (first, second)]
    if same_emitter and all(ids):
        return bool(ids[0] != ids[1])
    asked = _differ(outer.try_parse(outer.parsed.input), inner.try_parse(inner.parsed.input))
    if asked == same_emitter:
        # Two emitters may word one side differently, so both sides must differ. For one emitter, either will do.
        return asked
    return _differ(outer.try_parse(outer.parsed.output), inner.try_parse(inner.parsed.output))


def _differ(first: Transcript | None, second: Transcript | None) -> bool:
    one, other = _last_words(first), _last_words(second)
    return one not in other and other not in one


def _last_words(transcript: Transcript | None) -> str:
    """Return what the last message says or asks for, or an empty text if that is unknown."""
    if transcript is None or transcript.truncated or not transcript.messages:
        return ""
    last = transcript.messages[-1]
    return " ".join([request.name for request in last.requests]) or (last.text or "").strip()
