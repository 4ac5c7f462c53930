"""Finds the invocation that an outside score is about."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from tracegrade.ingest.otlp.chunks import read_spans
from tracegrade.ingest.otlp.spans import service_name
from tracegrade.store.database import Database
from tracegrade.store.inbox import Inbox
from tracegrade.store.invocations import Invocations, microseconds
from tracegrade.store.outside_scores import OutsideScores, SentScore
from tracegrade.store.record import Record, size_of
from tracegrade.store.record_rows import BATCH_BYTES
from tracegrade.store.schema import service_key, session_key_in
from tracegrade.store.survey import service_keys

_MAX_SERVICES = 5000


def is_own_span(record: Record, span_id: bytes) -> bool:
    """Say whether the span is, or once was, the invocation's outermost."""
    return any(each[32:] == span_id.hex() for each in (record.invocation.id or "", *record.former_ids))


class ScoreTargets:
    """The stored invocations that one batch of scores may be about."""

    def __init__(self, database: Database, batch: Sequence[SentScore]) -> None:
        self._database, self._queue, self._invocations = database, OutsideScores(database), Invocations(database)
        trace_ids = list({each.trace_id for each in batch if each.trace_id})
        # This is asked first, so that a part which is committed meanwhile is seen one way or the other.
        self._unfinished = self._queue.unfinished(trace_ids)
        self._traces = {key: list[Record]() for key in trace_ids} | self._invocations.in_traces(trace_ids)
        self._bytes_left = BATCH_BYTES

    @property
    def are_large(self) -> bool:
        """Those read for scores on conversations fill a batch."""
        return self._bytes_left <= 0

    def find(self, sent: SentScore) -> Record | None:
        """Return its invocation, or None if that has not come, or cannot be told until more of its trace is graded."""
        if sent.session_id:
            return self._in_session(sent)
        records = self._candidates(sent.trace_id, sent)
        if own := [each for each in records if is_own_span(each, sent.span_id)]:
            return own[0]
        if not records or sent.trace_id in self._unfinished:
            return None
        return _rated_before(records, sent) or self._holding_span(records, sent) or _final_answer(records)

    def _in_session(self, sent: SentScore) -> Record | None:
        """Return the turn that this rater scored before, or else the last that began before the score was given."""
        services = [service_key(sent.service)] if sent.service else self._services
        turns = self._queue.turns([session_key_in(key, sent.session_id) for key in services], sent.rating.name)
        for turn in turns:
            if turn.has_result and (found := _rated_before(self._candidates(turn.trace_id, sent), sent)):
                return found
        given_at = sent.rating.at * 1e6
        if not (turns := [turn for turn in turns if turn.started_at <= given_at] or turns):
            return None
        records = [each for each in self._candidates(turns[0].trace_id, sent) if _start(each) <= turns[0].started_at]
        return _final_answer(records) if records else None

    def _candidates(self, trace_id: bytes, sent: SentScore) -> list[Record]:
        if trace_id not in self._traces:
            self._traces[trace_id] = self._invocations.in_traces([trace_id])[trace_id]
            self._bytes_left -= sum(size_of(each.invocation) for each in self._traces[trace_id])
        return [
            each
            for each in self._traces[trace_id]
            if sent.service in ("", each.invocation.service) and sent.session_id in ("", each.invocation.session_id)
        ]

    def _holding_span(self, records: Sequence[Record], sent: SentScore) -> Record | None:
        """Of several invocations, return the one above the span or, failing that, under way when it began."""
        if not sent.span_id or len(records) == 1:
            return None
        keys = list({(sent.trace_id, service_key(each.invocation.service)) for each in records})
        parts = Inbox(self._database, 0, 0).read(keys).values()
        spans = {span.span_id: span for part in parts for span in read_spans(part.spans())}
        if (named := spans.get(sent.span_id.hex())) is None:
            return None
        records = [each for each in records if each.invocation.service == service_name(named.resource)]
        by_span, above = {each.invocation.span_id: each for each in records}, named.parent_id
        while above and above not in by_span:
            above = span.parent_id if (span := spans.pop(above, None)) else None
        begun = [each for each in records if _start(each) * 1000 <= named.start]
        return by_span[above] if above else max(begun, key=_start, default=None)

    @cached_property
    def _services(self) -> list[int]:
        return service_keys(self._database, _MAX_SERVICES)


def _rated_before(records: Sequence[Record], sent: SentScore) -> Record | None:
    key = sent.key
    return next((record for record in records if any(each.sent_as == key for each in record.ratings)), None)


def _final_answer(records: Sequence[Record]) -> Record:
    """Return the last turn of the service that began first, which is the one that the user spoke to."""
    service = min(records, key=_start).invocation.service
    own = [each for each in records if each.invocation.service == service]
    return max(own, key=lambda each: (microseconds(each.invocation.ended_at), _start(each)))


def _start(record: Record) -> int:
    return microseconds(record.invocation.started_at)
