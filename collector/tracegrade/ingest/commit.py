"""Decodes export requests and commits them. Concurrent requests share a commit, and none is answered before it."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from tracegrade.config import Config
from tracegrade.ingest.otlp.chunks import Export, Rejection
from tracegrade.ingest.otlp.errors import OverloadedError, UnavailableError
from tracegrade.ingest.otlp.request import Request
from tracegrade.ingest.sanitizer import Sanitizer
from tracegrade.ingest.scores import ScoreIntake
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.inbox import Arrival, Inbox
from tracegrade.store.mask_key import persistent_key

log = logging.getLogger(__name__)

# Below this, handing a request to a thread costs more than decoding it.
_INLINE_BYTES = 128 << 10
_MAX_BYTES_IN_FLIGHT = 128 << 20
_FAILURE_SECONDS = 3
_GATHER_SECONDS = 0.01


class Ingest:
    """The write path behind both receivers: refuses work when overloaded, decodes, masks and commits in batches."""

    def __init__(self, database: Database, config: Config, evaluators: Collection[str] = ()) -> None:
        self._database = database
        self._inbox = Inbox(database, config.traces.grace_seconds, config.traces.idle_seconds, config.limits)
        self._sanitizer = Sanitizer(config, persistent_key(database.path, config.mask))
        self.configure_scores(config, evaluators)
        self._limits = config.limits
        # One decoder, so that only one request at a time is inflated.
        self._decoder = ThreadPoolExecutor(1, "decode")
        # Masking compiles its patterns when it first needs them, which would hold up the first request.
        self._decoder.submit(self._sanitizer.mask, "4111 1111 1111 1111", "card")
        self._writer = ThreadPoolExecutor(1, "commit")
        self._uncommitted: list[tuple[list[Arrival], asyncio.Future[set[bytes]]]] = []
        self._committer: asyncio.Task[None] | None = None
        self._senders, self._all_sent = 0, asyncio.Event()
        self._bytes_in_flight = 0
        self.requests_in_flight = 0
        self.backlog = 0
        """Unfinished parts: as last counted in the store, plus what has been accepted since."""
        self.scores_backlog = 0
        """Outside scores that no worker has looked at, as last counted in the store."""
        self._failed_at: float | None = None

    def configure_scores(self, config: Config, evaluators: Collection[str]) -> None:
        """Take up a config's settings for outside scores, and the names that its evaluators have taken."""
        self._scores = ScoreIntake(self._database, config, evaluators, self._sanitizer.mask)

    @property
    def store_failing(self) -> bool:
        """Whether a commit failed in the last seconds. It expires, as an unready replica gets no more requests."""
        return self._failed_at is not None and time.monotonic() - self._failed_at < _FAILURE_SECONDS

    @property
    def full(self) -> bool:
        return self.backlog >= self._limits.backlog_traces

    async def accept(self, request: Request) -> Export:
        """Commit the request and return its counts, for the reply and the metrics. Raises `RefusalError`."""
        size = len(request.body)
        if self.full:
            raise OverloadedError(f"the backlog of {self._limits.backlog_traces} traces is full; retry shortly")
        if self._bytes_in_flight and self._bytes_in_flight + size > _MAX_BYTES_IN_FLIGHT:
            raise OverloadedError("too many requests are waiting to be stored; retry shortly")
        self._bytes_in_flight += size
        self.requests_in_flight += 1
        try:
            if size <= _INLINE_BYTES and not request.encoding:
                export, arrivals = self._prepare(request)
            else:
                loop = asyncio.get_running_loop()
                export, arrivals = await loop.run_in_executor(self._decoder, self._prepare, request)
            if arrivals and (over_limit := await self._commit(arrivals)):
                for arrival in arrivals:
                    if arrival.body in over_limit:
                        export.accepted -= arrival.items
                        export.rejected[Rejection.TRACE_TOO_LARGE] += arrival.items
            if export.evaluations:
                self._check_room_for_scores()
                export.scores_refused = await asyncio.to_thread(
                    self._scores.add_events, export.evaluations, time.time()
                )
        except StoreUnavailableError:
            raise UnavailableError("the store is failing; retry shortly") from None
        finally:
            self._bytes_in_flight -= size
            self.requests_in_flight -= 1
        return export

    async def accept_scores(self, items: Sequence[object]) -> dict[int, str]:
        """Commit posted scores, and return why any was refused, by its index. Raises `OverloadedError`."""
        self._check_room_for_scores()
        return await asyncio.to_thread(self._scores.add, items, time.time())

    def _check_room_for_scores(self) -> None:
        if self.scores_backlog >= self._limits.backlog_traces:
            raise OverloadedError(f"the backlog of {self._limits.backlog_traces} scores is full; retry shortly")

    async def close(self) -> None:
        if self._committer:
            await self._committer
        self._decoder.shutdown()
        self._writer.shutdown()

    def _prepare(self, request: Request) -> tuple[Export, list[Arrival]]:
        export = request.decode(self._limits.request_bytes)
        arrivals = self._sanitizer.prepare(export.chunks, time.time(), export)
        export.chunks = []
        return export, arrivals

    def _commit(self, arrivals: list[Arrival]) -> asyncio.Future[set[bytes]]:
        """Queue the chunks for the next commit. The future gives the bodies that were over a limit."""
        committed = asyncio.get_running_loop().create_future()
        self._uncommitted.append((arrivals, committed))
        if len(self._uncommitted) >= self._senders:
            self._all_sent.set()
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_all())
        return committed

    async def _commit_all(self) -> None:
        while group := self._uncommitted:
            self._uncommitted = []
            over_limit = await self._write([arrival for arrivals, _ in group for arrival in arrivals])
            for _, committed in group:
                if committed.cancelled():
                    continue
                if over_limit is None:
                    committed.set_exception(UnavailableError("the store is failing; retry shortly"))
                else:
                    committed.set_result(over_limit)
            await self._gather(len(group) + len(self._uncommitted))

    async def _gather(self, senders: int) -> None:
        """Wait briefly until `senders` requests are queued, because a commit costs as much as many small requests."""
        if senders > 1:
            self._senders = senders
            self._all_sent.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GATHER_SECONDS):
                    await self._all_sent.wait()

    async def _write(self, arrivals: list[Arrival]) -> set[bytes] | None:
        """Return the bodies that were over a limit, or None if it failed."""
        try:
            over_limit = await asyncio.get_running_loop().run_in_executor(self._writer, self._inbox.add, arrivals)
        except Exception as error:
            if self._failed_at is None:
                cause = error if isinstance(error, StoreUnavailableError) else type(error).__name__
                log.error("spans are being refused because the store is failing: %s", cause)
            self._failed_at = time.monotonic()
            return None
        if self._failed_at is not None:
            log.info("the store works again")
        self._failed_at = None
        self.backlog += sum(arrival.has_agent for arrival in arrivals)
        return over_limit
