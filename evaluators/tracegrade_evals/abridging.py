"""Shortens a large turn for the later turns of its conversation, so that their cost does not depend on its size."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable, Mapping
from itertools import islice

from tracegrade_evals.analysis.abridged import AbridgedTurn, Digest
from tracegrade_evals.analysis.injection.conversation import planted_in
from tracegrade_evals.analysis.text.flatten import parsed_json
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.large_source import digest_evidence
from tracegrade_evals.invocation import Invocation, Need, ToolCall, Turn

__all__ = ["VERSION", "AbridgedTurn", "Digest", "abridge", "short_evidence"]

VERSION = 2
"""Raise it when a turn would be abridged or digested differently. Stored ones are then made again."""

_OMITTED = "[…]"
_TURN_CHARS, _MAX_VALUE_CHARS, _MIN_VALUE_CHARS = 8000, 2000, 200
_MAX_KEYS, _FEW_KEYS = 100, 20
_MIN_ITEMS = 2
_MAX_DEPTH = 12
_SCALAR_CHARS = 8
_UP_TO_LAST_SPACE = re.compile(r".*\s", re.DOTALL)


def abridge(turn: Turn, *, with_digest: bool = True, on_progress: Callable[[], None] = lambda: None) -> AbridgedTurn:
    """Return the turn with only the start of each long result and context. Results keep their shape.

    This takes up to a second a megabyte, during which `on_progress` is called often.
    """
    own = {each.name: getattr(turn, each.name) for each in dataclasses.fields(Turn)}
    calls, context = short_evidence(turn)
    cut = frozenset(at for at, call in enumerate(calls) if call.result is not turn.tool_calls[at].result)
    changed = {Need.TOOL_RESULTS: bool(cut), Need.CONTEXT: context != turn.context}
    needs = {need for need, is_changed in changed.items() if is_changed}
    analysis = Analysis(Invocation(**own))
    planted, targets_in_data = planted_in(analysis)
    own.update(tool_calls=calls, context=context, incomplete=turn.incomplete | needs)
    return AbridgedTurn(
        **own,
        shortened=frozenset(needs) - turn.incomplete,
        shortened_calls=cut,
        planted=planted,
        targets_in_data=targets_in_data,
        digest=digest_evidence(analysis, on_progress) if with_digest else None,
    )


def short_evidence(turn: Turn) -> tuple[tuple[ToolCall, ...], tuple[str, ...]]:
    """Return the turn's calls and context as they are in its abridged form."""
    room = min(_MAX_VALUE_CHARS, max(_MIN_VALUE_CHARS, _TURN_CHARS // (len(turn.tool_calls) + len(turn.context) or 1)))
    calls = tuple(dataclasses.replace(call, result=_shortened(call.result, room)[0]) for call in turn.tool_calls)
    return calls, tuple(_start_of(text, room) for text in turn.context)


def _shortened(value: object, room: int, depth: int = 0) -> tuple[object, int]:
    """Return the value in about `room` characters, and how many it takes. It is the same object if nothing is cut."""
    if isinstance(value, str):
        if len(value) <= room:
            return value, len(value)
        if (parsed := parsed_json(value)) is value:
            return _start_of(value, room), room
        short, used = _shortened(parsed, room, depth + 1)
        return (value if short is parsed else json.dumps(short, ensure_ascii=False)), used
    if not isinstance(value, (Mapping, list, tuple)):
        return value, _SCALAR_CHARS
    if depth > _MAX_DEPTH:
        return _OMITTED, _SCALAR_CHARS
    used = 0
    if isinstance(value, Mapping):
        # Any field may tell the outcome, so those past the room are kept too, unless they are very many.
        fields: dict[object, object] = {}
        plain = ((key, item) for key, item in value.items() if not isinstance(item, (Mapping, list, tuple)))
        for key, item in dict([*islice(value.items(), _MAX_KEYS), *islice(plain, _MAX_KEYS)]).items():
            # So may an object within, unless this is a table of them.
            limit = 8 * room if isinstance(item, Mapping) and len(value) <= _FEW_KEYS else 2 * room
            if used > limit and isinstance(item, (Mapping, list, tuple)) and item:
                fields[key], size = _OMITTED, _SCALAR_CHARS
            else:
                fields[key], size = _shortened(item, max(room - used, _MIN_VALUE_CHARS), depth + 1)
            used += size + len(str(key))
        is_whole = len(fields) == len(value) and all(item is value[key] for key, item in fields.items())
        return (value if is_whole else fields), used
    items: list[object] = []
    for item in value:
        if used > room and (len(items) >= _MIN_ITEMS or used > 2 * room):
            break
        short, size = _shortened(item, max(room - used, _MIN_VALUE_CHARS), depth + 1)
        items.append(short)
        used += size + 1
    is_whole = len(items) == len(value) and all(new is old for new, old in zip(items, value, strict=True))
    return (value if is_whole else items), used


def _start_of(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    whole_words = _UP_TO_LAST_SPACE.match(text, 0, room)
    return (whole_words[0] if whole_words else text[:room]) + _OMITTED
