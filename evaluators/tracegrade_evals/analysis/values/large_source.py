"""Indexes large evidence as a digest, piece by piece, because sets of its values would take 20 times its size."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice, pairwise, repeat
from operator import and_
from typing import Any
from weakref import WeakValueDictionary
from zlib import crc32

from tracegrade_evals.analysis.abridged import SHORT_HASH_LENGTHS, Digest, Kind, hash_of
from tracegrade_evals.analysis.evidence import evidence_lists, evidence_text
from tracegrade_evals.analysis.text.escapes import with_both_readings
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.turn import TurnAnalysis
from tracegrade_evals.analysis.values.records import records_of
from tracegrade_evals.analysis.values.source import STEM, EvidenceIndex
from tracegrade_evals.lexicon.common.numbers import HEX_DIGEST

LARGE_CHARS = 512 << 10
SAMPLE_CHARS = 32 << 10
_PIECE_CHARS = 128 << 10
_OVERLAP_CHARS = 200
_MERGED_AT_ONCE = 50_000
# Each is more than any check counts up to.
_MAX_VALUES_OF_FIELD = _MAX_COLUMNS = _MAX_CELLS = 12
_MAX_PLACEHOLDERS = 20
_MAX_FIELDS = 200


# The service digests a large turn before its evaluators' time begins, and they then find that digest here.
_in_use: WeakValueDictionary[tuple[int, int], Digest] = WeakValueDictionary()


def digest_evidence(analysis: TurnAnalysis, on_progress: Callable[[], None] = lambda: None) -> Digest:
    text = evidence_text(analysis)
    key = len(text), hash(text)
    if (digest := _in_use.get(key)) is None:
        digest = _in_use[key] = _digest(analysis, on_progress)
    return digest


def _digest(analysis: TurnAnalysis, on_progress: Callable[[], None]) -> Digest:
    lists, records = EvidenceIndex("", evidence_lists(analysis)), records_of(analysis)
    totals = chain(lists.totals, records.counts, (round(each, 2) for each in records.subtotals))
    names = {hash_of(Kind.NAME, each) for each in records.first_words}
    hashes = [array("I", sorted(names.union(hash_of(Kind.TOTAL, each) for each in totals)))]
    columns = [
        [float(cell) for cell in column] if len(column) <= _MAX_CELLS else [sum(column) / len(column)] * _MAX_CELLS
        for column in islice((each for each in lists.columns if len(each) > 1), _MAX_COLUMNS)
    ]
    quantities: list[array[float]] = []
    measures: defaultdict[str, list[array[float]]] = defaultdict(list)
    fields: defaultdict[str, set[float]] = defaultdict(set)
    dates, times, placeholders = set[tuple[int, int, int]](), set[tuple[int, ...]](), set[str]()
    for piece in map(with_both_readings, _pieces(evidence_text(analysis))):
        on_progress()
        index = EvidenceIndex(piece)
        hashes.append(array("I", sorted(_hashes(piece, index))))
        quantities.append(array("d", index.quantities))
        for dimension, values in index.measures.items():
            measures[dimension].append(array("d", values))
        for name, value in sorted(index.fields):
            if (name in fields or len(fields) < _MAX_FIELDS) and len(fields[name]) < _MAX_VALUES_OF_FIELD:
                fields[name].add(value)
        dates |= index.dates
        times |= index.time_readings
        placeholders |= index.placeholders
    return Digest(
        _merged(hashes),
        _merged(quantities),
        {dimension: _merged(runs) for dimension, runs in measures.items()},
        frozenset(dates),
        frozenset(times),
        frozenset((name, value) for name, values in fields.items() for value in values),
        frozenset(sorted(placeholders)[:_MAX_PLACEHOLDERS]),
        columns,
        records.packed(),
    )


def _pieces(text: str) -> Iterator[str]:
    """Split the text between lines, or else between words. The pieces overlap, so that each value is whole in one."""
    start = 0
    while len(text) - start > _PIECE_CHARS:
        end = _break_before(text, start + _PIECE_CHARS)
        yield text[start:end]
        start = _break_before(text, end - _OVERLAP_CHARS)
    yield text[start:]


def _break_before(text: str, at: int) -> int:
    found = (text.rfind(mark, at - _PIECE_CHARS // 8, at) for mark in "\n ,")
    return next((each + 1 for each in found if each >= 0), at)


def _hashes(piece: str, index: EvidenceIndex) -> set[int]:
    in_order = " ".join(words(piece)).encode(errors="replace").split()
    single = list(map(crc32, in_order))
    # A checksum that starts from that of some text is the checksum of the two run together.
    pairs = list(map(crc32, in_order[1:], map(crc32, repeat(b" "), single)))
    triples = map(crc32, in_order[2:], map(crc32, repeat(b" "), pairs))
    is_number = list(map(bytes.isdigit, in_order))
    found = {*single, *pairs, *compress(triples, map(and_, is_number, map(and_, is_number[1:], is_number[2:])))}
    by_kind: dict[Kind, Iterable[str]] = {
        Kind.STEM: {word[STEM] for word in index.vocabulary if word.isalpha()},
        Kind.EMBEDDED_NUMBER: index.embedded_numbers,
        Kind.TAIL: index.tails,
        Kind.URL: index.urls,
        Kind.INITIALS: index.initials,
        Kind.SHORT_HASH: [word[: SHORT_HASH_LENGTHS.start] for word in filter(HEX_DIGEST.fullmatch, index.vocabulary)],
    }
    for kind, values in by_kind.items():
        found.update(map(crc32, [value.encode(errors="replace") for value in values], repeat(kind.seed)))
    return found


def _merged(runs: Sequence[array[Any]]) -> bytes:
    """Join sorted arrays without repeats. It takes a range of values at a time, to need little memory."""
    sample = sorted(chain.from_iterable(run[:: _MERGED_AT_ONCE // 100] for run in runs))
    merged = array(runs[0].typecode)
    cuts = [[0, *(bisect_left(run, bound) for bound in sample[100::100]), len(run)] for run in runs]
    for ranges in zip(*map(pairwise, cuts), strict=True):
        merged.extend(sorted(set().union(*[run[start:end] for run, (start, end) in zip(runs, ranges, strict=True)])))
    return merged.tobytes()


class _Members(frozenset[Any]):
    """The values of one kind. A search covers all the evidence, but iterating gives only those of the sample."""

    digest: Digest
    kind: Kind

    def __contains__(self, value: Any) -> bool:
        return self.digest.has(self.kind, value)

    def isdisjoint(self, values: Iterable[Any]) -> bool:
        return not any(map(self.__contains__, values))

    def intersection(self, *others: Iterable[Any]) -> frozenset[Any]:
        return frozenset(filter(self.__contains__, others[0])).intersection(*others[1:])

    def __and__(self, values: Any) -> Any:
        return self.intersection(values)

    __rand__ = __and__

    def __rsub__(self, values: Any) -> Any:
        return frozenset(values) - self.intersection(values)


class _ShortHashes(_Members):
    def __contains__(self, value: Any) -> bool:
        return self.digest.has_short_hash(value)


class LargeIndex(EvidenceIndex):
    """Answers lookups from a digest. Only a search for similar words is limited to the sample, a part of the text."""

    is_large = True

    def __init__(self, sample: str, digest: Digest) -> None:
        self._digest = digest

        def members(kind: Kind, listed: Iterable[str] = (), of_type: type[_Members] = _Members) -> _Members:
            made = of_type(listed)
            made.digest, made.kind = digest, kind
            return made

        # These take the place of the cached properties.
        vars(self).update(
            vocabulary=members(Kind.WORD, words(sample)),
            stems=members(Kind.STEM),
            embedded_numbers=members(Kind.EMBEDDED_NUMBER),
            tails=members(Kind.TAIL),
            urls=members(Kind.URL),
            initials=members(Kind.INITIALS),
            short_hashes=members(Kind.SHORT_HASH, (), _ShortHashes),
            totals=members(Kind.TOTAL),
            quantities=memoryview(digest.quantities).cast("d"),
            measures={dimension: memoryview(values).cast("d") for dimension, values in digest.measures.items()},
            **{name: getattr(digest, name) for name in ("dates", "time_readings", "fields", "placeholders", "columns")},
        )

    def spells(self, letters: str) -> bool:
        return self._digest.spells(letters)

    def mentions_address(self, url: str) -> bool:
        return self.spells("".join(words(url)))
