"""Grades exports with no service: the same pipeline, over a scratch store, so that memory stays flat."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade.grading.processor import Processor
from tracegrade.grading.score_delivery import ScoreDelivery
from tracegrade.grading.slow.runner import SlowRunner
from tracegrade.ingest.otlp.chunks import Chunk, Export, Signal, read_spans
from tracegrade.ingest.otlp.spans import read_log
from tracegrade.ingest.sanitizer import Sanitizer
from tracegrade.ingest.scores import ScoreIntake
from tracegrade.store.database import Database
from tracegrade.store.inbox import Arrival, Inbox
from tracegrade.store.mask_key import temporary_key
from tracegrade.store.mutes import MuteStore
from tracegrade.store.outside_scores import OutsideScores
from tracegrade.store.schema import metadata
from tracegrade.text import counted, printable

log = logging.getLogger(__name__)

# Later than any span's time, so that every wait is over.
_END_OF_TIME = 1e11
_BYTES_PER_COMMIT = 8 << 20


@dataclass
class Graded:
    """A temporary store of graded invocations, with counts of the input that could not be used."""

    database: Database
    unreadable: int = 0
    set_aside: int = 0


@contextmanager
def graded_store(exports: Iterable[Export], config: Config, *, slow: bool = True) -> Iterator[Graded]:
    """Yield a store that holds the invocations of all the exports, taken as one pool."""
    with tempfile.TemporaryDirectory(prefix="tracegrade-") as folder:
        graded = Graded(Database(f"sqlite:///{Path(folder, 'scratch.db')}", durable=False))
        try:
            with graded.database.writing() as connection:
                metadata.create_all(connection)
            MuteStore(graded.database).configure(config.mutes, 0)
            grader, sanitizer = Grader(config), Sanitizer(config, temporary_key())
            intake = ScoreIntake(graded.database, config, grader.plan.names, sanitizer.mask)
            if _spool(_taking_scores(exports, intake), Inbox(graded.database, 0, 0, config.limits), sanitizer):
                log.warning("some spans are left out: a trace is over limits.trace_spans or limits.trace_bytes")
            with grader.running():
                processor = Processor(graded.database, config, grader, clock=lambda: _END_OF_TIME)
                while committed := processor.step():
                    graded.unreadable += committed.unreadable
                    graded.set_aside += committed.set_aside
                if slow and grader.slow_checks:
                    _run_slow(graded.database, config, grader)
            delivery = ScoreDelivery(graded.database, config, grader.plan.names)
            while delivery.step(_END_OF_TIME):
                pass
            if unmatched := OutsideScores(graded.database).count(tried=True):
                log.warning("no invocation was found for %s", counted(unmatched, "evaluation event"))
            yield graded
        finally:
            graded.database.close()


def _run_slow(database: Database, config: Config, grader: Grader) -> None:
    all_quiet = _END_OF_TIME + config.traces.conversation_seconds
    with closing(SlowRunner(database, config, grader, clock=lambda: all_quiet, live=False)) as runner:
        while runner.step(timeout=0.1) or runner.busy:
            pass


def _taking_scores(exports: Iterable[Export], intake: ScoreIntake) -> Iterator[Export]:
    """Yield the exports, and queue their evaluation events on the way."""
    refused: list[str] = []
    for export in exports:
        refused += intake.add_events(export.evaluations, _END_OF_TIME / 2)
        yield export
    if refused:
        log.warning("%s could not be used: %s", counted(len(refused), "evaluation event"), printable(refused[0]))


def _spool(exports: Iterable[Export], inbox: Inbox, sanitizer: Sanitizer) -> bool:
    """Put the exports in the inbox, and return whether anything was over a limit."""
    left_out = False
    arrivals: list[Arrival] = []
    size = 0
    for export in exports:
        for chunk in export.chunks:
            arrivals += sanitizer.prepare([chunk], _own_time(chunk), export)
            size += arrivals[-1].size
            if size > _BYTES_PER_COMMIT:
                left_out |= bool(inbox.add(arrivals))
                arrivals, size = [], 0
    return bool(inbox.add(arrivals)) or left_out


def _own_time(chunk: Chunk) -> float:
    """Return a chunk's first timestamp. As its arrival time, it orders a session's turns whatever the files' order."""
    resource, scope, items = chunk.groups[0]
    return (
        read_log(items[0]).time if chunk.signal is Signal.LOGS else read_spans([(resource, scope, items[:1])])[0].start
    ) / 1e9
