"""Rebuilds the invocations of a batch of parts, and decides which stored ones they replace."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from tracegrade.assembly import Rebuilt, RebuiltInvocation, rebuild_in_stages
from tracegrade.assembly.prices import Prices
from tracegrade.assembly.reconcile import reconcile
from tracegrade.config import Config
from tracegrade.grading.copies import find_copies
from tracegrade.grading.part_work import PartWork, in_groups
from tracegrade.heartbeat import heartbeat
from tracegrade.ingest.otlp.chunks import read_logs, read_spans
from tracegrade.store.database import Database
from tracegrade.store.inbox import Contents, Inbox, State
from tracegrade.store.invocations import Invocations
from tracegrade.store.part_queue import Claim, PartQueue
from tracegrade.store.record import Record
from tracegrade.store.responses import Responses
from tracegrade.store.schema import service_key
from tracegrade_evals.stages import Stages, run_together


class Rebuilder:
    """Fills in each part's `replacements`, and says whether it must wait for more data. It writes nothing."""

    def __init__(self, database: Database, config: Config, prices: Prices, clock: Callable[[], float]) -> None:
        self._traces, self._prices, self._clock = config.traces, prices, clock
        self._inbox = Inbox(database, config.traces.grace_seconds, config.traces.idle_seconds)
        self._parts = PartQueue(database)
        self._invocations, self._responses = Invocations(database), Responses(database)

    def rebuild(self, claim: Claim, batch: Sequence[PartWork]) -> None:
        contents = self._inbox.read([work.part.key for work in batch])
        stored = self._invocations.in_traces([work.part.key[0] for work in batch])
        for group in in_groups(batch):
            run_together([self._rebuild(work, contents.pop(work.part.key), stored) for work in group], heartbeat)
        self._drop_copies(claim, batch)

    def _rebuild(self, work: PartWork, contents: Contents, stored: Mapping[bytes, Sequence[Record]]) -> Stages[None]:
        """Assemble a part's invocations. `stored` has the records of each trace."""
        with work:
            encoded = contents.spans()
            yield
            spans = read_spans(encoded)
            del encoded
            yield
            rebuilt = yield from rebuild_in_stages(spans, read_logs(contents.logs()), work.part.cut, self._prices)
            work.spans = len(spans)
            self._reconcile(work, rebuilt, stored.get(work.part.key[0], ()))

    def _reconcile(self, work: PartWork, rebuilt: Rebuilt, in_trace: Sequence[Record]) -> None:
        """Match a part's invocations to those stored before its late data came."""
        part = work.part
        work.responses, work.was_stored = rebuilt.responses, bool(in_trace)
        candidates = rebuilt.invocations
        stored = [record for record in in_trace if service_key(record.invocation.service) == part.key[1]]
        if expired := {record.invocation.span_id for record in stored if record.received_at != part.first_at}:
            # Their spans have expired, so what came since can only be a fragment of them, or a new turn.
            candidates = [c for c in candidates if _is_due(c) and not c.invocation.partial and not expired & c.span_ids]
            work.too_late = len(rebuilt.invocations) - len(candidates) if rebuilt.invocations else 1
            stored = [record for record in stored if record.received_at == part.first_at]
        work.replacements, orphaned = reconcile(candidates, stored)
        work.read = {record.invocation.id or "": record for record in stored}
        work.obsolete = [record.invocation.id or "" for record in orphaned]
        work.unreadable = 0 if stored else rebuilt.unreadable
        if self._clock() < part.last_at + self._traces.idle_seconds and not (
            rebuilt.has_root and all(each.rebuilt.rooted for each in work.replacements)
        ):
            # A conversation, or another run in the same trace, is still going.
            work.replacements = [replacement for replacement in work.replacements if _is_due(replacement.rebuilt)]
            if not work.replacements:
                work.unreadable = work.too_late = 0  # they are counted when it is rebuilt again
            work.state = State.WAITING

    def _drop_copies(self, claim: Claim, batch: Sequence[PartWork]) -> None:
        """Drop the lone model calls that other traces hold too, and put off those that an unfinished one may hold."""
        now, traces = self._clock(), self._traces
        lone = [work for work in batch if work.responses and work.responses[0].alone and not work.was_stored]
        # This is asked first, so that a turn which another worker commits meanwhile is seen one way or the other.
        unfinished = cache(partial(self._parts.has_longer_unfinished, claim))
        undecided = [
            work
            for work in lone
            if now < work.part.last_at + traces.idle_seconds
            and unfinished(work.part.key[1], work.spans, math.ceil(work.part.last_at + traces.grace_seconds))
        ]
        by_key = {work.part.key: work for work in batch}
        copies = find_copies(self._responses, {key: work.responses for key, work in by_key.items()})
        for work in undecided:
            if work.part.key not in copies:
                work.replacements, work.state, work.retry_at = [], State.WAITING, now + max(traces.grace_seconds, 1)
        for key in copies & by_key.keys():
            by_key[key].replacements = []
        # A copy that was graded before its turn arrived is deleted. Any part of the batch can carry that.
        for trace_id, records in self._invocations.in_traces([key[0] for key in copies]).items() if copies else ():
            ids = [r.invocation.id or "" for r in records if (trace_id, service_key(r.invocation.service)) in copies]
            batch[0].copies += ids


def _is_due(rebuilt: RebuiltInvocation) -> bool:
    return rebuilt.rooted or rebuilt.ended
