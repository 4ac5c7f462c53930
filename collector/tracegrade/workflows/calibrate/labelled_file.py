"""Reads labelled invocations: the shape of `invocation_json`, with a label and with every other key optional."""

from __future__ import annotations

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tracegrade.assembly.sessions import MAX_STORED_TURNS
from tracegrade.assembly.stored_turns import as_turn
from tracegrade.errors import InputError
from tracegrade.ingest.files.documents import Document, ParseError, Scanner
from tracegrade.ingest.files.payload import NotTracesError
from tracegrade.ingest.files.sources import InputFile
from tracegrade.ingest.files.streams import DECOMPRESSION_ERRORS, open_text, unpacked
from tracegrade.store.invocations import microseconds
from tracegrade.store.record import Record
from tracegrade.text import printable
from tracegrade.workflows.calibrate.examples import Example
from tracegrade.workflows.invocation_json import record_json
from tracegrade_evals import Agent, Invocation, Need, Reference, ToolCall

_NEVER_MATCHES = re.compile("(?!)")


class _Extras(msgspec.Struct):
    """The keys that are not fields of an invocation."""

    instructions: str | None = None
    earlier_turns: int | None = None
    note: str | None = None
    expected_response: str | None = None
    expected_tool_calls: tuple[ToolCall, ...] | None = None


_CALL_KEYS = {field.name for field in dataclasses.fields(ToolCall)}
_KEYS = {field.name for field in dataclasses.fields(Invocation)} | set(_Extras.__struct_fields__)
_KEYS |= {"label", "review", *record_json(Record(invocation=Invocation()))}


class _Row(NamedTuple):
    line: int
    label: str | None
    invocation: Invocation
    extras: _Extras


def read_examples(path: Path, warn: Callable[[str], None]) -> list[Example]:
    source = InputFile(path, None, named=True)
    rows: list[_Row] = []
    unknown: dict[str, int] = {}
    first_lines: dict[tuple[str | None, ...], int] = {}
    for document in _documents(source):
        try:
            row = _row(document)
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            raise InputError(printable(f"{source}, line {document.line}: {error}")) from None
        if row.invocation.id:
            key = (row.invocation.service, row.invocation.session_id, row.invocation.id)
            if key in first_lines:
                raise InputError(f"{source}, line {row.line}: its id is also that of line {first_lines[key]}")
            first_lines[key] = row.line
        rows.append(row)
        for name in _unknown_keys(document.value):
            unknown.setdefault(name, row.line)
    for name, line in list(unknown.items())[:10]:
        warn(f"{source}, line {line}: ignored the unknown key {name[:60]!r}.")
    return [
        Example(invocation, row.label == "bad", _reference(row), row.line, row.extras.note)
        for row, invocation in zip(rows, _with_histories(rows), strict=True)
        if row.label
    ]


def _documents(source: InputFile) -> Iterator[Document]:
    try:
        with source.open() as stored:
            for found in Scanner(open_text(*unpacked(stored)), _NEVER_MATCHES):
                if isinstance(found, ParseError):
                    raise InputError(f"{source}, line {found.line}: {found.cause}")
                yield found
    except (NotTracesError, *DECOMPRESSION_ERRORS) as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None


def _row(document: Document) -> _Row:
    if "label" not in document.value:
        raise ValueError('it has no "label"; give "good", "bad", or null to leave it out')
    label = document.value["label"]
    if label is not None and (label := str(label).strip().lower()) not in ("good", "bad"):
        raise ValueError(f'the label must be "good" or "bad", not {label[:40]!r}')
    given = {key: value for key, value in document.value.items() if value is not None}
    if type(given.get("id")) is int:
        given["id"] = str(given["id"])
    if isinstance(given.get("context"), str):
        given["context"] = [given["context"]]
    try:
        msgspec.json.encode(given)
    except UnicodeError:
        raise ValueError("a text holds half of a surrogate pair, which is not valid Unicode") from None
    invocation, extras = msgspec.convert(given, Invocation, strict=False), msgspec.convert(given, _Extras, strict=False)
    if extras.instructions is not None and not invocation.agents:
        invocation = dataclasses.replace(invocation, agents=(Agent(invocation.agent, extras.instructions),))
    return _Row(document.line, label, invocation, extras)


def _unknown_keys(given: dict[str, Any]) -> Iterator[str]:
    yield from (key for key in given if key not in _KEYS)
    yield from (f"tool_calls.{key}" for call in given.get("tool_calls") or () for key in call if key not in _CALL_KEYS)


def _reference(row: _Row) -> Reference | None:
    response, calls = row.extras.expected_response, row.extras.expected_tool_calls
    if response is None and calls is None:
        return None
    return Reference(user_text=row.invocation.user_text, final_response=response, tool_calls=calls or ())


def _with_histories(rows: list[_Row]) -> list[Invocation]:
    """Fill in each invocation's history from its session's earlier lines, as `score --json` prints none."""
    invocations = [row.invocation for row in rows]
    sessions: dict[object, list[int]] = defaultdict(list)
    for index, each in enumerate(invocations):
        sessions[(each.service, each.environment, each.session_id) if each.session_id else index].append(index)
    for indices in sessions.values():
        if all(invocations[index].started_at for index in indices):
            indices.sort(key=lambda index: microseconds(invocations[index].started_at))
        turns = [as_turn(invocations[index]) for index in indices]
        for position, index in enumerate(indices):
            invocation = invocations[index]
            history = invocation.history or tuple(turns[max(0, position - MAX_STORED_TURNS) : position])
            lacking = {Need.HISTORY} if len(history) < (rows[index].extras.earlier_turns or position) else set()
            invocations[index] = dataclasses.replace(
                invocation, history=history, incomplete=invocation.incomplete | lacking
            )
    return invocations
