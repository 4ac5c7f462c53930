"""Shows what a mute would match, and adds and lists mutes."""

from __future__ import annotations

import time
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import msgspec

from tracegrade.config import Config
from tracegrade.config.mutes import MAX_MUTES, Mute
from tracegrade.errors import InputError
from tracegrade.grading.muting import candidates_for
from tracegrade.grading.plan import Plan
from tracegrade.regression.report import utc_datetime
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.mutes import MuteStore
from tracegrade.store.record import Record, verdict_key
from tracegrade.store.search import scan, search
from tracegrade.store.verdicts import muted_counts
from tracegrade_evals import Result

_MAX_EXAMPLES = 5
_PREVIEW_SECONDS = 3.0


class MutedExample(msgspec.Struct):
    """A failure that a mute matches."""

    id: str | None
    trace_id: str | None
    reason: str | None


class MutePreview(msgspec.Struct, kw_only=True):
    """How many of an evaluator's failures, in the mute's service and agent, a mute matches."""

    summary: str
    matches: int = 0
    failures: int = 0
    marked_right: int = 0
    """The matches that a reviewer has confirmed, and that are thus no false alarms."""
    complete: bool = True
    """False if there was time to read only the latest `failures`."""
    examples: list[MutedExample] = []
    """The latest with different reasons."""

    def add(self, mute: Mute, record: Record, results: Iterable[Result]) -> None:
        invocation = record.invocation
        for result in results if mute.covers(invocation.service, invocation.agent) else ():
            self.failures += result.failed and result.evaluator == mute.evaluator
            if mute.matches(invocation, result):
                self.matches += 1
                self.marked_right += record.marks.get(verdict_key(result)) == "right"
                if len(self.examples) < _MAX_EXAMPLES and all(each.reason != result.reason for each in self.examples):
                    self.examples.append(MutedExample(invocation.id, invocation.trace_id, result.reason))


class MuteReport(msgspec.Struct, kw_only=True):
    """A mute in force, as the API gives it."""

    id: str
    evaluator: str
    code: str | None
    tool: str | None
    pattern: str | None
    failure: str | None
    service: str | None
    agent: str | None
    note: str | None
    source: Literal["config", "api"]
    since: datetime
    muted: int
    """The stored invocations on which it has dismissed a failure."""
    applied: bool
    """False until a worker has been through the stored invocations."""


def preview(database: Database, config: Config, mute: Mute) -> MutePreview:
    """Try the mute on the stored failures that are not muted yet, the latest first."""
    _check_evaluator(database, config, mute)
    found, deadline = MutePreview(summary=mute.summary), time.monotonic() + _PREVIEW_SECONDS
    for record in (each for wanted in candidates_for(mute) for each in scan(database, wanted, oldest_first=False)):
        if time.monotonic() > deadline:
            found.complete = False
            break
        found.add(mute, record, record.as_graded)
    return found


def add_mute(database: Database, config: Config, mute: Mute) -> None:
    _check_evaluator(database, config, mute)
    store = MuteStore(database)
    stored = {each.mute.id: each for each in store.all() if each.in_force}
    if mute.id in stored and stored[mute.id].configured:
        return
    if mute.id not in stored and len(stored) >= MAX_MUTES:
        raise InputError(f"there are already {MAX_MUTES} mutes; lift some, or join several in one pattern")
    store.add(mute, time.time())


def lift_mute(database: Database, mute_id: str) -> bool:
    """Lift a mute, and say whether it was in force. Raises InputError for one of the config's."""
    store = MuteStore(database)
    stored = next((each for each in store.all() if each.mute.id == mute_id and each.in_force), None)
    if stored:
        store.lift(mute_id, time.time())
    if stored and stored.configured:
        raise InputError("this mute is in the config; remove it there to lift it")
    return stored is not None


def mute_reports(database: Database) -> list[MuteReport]:
    """Return the mutes in force, the newest first."""
    stored = [each for each in reversed(MuteStore(database).all()) if each.in_force]
    counts = muted_counts(database) if stored else {}
    return [
        MuteReport(
            id=each.mute.id,
            **each.mute.model_dump(),
            source="config" if each.configured else "api",
            since=utc_datetime(each.changed_at),
            muted=counts.get(each.mute.id, 0),
            applied=each.applied,
        )
        for each in stored
    ]


def _check_evaluator(database: Database, config: Config, mute: Mute) -> None:
    name = mute.evaluator
    if not (search(database, Filter(evaluator=name), 1).records or name in config.scores or name in Plan(config).names):
        raise InputError(f"evaluator: {name} is not on, and has no stored result")
