"""Drives real services on loopback, and reads their cost from /proc."""

from __future__ import annotations

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from pydantic_core import from_json

from benchmarks.loads import Request
from tests.support.service import Service

GRACE_SECONDS = 2
_METHODS = {
    "traces": "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    "logs": "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
}
_MAX_ATTEMPTS = 120


@dataclass
class Run:
    spans: int = 0
    cpu_seconds: float = 0
    seconds: float = 0
    peak_mib: float = 0
    acknowledgements: list[float] = field(default_factory=list)

    @property
    def cost(self) -> float:
        """CPU-ms per 1,000 spans."""
        return self.cpu_seconds * 1e6 / self.spans

    @property
    def p99_ms(self) -> float:
        return 1000 * sorted(self.acknowledgements)[int(0.99 * (len(self.acknowledgements) - 1))]


class Cluster:
    def __init__(self, services: Sequence[Service], channels: Sequence[grpc.Channel]) -> None:
        self.services = services
        self._exports = cycle([{name: c.unary_unary(method) for name, method in _METHODS.items()} for c in channels])

    def export(self, request: Request) -> float:
        """Return the seconds until it was acknowledged, retries included."""
        started, export = time.monotonic(), next(self._exports)[request.signal]
        for _ in range(_MAX_ATTEMPTS):
            try:
                export(request.body, timeout=60)
                return time.monotonic() - started
            except grpc.RpcError as error:
                if error.code() is not grpc.StatusCode.UNAVAILABLE:
                    raise
                time.sleep(1)
        raise TimeoutError("the service kept refusing a request")

    def backlog(self) -> float:
        return self.services[0].metric("tracegrade_backlog")

    def usage(self) -> tuple[float, list[float]]:
        """Return the CPU seconds so far, and each process's resident MiB."""
        stats = [each for service in self.services for each in _tree(service.process.pid)]
        cpu = sum(int(ticks) for each in stats for ticks in each[11:15]) / os.sysconf("SC_CLK_TCK")
        return cpu, [int(each[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20 for each in stats]

    def memory(self) -> float:
        """Return the first replica's MiB, counting once the pages that its processes share."""
        pids = [self.services[0].process.pid]
        for pid in pids:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                pids += map(int, children.read_text().split())
        return (
            sum(int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) for pid in pids) / 1024
        )

    def measure(self, load: Iterable[Request], *, senders: int = 1) -> Run:
        """From the first request to an empty backlog."""
        run, started, (cpu, _) = Run(), time.monotonic(), self.usage()

        def send(request: Request) -> None:
            run.acknowledgements.append(self.export(request))

        with ThreadPoolExecutor(senders) as pool:
            sending = []
            for request in load:
                run.spans += request.spans
                sending.append(pool.submit(send, request))
            for _ in range(3600):
                run.peak_mib = max(run.peak_mib, sum(self.usage()[1]))
                if all(each.done() for each in sending) and not self.backlog():
                    break
                time.sleep(0.5)
            for each in sending:
                each.result()
        run.cpu_seconds, run.seconds = self.usage()[0] - cpu, time.monotonic() - started
        return run


@contextmanager
def cluster(config: dict | None = None, store: str | None = None, replicas: int = 1) -> Iterator[Cluster]:
    settings = {"workers": None, "traces": {"grace_seconds": GRACE_SECONDS, "idle_seconds": 5}, **(config or {})}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        services = [stack.enter_context(Service(folder / str(each), settings, store)) for each in range(replicas)]
        options = [("grpc.enable_http_proxy", 0)]
        channels = [stack.enter_context(grpc.insecure_channel(f"127.0.0.1:{s.grpc_port}", options)) for s in services]
        yield Cluster(services, channels)


def floor_cost(load: Sequence[Request]) -> float:
    """CPU-ms per 1,000 spans to decode every attribute once and commit each request once."""
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/floor.db")) as store:
        store.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE raw (body BLOB)")
        started = time.process_time()
        for request in load:
            for group in ExportTraceServiceRequest.FromString(request.body).resource_spans:
                for each in (each for scope in group.scope_spans for each in scope.spans):
                    values = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in each.attributes}
                    for value in values.values():
                        if isinstance(value, str) and value.startswith(("[", "{")):
                            with suppress(ValueError):  # Real results are not all JSON.
                                from_json(value)
            with store:
                store.execute("INSERT INTO raw VALUES (?)", (request.body,))
        return (time.process_time() - started) * 1e6 / sum(request.spans for request in load)


def _tree(pid: int) -> Iterator[list[str]]:
    yield Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from _tree(int(child))
