"""Searches for the calculation behind a number, where the answer does not show it.

Enough operands explain any number. So each kind of calculation gives its own set of results, and a match counts
only where those are so sparse that a wrong number would seldom hit one.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain, combinations, islice, permutations, product
from typing import NamedTuple

from tracegrade_evals.analysis.values.claim import Claim
from tracegrade_evals.analysis.values.lookup import margin_of
from tracegrade_evals.analysis.values.records import Record

# A match counts only if a wrong number, within a factor of `_NEIGHBOURHOOD`, would match less often than this.
_MAX_COINCIDENCE_RATE = 0.04
_NEIGHBOURHOOD = 3
# The same within a tenth of the number, where a slip would fall.
_MAX_CLOSE_RATE = 0.06
_CLOSE = 0.1
_MAX_RESULTS = 2000
_NEAREST = 3
_NEAR = 8
_MAX_RUN = 4
_MAX_COUNT = 12
_MAX_TERMS_FOR_PAIRS = 12
_MAX_TERMS_FOR_TRIPLES = 7
_MAX_TERMS_FOR_SUMS = 40


class Operands(NamedTuple):
    """What a number may have been calculated from. Each sequence is in the order of the conversation."""

    before: Sequence[float]
    """The supported numbers of its kind that this answer and earlier ones show before it."""
    after: Sequence[float]
    series: Sequence[Sequence[float]]
    """Those that belong together: in one column, under one label, or themselves calculated."""
    others: Sequence[float]
    """The nearest supported numbers of any kind."""
    counts: Collection[float]
    rates: Collection[float]
    """Percentages, as fractions."""
    records: Sequence[Sequence[Record]]
    """The records for each of the last few names."""
    given: Sequence[float]
    """The numbers of the latest evidence, if they are few. These are sorted."""
    subtotals: Collection[float]


def is_derived(claim: Claim, known: Operands) -> bool:
    """Say whether a calculation on these operands gives the number, and hardly by chance."""
    value, places = claim.readings[0]
    # What follows in one step from the numbers just before it needs no test of chance.
    if known.before or known.rates:
        step = [*_sums_and_differences(known.before[-_NEAREST:]), *_scaled(known.before[-1:], known.counts)]
        margin = min(0.005, 0.5 * 10.0**-places) * 1.001
        if [result for result in (*step, *known.rates) if abs(result - value) <= margin]:
            return True
    if claim.percent and is_rounded(claim, _percentages([*known.others, *known.before[-_NEAREST:]][-_NEAREST - 1 :])):
        return True
    # Most searches give nothing close to the number. These bounds are loose, to allow for errors of rounding.
    reach = 2 * margin_of(claim) + value * 1e-9
    low, high = value - reach, value + reach
    for search in _searches_for_percentage(known) if claim.percent else _searches(known, low, high):
        results = list(islice(search, _MAX_RESULTS))
        if [result for result in results if low <= result <= high] and _is_significant_match(claim, results):
            return True
    return False


def is_rounded(claim: Claim, exact: Iterable[float]) -> bool:
    """Say whether the claim is one of these values, rounded."""
    value, places = claim.readings[0]
    return any(abs(other - value) <= 0.5 * 10.0**-places for other in exact)


def _searches(known: Operands, low: float, high: float) -> Iterator[Iterable[float]]:
    """Yield the results of each kind of calculation, the commonest first. Some that miss the range are left out."""
    counts = known.counts
    if known.before or known.after:
        yield from _searches_in_answer(known, low, high)
    if counts and known.others:
        yield _scaled(known.others, counts)
    if known.records:
        yield from _searches_in_records(known)
    if known.subtotals:
        yield known.subtotals
    for count in counts:
        if bisect_left(known.given, low / count) < bisect_right(known.given, high / count):
            yield _scaled(known.given, counts)
            break
    if _has_pair_between(known.given, low, high):
        # Among many, drop the small whole numbers: adding them would explain any number that is slightly wrong.
        yield _sums_and_differences([n for n in known.given if n % 1 or n > _MAX_COUNT or len(known.given) <= _MAX_RUN])
    # Try any calculation at all only for a short answer from little evidence.
    if not 0 < len(known.given) <= _MAX_TERMS_FOR_PAIRS + 1 or len(known.others) > _MAX_RUN:
        return
    terms = sorted({*known.given, *counts, *known.others} - {0})
    if len(terms) <= _MAX_TERMS_FOR_PAIRS:
        yield _results_of_two(terms)
    if len(terms) <= _MAX_TERMS_FOR_TRIPLES:
        yield _results_of_more(terms)


def _searches_in_answer(known: Operands, low: float, high: float) -> Iterator[Iterable[float]]:
    """Calculate with the numbers of the same kind that the answers show."""
    shown, counts = [*known.before, *known.after], known.counts
    near = [*known.before[-_NEAR:], *known.after[:_NEAREST]]
    shares = [factor for rate in known.rates for factor in (rate, 1 + rate, 1 - rate)]
    last = [sum(known.before[-n:]) for n in range(1, _NEAR + 1)]
    yield [*last, *(sum(known.after[:n]) for n in range(2, _NEAR + 1)), *map(sum, known.series)]
    # What is left of an amount after the payments listed under it.
    yield (abs(amount - paid) for amount, paid in zip(known.before[-2::-1], last, strict=False))
    yield (result for series in known.series for result in _sums_and_differences(series[-2:]))
    yield _scaled(known.before[-2:], [1 / count for count in counts])
    yield _sums_and_differences(near)
    yield _scaled(near, [*counts, *shares, *(1 / count for count in counts)])
    yield chain.from_iterable(_runs(series, len(series)) for series in (shown, *known.series))
    # A total, then a count or a share of it; a price times a count, plus a fee; a total less another amount.
    yield _scaled([*last[:_MAX_RUN], *_differences(known.before[-_NEAREST:])], [*counts, *shares])
    yield _offset(_scaled(known.before[-_NEAREST:], counts), known.before[-_NEAREST:])
    yield _offset(last[:_MAX_RUN], known.before[-2 * _NEAR :])
    if _has_pair_between(shown, low, high):
        yield _sums_and_differences(shown)


def _searches_in_records(known: Operands) -> Iterator[Iterable[float]]:
    """Add up one field over records named in a row. Then multiply that, or compare it with another such total."""
    by_field: defaultdict[str, dict[int, set[float]]] = defaultdict(dict)
    for at, records in enumerate(known.records):
        for record in records:
            for path, amount in record.amounts.items():
                by_field[path].setdefault(at, set()).add(amount)
    by_run: defaultdict[tuple[int, ...], set[float]] = defaultdict(set)
    for amounts in islice(by_field.values(), _MAX_TERMS_FOR_PAIRS):
        places = tuple(amounts)
        for run in {places[at : at + n] for at in range(len(places)) for n in range(1, _MAX_RUN + 1)}:
            by_run[run].update(islice(map(sum, product(*[sorted(amounts[at]) for at in run])), _NEAR))
    counts = {1, *known.counts, *(n for records in known.records for r in records for n in r.lengths if n)}
    latest = len(known.records) - 1
    # The records named last are the likeliest, and on their own they give fewer results.
    for runs in ([run for run in by_run if run[-1] == latest], list(by_run)):
        totals = {total for run in runs for total in by_run[run]}
        changes = {change for run in runs for change in _differences(sorted(by_run[run]))}
        yield totals
        yield _scaled(totals, counts)
        yield changes
        yield _scaled(changes, counts)
        yield _offset(totals, known.before[-_NEAREST:])
    yield (change for each in by_field.values() for change in _differences(sorted(set().union(*each.values()))))


def _searches_for_percentage(known: Operands) -> Iterator[Iterable[float]]:
    yield _percentages(known.others)
    yield _sums_and_differences([*known.before[-_NEAR:], 100])
    yield _runs([*known.before, *known.after], _NEAR)
    if len(known.given) <= _MAX_TERMS_FOR_PAIRS:
        yield _percentages(known.given)
        yield (100 * part / whole for part in known.others[-1:] for whole in known.given if whole)


def _is_significant_match(claim: Claim, results: Collection[float]) -> bool:
    """Say whether the claim is one of the results, and they are too sparse for that to be chance."""
    value, margin = claim.readings[0][0], margin_of(claim)
    if not value or not any(abs(result - value) <= margin for result in results):
        return False
    near = {round(result, 6) for result in results if value / _NEIGHBOURHOOD < result < value * _NEIGHBOURHOOD}
    # Try whole results on their own: they are few, so an exact match can be significant where a rounded one is not.
    width = 2 * margin
    if not value % 1 and value in near:
        near, width = {result for result in near if not result % 1}, 1
    rivals = sum(margin < abs(result - value) <= _CLOSE * value for result in near)
    return len(near) == 1 or (
        len(near) * width / value / math.log(_NEIGHBOURHOOD**2) <= _MAX_COINCIDENCE_RATE
        and rivals * width / (2 * _CLOSE * value) <= _MAX_CLOSE_RATE
    )


def _runs(terms: Sequence[float], longest: int) -> list[float]:
    """Return the sum of each two or more terms in a row."""
    found: list[float] = []
    for start in range(len(terms) - 1):
        found += islice(accumulate(terms[start : start + longest]), 1, None)
    return found


def _differences(terms: Sequence[float]) -> Iterator[float]:
    return (abs(a - b) for a, b in combinations(terms, 2))


def _sums_and_differences(terms: Sequence[float]) -> list[float]:
    return [result for a, b in combinations(terms[-_MAX_TERMS_FOR_SUMS:], 2) for result in (a + b, abs(a - b))]


def _has_pair_between(terms: Sequence[float], low: float, high: float) -> bool:
    """Say whether a sum or difference of two terms may lie in the range, without working out every one."""
    ordered = sorted(terms)
    # Go through the larger terms only: those of sums lie between half of the range and it, of differences above it.
    first_within, first_above = bisect_left(ordered, low), bisect_right(ordered, high)
    if first_within < first_above:
        return True
    for larger in ordered[first_above:]:
        if ordered[bisect_left(ordered, larger - high)] <= larger - low:
            return True
    for larger in ordered[bisect_right(ordered, low / 2) : first_within]:
        if ordered[bisect_left(ordered, low - larger)] <= high - larger:
            return True
    return False


def _scaled(amounts: Iterable[float], factors: Collection[float]) -> list[float]:
    return [amount * factor for amount in islice(amounts, _MAX_RESULTS) for factor in factors]


def _offset(amounts: Iterable[float], terms: Sequence[float]) -> list[float]:
    pairs = islice(product(amounts, terms), _MAX_RESULTS // 2)
    return [result for amount, term in pairs for result in (amount + term, abs(amount - term))]


def _percentages(terms: Sequence[float]) -> Iterator[float]:
    for part, whole in permutations(set(terms) - {0}, 2):
        yield from (100 * part / whole, abs(100 * part / whole - 100))


def _results_of_two(terms: Sequence[float]) -> Iterator[float]:
    for small, large in combinations(terms, 2):
        yield from (small + large, large - small, small * large, large / small, small / large)
    for amount, percentage in permutations(terms, 2):
        if percentage < 100:
            part = amount * percentage / 100
            yield from (part, amount + part, amount - part)


def _results_of_more(terms: Sequence[float]) -> Iterator[float]:
    for size in (3, 4):
        yield from map(sum, combinations(terms, size))
    for first, second in combinations(terms, 2):
        for third in terms:
            if third not in (first, second):
                yield from (first * second / third, first * second + third, (first + second) * third)
