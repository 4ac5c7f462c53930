"""The mutes in force, and the task that applies a new or lifted one to the stored invocations."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from tracegrade.config.mutes import Mute
from tracegrade.grading.dismissals import corrections, dismiss, post_corrections
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.leases import LeaderLease, Leadership
from tracegrade.store.mute_set import MuteSet
from tracegrade.store.mutes import MuteStore, StoredMute
from tracegrade.store.record import Record
from tracegrade.store.search import search
from tracegrade_evals import Aggregate, Outcome

_RECORDS_PER_STEP = 100
# Lets the commits end that were under way when the mute changed.
_DELAY_SECONDS = 1.0


class Mutes:
    """Reads mutes from the store each time, so that a change holds on every replica at once."""

    def __init__(self, database: Database, aggregates: Mapping[str, Aggregate]) -> None:
        self._store, self._aggregates = MuteStore(database), aggregates

    def in_force(self) -> MuteSet:
        return MuteSet(self._store.in_force(), self._aggregates)

    def with_ids(self, ids: Collection[str]) -> MuteSet:
        """Return these, whether or not they have been lifted."""
        return MuteSet(
            [each.mute for each in self._store.all() if each.mute.id in ids] if ids else (), self._aggregates
        )


class MuteBackfill:
    """Rewrites the stored invocations that a change of mutes affects, a page at a time, in one process at a time."""

    def __init__(self, database: Database, mutes: Mutes) -> None:
        self._database, self._mutes = database, mutes
        self._store, self._invocations = MuteStore(database), Invocations(database)
        self._lease = LeaderLease(database, "mute")
        self._current: StoredMute | None = None
        self._filters: list[Filter] = []
        self._cursor: str | None = None

    def step(self, now: float) -> bool:
        """Do one page, and say whether there was one. Doing a page twice changes nothing."""
        due = next((each for each in self._store.all() if not each.applied), None)
        if due is None or abs(now - due.changed_at) < _DELAY_SECONDS or self._lease.claim(now) is Leadership.NONE:
            return False
        if due != self._current:
            self._current, self._cursor = due, None
            # A failure that needs several mutes is filed under only one of them.
            self._filters = candidates_for(due.mute) if due.in_force else [Filter(muted="any")]
        if not self._filters:
            self._store.note_applied(due)
            self._lease.release()
            return True
        page, mutes = search(self._database, self._filters[0], _RECORDS_PER_STEP, self._cursor), self._mutes.in_force()
        if ids := [each.invocation.id or "" for each in page.records if _changed(each, mutes)]:
            with self._database.writing() as connection:
                locked = self._invocations.lock(connection, ids).values()
                changed = [new for each in locked if (new := _changed(each, mutes))]
                post_corrections(connection, [each for record in changed for each in corrections(record)])
                self._invocations.save_results(connection, changed)
        self._cursor = page.next_cursor
        if self._cursor is None:
            del self._filters[0]
        return True


def candidates_for(mute: Mute) -> list[Filter]:
    """Return filters that together find every failure that a new mute may match, also those marked wrong."""
    own = Filter(evaluator=mute.evaluator, service=mute.service, agent=mute.agent)
    return [own.model_copy(update={"marked": "wrong"}), own.model_copy(update={"outcome": Outcome.FAIL})]


def _changed(record: Record, mutes: MuteSet) -> Record | None:
    new = replace(record)
    dismiss(new, mutes)
    return None if new.results == record.results else new
