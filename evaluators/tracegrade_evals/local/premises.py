"""Turns evidence into short statements, as an NLI model expects them, and selects those relevant to a sentence."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tracegrade_evals.analysis.text.flatten import parsed_json
from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values.source import STEM
from tracegrade_evals.invocation import Invocation
from tracegrade_evals.lexicon.en.entailment import EMPTY_FIELD, EMPTY_LIST, FALSE_FIELD, FIELD, TRUE_FIELD
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS

_MAX_PREMISE_LENGTH = 420
_MAX_STATEMENTS = 5
_REPEAT_WEIGHT = 0.2


class Premises:
    """An inverted index of statements, built once for all the sentences of an answer.

    It selects as `relevant_passages` does, but the index makes many queries of large evidence several times faster.
    """

    def __init__(self, statements: Sequence[str]) -> None:
        self._statements = statements
        self._whole = " ".join(statements) if sum(map(len, statements)) <= _MAX_PREMISE_LENGTH else None
        self._indices: defaultdict[str, list[int]] = defaultdict(list)
        for index, statement in enumerate(statements):
            for stem in _stems(statement):
                self._indices[stem].append(index)

    def relevant_to(self, sentence: str) -> str:
        """Return the statements that between them cover the sentence's rarest words, in their own order."""
        if self._whole is not None:
            return self._whole
        weights = {
            stem: math.log(1 + len(self._statements) / len(self._indices[stem]))
            for stem in _stems(sentence)
            if stem in self._indices
        }
        chosen: list[int] = []
        room = _MAX_PREMISE_LENGTH
        for _ in range(_MAX_STATEMENTS):
            gains: defaultdict[int, float] = defaultdict(float)
            for stem, value in weights.items():
                for index in self._indices[stem]:
                    gains[index] += value
            fitting = [index for index in gains if index not in chosen and len(self._statements[index]) <= room]
            if not fitting:
                break
            best = max(sorted(fitting), key=gains.__getitem__)
            chosen.append(best)
            room -= len(self._statements[best])
            for stem in weights.keys() & _stems(self._statements[best]):
                weights[stem] *= _REPEAT_WEIGHT
        return " ".join(self._statements[index] for index in sorted(chosen or [0]))


def count_uncovered_words(sentence: str, premise: str) -> int:
    """Count the sentence's content words that the premise lacks."""
    return len(set(_stems(sentence)).difference(_stems(premise)))


def _stems(text: str) -> list[str]:
    return sorted({word.removesuffix("s")[STEM] for word in words(text) if word not in FUNCTION_WORDS})


_MAX_STATEMENT_LENGTH = 300
_MAX_RECORD_LENGTH = 160
_MAX_CHARACTERS = 500_000
_MAX_PATH_KEYS = 2
_BREAK_IN_KEY = re.compile(r"_+|(?<=[a-z])(?=[A-Z])")
_PIECE = re.compile(rf"\S.{{0,{_MAX_STATEMENT_LENGTH - 1}}}(?!\S)|\S{{1,{_MAX_STATEMENT_LENGTH}}}")


def evidence_statements(invocation: Invocation) -> tuple[list[str], bool]:
    """Return what the agent was given, newest turn first, and whether that is all of it."""
    statements: dict[str, None] = {}
    size = 0
    for source in _sources(invocation):
        for statement in as_statements(source):
            if (size := size + len(statement)) > _MAX_CHARACTERS:
                return list(statements), False
            statements[statement] = None
    return list(statements), True


def as_statements(value: object) -> Iterator[str]:
    """Yield the sentences of text, and the fields of JSON as in "order status is shipped"."""
    # No recursion, because a result may be nested to any depth.
    pending: list[tuple[tuple[str, ...], object]] = [((), value)]
    while pending:
        keys, node = pending.pop()
        node = parsed_json(node) if isinstance(node, str) else node
        if isinstance(node, Mapping):
            short = [_field(_spaced(key), item) for key, item in node.items() if _is_short(item)]
            yield from _records(" ".join(keys), short)
            rest = [
                ((*keys, _spaced(key))[-_MAX_PATH_KEYS:], item) for key, item in node.items() if not _is_short(item)
            ]
            pending += reversed(rest)
        elif isinstance(node, list | tuple):
            if keys and all(map(_is_short, node)):
                yield from _records(" ".join(keys), [str(item) for item in node] or [EMPTY_LIST])
            else:
                pending += [(keys, item) for item in reversed(node)]
        elif node is not None:
            text = f"{keys[-1]}: {node}" if keys else str(node)
            text = text[: _MAX_CHARACTERS + _MAX_CHARACTERS // 2]
            for start, end in sentence_spans(text):
                yield from _PIECE.findall(text, start, end)


def _sources(invocation: Invocation) -> Iterator[object]:
    for turn in reversed(invocation.turns):
        # Where a sub-agent's own calls are recorded, use them in index of its report, which may be invented.
        seen_inside = {call.parent_call_id for call in turn.tool_calls if call.parent_call_id}
        yield from (call.result for call in turn.tool_calls if call.id not in seen_inside)
        yield from (*turn.context, turn.user_text)
    yield from (agent.instructions for agent in invocation.agents)


def _is_short(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= _MAX_RECORD_LENGTH // 2 and parsed_json(value) is value
    return not isinstance(value, Mapping | list | tuple)


def _spaced(key: object) -> str:
    return _BREAK_IN_KEY.sub(" ", str(key)[: _MAX_RECORD_LENGTH // 2]).strip().lower()


def _field(key: str, value: object) -> str:
    if isinstance(value, bool):
        return (TRUE_FIELD if value else FALSE_FIELD).format(key=key)
    return (EMPTY_FIELD if value is None or value == "" else FIELD).format(key=key, value=value)


def _records(subject: str, fields: list[str]) -> Iterator[str]:
    """Join neighbouring fields into short statements, so that a value is read with the thing it describes."""
    lead = f"{subject}: " if subject else ""
    record = ""
    for field in fields:
        if record and len(record) + len(field) > _MAX_RECORD_LENGTH:
            yield f"{lead}{record}."
            record = ""
        record = f"{record}, {field}" if record else field
    if record:
        yield f"{lead}{record}."
