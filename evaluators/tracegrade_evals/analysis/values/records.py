"""The JSON objects in tool results, found by the names and ids with which an answer refers to them.

A result may hold hundreds of numbers, but those of the few records that an answer names are its likely operands.
"""

from __future__ import annotations

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from tracegrade_evals.analysis.abridged import Digest, Kind, digest_of
from tracegrade_evals.analysis.lazy import lazy
from tracegrade_evals.analysis.text.flatten import parsed_json
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.turn import TurnAnalysis, once
from tracegrade_evals.lexicon.arithmetic import ITEM_IN_TEXT, NAMING_ENDINGS

_MAX_RECORDS = 2000
_MAX_DEPTH = 8
_MAX_FIELDS = 60
_MAX_NAME_CHARS = 60
_MAX_NAME_WORDS = 4
_MAX_RECORDS_PER_NAME = 4
_MAX_PARTS = 6
_MAX_AMOUNT = 1e15
_PLAIN = frozenset({str, int, float, bool, type(None)})


@dataclass(slots=True)
class Record:
    """One object of a result. The fields of the objects nested in it count as its own."""

    names: list[str] = field(default_factory=list)
    amounts: dict[str, float] = field(default_factory=dict)
    moments: list[str] = field(default_factory=list)
    """The values that may be dates or times, in order."""
    lengths: set[int] = field(default_factory=set)
    """How many items each of its lists has."""
    parts: list[str] = field(default_factory=list)
    """The names of the records in those lists."""


class Records:
    """The records of one turn's results."""

    def __init__(self, results: Sequence[object]) -> None:
        self.by_name: defaultdict[str, list[Record]] = defaultdict(list)
        self.counts: set[int] = set()
        """How many siblings there are, and how many of them share a value."""
        self.subtotals: set[float] = set()
        """The sum of each numeric field over those that share a value."""
        self._left = _MAX_RECORDS
        for result in results:
            value = parsed_json(result) if isinstance(result, str) else result
            if isinstance(value, str):
                self.counts.update(_item_counts(value))
            elif self._left > 0 and _is_plain_and_nameless(value):
                self._left -= 1
                self.counts.add(1)
            else:
                self._read(value, Record(), "", 0)

    @lazy
    def first_words(self) -> frozenset[str]:
        """The words with which the names start."""
        return frozenset([name.partition(" ")[0] for name in self.by_name])

    @property
    def has_names(self) -> bool:
        return bool(self.by_name)

    def opening_names(self, found: Iterable[str]) -> Iterable[str]:
        """Return those of the words with which a name starts."""
        return self.first_words.intersection(found)

    def called(self, name: str) -> Sequence[Record]:
        return self.by_name.get(name, ())

    def packed(self) -> bytes:
        """Return the named records as a digest holds them."""
        named = {id(record): record for records in self.by_name.values() for record in records}.values()
        rows = [(each.names, each.amounts, each.moments, sorted(each.lengths), each.parts) for each in named]
        return zlib.compress(json.dumps(rows, separators=(",", ":")).encode(), 1) if rows else b""

    def _read(self, node: object, owner: Record, path: str, depth: int) -> None:
        if isinstance(node, str):
            if len(node) <= _MAX_NAME_CHARS:
                _add_text(owner, path, node)
        elif isinstance(node, (int, float)):
            if _is_naming(path):
                owner.names += [str(node)] if abs(node) < _MAX_AMOUNT else []
            elif not isinstance(node, bool) and abs(node) < _MAX_AMOUNT:
                owner.amounts[path] = node
        elif depth > _MAX_DEPTH:
            return
        elif isinstance(node, (list, tuple)):
            self._read_siblings([(None, item) for item in node[:_MAX_RECORDS]], owner, depth)
        elif isinstance(node, (dict, Mapping)):
            if len(node) > 1 and _holds_only_objects(node):
                self._read_siblings(list(node.items()), owner, depth)
            elif not depth:
                self._read_siblings([(None, node)], owner, depth)
            else:
                for key, value in islice(node.items(), _MAX_FIELDS):
                    self._read(value, owner, f"{path}.{key}", depth + 1)

    def _read_siblings(self, items: Sequence[tuple[object, object]], owner: Record, depth: int) -> None:
        owner.lengths.add(len(items))
        groups: defaultdict[tuple[object, object], list[Record]] = defaultdict(list)
        for key, item in items:
            if self._left <= 0:
                return
            self._left -= 1
            record = Record(names=[" ".join(words(key))] if isinstance(key, str) else [])
            self._read(item, record, "", depth + 1)
            for name in set(record.names):
                self.by_name[name].append(record)
            if len(items) <= _MAX_PARTS and record.amounts:
                owner.parts += record.names[:1]
            if len(items) > 1 and type(item) not in _PLAIN and isinstance(item, (dict, Mapping)):
                for pair in islice(item.items(), _MAX_FIELDS):
                    if isinstance(pair[1], (bool, str)):
                        groups[pair].append(record)
        self.counts.update((len(items), *map(len, groups.values())))
        for group in groups.values():
            if len(group) > 1:
                self.subtotals.update(abs(sum(r.amounts.get(path, 0) for r in group)) for path in group[0].amounts)


class _DigestedRecords(Records):
    """The records of an abridged turn. They are unpacked only if an answer names one, and are not kept."""

    def __init__(self, visible: Records, digest: Digest) -> None:
        self.counts, self.subtotals, self._digest = visible.counts, visible.subtotals, digest

    @property
    def has_names(self) -> bool:
        return bool(self._digest.records)

    def opening_names(self, found: Iterable[str]) -> Iterable[str]:
        return [word for word in set(found) if self._digest.has(Kind.NAME, word)]

    def called(self, name: str) -> Sequence[Record]:
        return self._unpacked.get(name, ()) if self.has_names and self.opening_names(name.split()[:1]) else ()

    @lazy
    def _unpacked(self) -> dict[str, list[Record]]:
        by_name = defaultdict(list)
        for names, amounts, moments, lengths, parts in json.loads(zlib.decompress(self._digest.records)):
            record = Record(names, amounts, moments, set(lengths), parts)
            for name in set(names):
                by_name[name].append(record)
        return by_name


def _item_counts(text: str) -> tuple[int, int]:
    """Count the items of a result that is text: as a YAML or Markdown list, and as strings that Python printed."""
    text = text.removeprefix('"')
    return len(ITEM_IN_TEXT.findall("\n" + text.replace("\\n", "\n"))), text.startswith("['") + text.count("', '")


def _is_naming(path: str) -> bool:
    return path.lower().endswith(NAMING_ENDINGS)


def _is_plain_and_nameless(value: object) -> bool:
    """Say whether it is an object that no answer can refer to, and that holds no others."""
    return (
        type(value) is dict
        and _PLAIN.issuperset(map(type, value.values()))
        and not any(map(_is_naming, map(str, value)))
    )


def _holds_only_objects(node: Mapping[object, object]) -> bool:
    values = node.values()
    return _PLAIN.isdisjoint(map(type, values)) and all(isinstance(value, (dict, Mapping)) for value in values)


def _add_text(record: Record, path: str, text: str) -> None:
    if _is_naming(path):
        record.names.append(" ".join(words(text)))
    elif text[:1].isdigit():
        if text.replace(".", "", 1).isdecimal() and "." in text and float(text) < _MAX_AMOUNT:
            record.amounts[path] = float(text)
        elif ":" in text or "-" in text:
            record.moments.append(text)


def records_of(analysis: TurnAnalysis) -> Records:
    visible, digest = _visible_records(analysis), digest_of(analysis.turn)
    return _DigestedRecords(visible, digest) if digest else visible


@once
def _visible_records(analysis: TurnAnalysis) -> Records:
    return Records([call.result for call in analysis.turn.tool_calls])


def named_in(text: str, indexes: Sequence[Records]) -> Iterator[list[Record]]:
    """Yield the records for each name in the text, in order. The records that one lists follow it."""
    found = words(text)
    openings: set[str] = set().union(*[index.opening_names(found) for index in indexes])
    for at in [at for at, word in enumerate(found) if word in openings] if openings else ():
        for end in range(min(len(found), at + _MAX_NAME_WORDS), at, -1):
            name = " ".join(found[at:end])
            if len(name) > 2 and (records := _called(name, indexes)):
                yield records
                yield from filter(None, (_called(part, indexes) for part in records[0].parts[:_MAX_PARTS]))
                break


def _called(name: str, indexes: Sequence[Records]) -> list[Record]:
    """Return the records of that name, latest first, unless it is too common to point at any."""
    found: list[Record] = []
    for index in indexes:
        for record in index.called(name):
            if record not in found:
                found.append(record)
                if len(found) > _MAX_RECORDS_PER_NAME:
                    return []
    return found
