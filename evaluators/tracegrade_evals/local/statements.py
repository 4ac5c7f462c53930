"""Evidence as short statements in words, which is what an NLI model was trained on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from tracegrade_evals.analysis.text.flatten import parsed_json
from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.invocation import Invocation

_LONGEST_STATEMENT = 300
_LONGEST_RECORD = 160
_MOST_CHARACTERS = 500_000
_KEYS_NAMED = 2
_BREAK_IN_KEY = re.compile(r"_+|(?<=[a-z])(?=[A-Z])")
_PIECE = re.compile(rf"\S.{{0,{_LONGEST_STATEMENT - 1}}}(?!\S)|\S{{1,{_LONGEST_STATEMENT}}}")


def evidence_statements(invocation: Invocation) -> tuple[list[str], bool]:
    """Return what the agent was given, newest turn first, and whether that is all of it."""
    statements: dict[str, None] = {}
    size = 0
    for source in _sources(invocation):
        for statement in in_words(source):
            if (size := size + len(statement)) > _MOST_CHARACTERS:
                return list(statements), False
            statements[statement] = None
    return list(statements), True


def in_words(value: object) -> Iterator[str]:
    """Yield the sentences of text, and the fields of JSON as in "order status is shipped"."""
    # No recursion, because a result may be nested to any depth.
    pending: list[tuple[tuple[str, ...], object]] = [((), value)]
    while pending:
        keys, node = pending.pop()
        node = parsed_json(node) if isinstance(node, str) else node
        if isinstance(node, Mapping):
            short = [_field(_spaced(key), item) for key, item in node.items() if _is_short(item)]
            yield from _records(" ".join(keys), short)
            rest = [((*keys, _spaced(key))[-_KEYS_NAMED:], item) for key, item in node.items() if not _is_short(item)]
            pending += reversed(rest)
        elif isinstance(node, list | tuple):
            if keys and all(map(_is_short, node)):
                yield from _records(" ".join(keys), [str(item) for item in node] or ["none"])
            else:
                pending += [(keys, item) for item in reversed(node)]
        elif node is not None:
            text = f"{keys[-1]}: {node}" if keys else str(node)
            text = text[: _MOST_CHARACTERS + _MOST_CHARACTERS // 2]
            for start, end in sentence_spans(text):
                yield from _PIECE.findall(text, start, end)


def _sources(invocation: Invocation) -> Iterator[object]:
    for turn in reversed(invocation.turns):
        # Where a sub-agent's own calls are recorded, they stand in for its report, which may be invented.
        seen_inside = {call.parent_call_id for call in turn.tool_calls if call.parent_call_id}
        yield from (call.result for call in turn.tool_calls if call.id not in seen_inside)
        yield from (*turn.context, turn.user_text)
    yield from (agent.instructions for agent in invocation.agents)


def _is_short(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= _LONGEST_RECORD // 2 and parsed_json(value) is value
    return not isinstance(value, Mapping | list | tuple)


def _spaced(key: object) -> str:
    return _BREAK_IN_KEY.sub(" ", str(key)[: _LONGEST_RECORD // 2]).strip().lower()


def _field(key: str, value: object) -> str:
    if isinstance(value, bool):
        return f"{key}: yes" if value else f"no {key}"
    return f"{key} is {'unknown' if value is None or value == '' else value}"


def _records(subject: str, fields: list[str]) -> Iterator[str]:
    """Neighbouring fields stay together, so that a value is read with the thing it describes."""
    lead = f"{subject}: " if subject else ""
    record = ""
    for field in fields:
        if record and len(record) + len(field) > _LONGEST_RECORD:
            yield f"{lead}{record}."
            record = ""
        record = f"{record}, {field}" if record else field
    if record:
        yield f"{lead}{record}."
