"""Chooses the invocations to export."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime

from tracegrade.errors import InputError
from tracegrade.regression.report import without_dismissed
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.store.regression_records import BEHAVIOUR, Measure, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.search import scan
from tracegrade.text import UNKNOWN
from tracegrade_evals import Outcome


def select(database: Database, wanted: Filter, regression_id: str | None) -> Iterator[Record]:
    """With a regression, yield its examples and the failures while it lasted, if they pass the filter too."""
    if regression_id is None:
        return scan(database, wanted)
    regression = RegressionStore(database).regression(regression_id)
    if regression is None:
        raise InputError(f"there is no regression {regression_id!r}; `tracegrade regressions` lists them")
    return (record for record in _invocations_behind(database, regression) if _passes(database, record, wanted))


def _invocations_behind(database: Database, regression: Regression) -> Iterator[Record]:
    [regression] = without_dismissed(database, [regression])
    yield from filter(None, map(Invocations(database).get, regression.explanation.examples))
    if regression.evaluator.startswith(BEHAVIOUR):
        return
    agent_key, drop = regression.agent_key, regression.drop
    during = Filter(
        service=agent_key.service or UNKNOWN,
        environment=agent_key.environment or UNKNOWN,
        agent=agent_key.agent or UNKNOWN,
        evaluator=regression.evaluator,
        outcome=Outcome.FAIL if drop.measure is Measure.PASS_RATE else None,
        kind=",".join(str(each.id) for each in drop.kinds) or None,
        since=datetime.fromtimestamp(drop.began_at, UTC),
        until=datetime.fromtimestamp(regression.ended_at, UTC) if regression.ended_at else None,
    )
    for record in scan(database, during):
        # A mean can fall while every score still passes.
        if any(
            result.evaluator == regression.evaluator
            and (result.failed or (result.score is not None and result.score < drop.before.value))
            for result in record.results
        ):
            yield record


def _passes(database: Database, record: Record, wanted: Filter) -> bool:
    if wanted == Filter():
        return True
    invocation = record.invocation
    if wanted.trace_id and wanted.trace_id.lower() != invocation.trace_id:
        return False
    in_trace = scan(database, wanted.model_copy(update={"trace_id": invocation.trace_id}))
    return any(each.invocation.id == invocation.id for each in in_trace)
