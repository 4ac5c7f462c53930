"""Removes from regressions the words and attribute values that no stored invocation holds any longer."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Set
from typing import Literal, NamedTuple

import sqlalchemy as sa
from msgspec.structs import replace

from tracegrade.store.database import Database, in_slices
from tracegrade.store.invocations import Invocations, split_id
from tracegrade.store.leases import revoke_leader
from tracegrade.store.record import Record, decode
from tracegrade.store.regression_records import Finding, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import service_key
from tracegrade.store.search_columns import column_text

DELETED = "(deleted)"
# These describe the agent, and no customer.
_OWN_ATTRIBUTES = ("version", "model", "instructions", "tool", "release")
_MIX_SHIFT = re.compile(r"held steady: (\S+) (.*) went from \d+% to", re.DOTALL)
_MAX_READ_BEFORE, _MAX_READ_SINCE, _ROWS_PER_READ = 10_000, 500, 10


class _Quote(NamedTuple):
    """Text that a regression took from invocations."""

    kind: Literal["reason", "attribute", "request"]
    text: str
    attribute: str = ""

    def is_in(self, record: Record) -> bool:
        invocation = record.invocation
        if self.kind == "reason":
            return any((each.reason or "").startswith(self.text) for each in (*record.results, *record.replaced))
        if self.kind == "attribute":
            return (column_text(str(invocation.attributes.get(self.attribute, ""))) or "").lower() == self.text.lower()
        asked = unicodedata.normalize("NFKC", invocation.user_text or "").lower()
        return all(word in asked for word in self.text.removesuffix(" (follow-up)").split())


class Quotes:
    """Finds a stored source for each quote, and remembers it, so that checking again is cheap."""

    def __init__(self, database: Database) -> None:
        self._database, self._store = database, RegressionStore(database)
        self._sources: dict[tuple[str, _Quote], str] = {}

    def remove_orphans(self, leaving: Collection[str] = ()) -> None:
        """Remove the quotes that have no source, or none but the invocations that are about to be deleted."""
        stored = self._stored(set(self._sources.values()).difference(leaving))
        known, self._sources = self._sources, {}
        for regression in self._store.regressions():
            missing = set(_quotes(regression))
            for quote in list(missing):
                if (source := known.get((regression.id, quote), "")) in stored:
                    self._sources[regression.id, quote] = source
                    missing.remove(quote)
            for record in self._candidates(regression) if missing else ():
                if (source := record.invocation.id or "") not in leaving:
                    found = {quote for quote in missing if quote.is_in(record)}
                    self._sources |= {(regression.id, quote): source for quote in found}
                    if not (missing := missing - found):
                        break
            if missing:
                self._remove(regression.id, missing)

    def _remove(self, regression_id: str, quotes: Set[_Quote]) -> None:
        with self._database.writing() as connection:
            # The detectors' worker holds regressions in memory, and would write the quotes back.
            revoke_leader(connection, "detect")
            if current := self._store.regression(regression_id):
                self._store.save_regressions(connection, [_without(current, quotes)])

    def _stored(self, ids: Set[str]) -> set[str]:
        query, found = sa.select(table.c.trace_id, table.c.span_id), set[str]()
        with self._database.reading() as connection:
            for some in in_slices([split_id(each)[0] for each in ids]):
                rows = connection.execute(query.where(table.c.trace_id.in_(some)))
                found.update((trace_id + span_id).hex() for trace_id, span_id in rows)
        return found & ids

    def _candidates(self, regression: Regression) -> Iterator[Record]:
        """Yield the examples, then the agent's invocations back from the explanation, then its latest ones."""
        invocations, key = Invocations(self._database), regression.agent_key
        yield from filter(None, map(invocations.get, regression.explanation.examples))
        query = sa.select(table.c.record).order_by(table.c.received_at.desc())
        query = query.where(table.c.service_key == service_key(key.service))
        if key.agent:
            query = query.where(table.c.agent == column_text(key.agent))
        earlier = table.c.received_at <= (regression.explained_at or math.inf)
        for period, limit in ((earlier, _MAX_READ_BEFORE), (~earlier, _MAX_READ_SINCE)):
            chosen = query.where(period).limit(limit).execution_options(yield_per=_ROWS_PER_READ)
            with self._database.streaming() as connection, connection.scalars(chosen) as bodies:
                yield from map(decode, bodies)


def _quotes(regression: Regression) -> Iterator[_Quote]:
    explanation = regression.explanation
    yield from (_Quote("reason", each.example) for each in explanation.reasons if each.example)
    values = [(each.attribute, each.value) for each in explanation.suspects]
    if explanation.finding is Finding.TRAFFIC_MIX:
        values += _MIX_SHIFT.findall(explanation.summary)
    for attribute, value in values:
        if attribute not in _OWN_ATTRIBUTES and value != DELETED:
            yield _Quote("attribute", value, attribute)
    if not regression.active:  # An active one takes these names from its monitor.
        names = {kind.name for kind in regression.drop.kinds} - {DELETED, "other requests"}
        yield from (_Quote("request", name) for name in names)


def _without(regression: Regression, quotes: Set[_Quote]) -> Regression:
    explanation, summary = regression.explanation, regression.explanation.summary
    for quote in quotes:
        if quote.kind == "attribute":
            summary = summary.replace(f"{quote.attribute} {quote.text}", f"{quote.attribute} {DELETED}")
    reasons = tuple(
        replace(each, example=None) if _Quote("reason", each.example or "") in quotes else each
        for each in explanation.reasons
    )
    suspects = tuple(
        replace(each, value=DELETED) if _Quote("attribute", each.value, each.attribute) in quotes else each
        for each in explanation.suspects
    )
    kinds = tuple(
        replace(each, name=DELETED) if _Quote("request", each.name) in quotes else each
        for each in regression.drop.kinds
    )
    explanation = replace(explanation, summary=summary, reasons=reasons, suspects=suspects)
    return replace(regression, explanation=explanation, drop=replace(regression.drop, kinds=kinds))
