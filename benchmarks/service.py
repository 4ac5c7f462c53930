"""Measures the running service: python -m benchmarks.service [PART ...]. It needs Linux, and an idle machine."""

from __future__ import annotations

import argparse
import sqlite3
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from itertools import chain, islice
from pathlib import Path

from benchmarks.harness import GRACE_SECONDS, Cluster, cluster, floor_cost
from benchmarks.loads import Request, agent_traces, heavy_turns, ordinary_traces, packed, real_runs, recorded, stamped
from tests.support.postgres import Postgres
from tests.support.service import run

_TRACES = 1600
_SPANS_A_TRACE = 8


@cache
def usual() -> list[Request]:
    return packed(agent_traces(_TRACES))


def times(load: Sequence[Request], copies: int) -> Iterator[Request]:
    return chain.from_iterable(stamped(load) for _ in range(copies))


def paced(rate: float, seconds: float) -> Iterator[Request]:
    """Yield the usual load at that many traces a second."""
    started, sent = time.monotonic(), 0.0
    for request in times(usual(), int(rate * seconds / _TRACES) + 1):
        if sent >= rate * seconds:
            return
        time.sleep(max(0, started + sent / rate - time.monotonic()))
        sent += request.spans / _SPANS_A_TRACE
        yield request


def start(_: argparse.Namespace) -> None:
    def seconds_for_help() -> float:
        started = time.monotonic()
        run("--help")
        return time.monotonic() - started

    print(f"--help: {statistics.median(seconds_for_help() for _ in range(5)):.2f} s")
    started = time.monotonic()
    with cluster() as running:
        first = time.monotonic() - started
        print("idle MiB a process:", *(f"{each:.0f}" for each in running.usage()[1]))
        running.services[0].kill()
        started = time.monotonic()
        running.services[0].start()
        print(f"ready: {first:.1f} s on a new store, {time.monotonic() - started:.1f} s on an existing one")


def cost(_: argparse.Namespace) -> None:
    for name, config in (("no evaluators", {"default_evaluators": False}), ("default evaluators", {})):
        with cluster(config) as running:
            # A shared machine's speed drifts, so the floor is taken on both sides of the run.
            floors = [floor_cost(usual()) for _ in range(3)]
            done = running.measure(times(usual(), 4))
            floor = statistics.median([*floors, *(floor_cost(usual()) for _ in range(3))])
            rate = 4 * _TRACES / (done.seconds - GRACE_SECONDS)
            print(f"{name}: {done.cost:.0f}, {done.cost / floor:.1f}x the floor of {floor:.0f}")
            print(f"  {rate:.0f} traces/s, {done.peak_mib:.0f} MiB")
            with _opened(running) as store:
                record, spans = (
                    store.execute(f"SELECT sum(pgsize) FROM dbstat WHERE name LIKE '%{table}%'").fetchone()[0]
                    for table in ("invocations", "chunks")
                )
            print(f"  bytes an invocation: {record / 4 / _TRACES:.0f}, and {spans / 4 / _TRACES:.0f} of spans")


def mixes(options: argparse.Namespace) -> None:
    with cluster() as running:
        done = running.measure(stamped(packed(agent_traces(_TRACES), _SPANS_A_TRACE)), senders=32)
        print(f"8 spans a request from 32 senders: {done.cost:.0f}, p99 {done.p99_ms:.0f} ms")
        ordinary = ordinary_traces(9 * 320)
        mixed = packed(trace for one in agent_traces(320) for trace in (one, *islice(ordinary, 9)))
        print(f"90% ordinary spans: {running.measure(times(mixed, 4)).cost:.0f}")
        if options.recordings:
            print(f"recordings: {running.measure(times(recorded(options.recordings), 8)).cost:.0f}")


def runs(options: argparse.Namespace) -> None:
    if not options.runs:
        print("real runs: give --runs")
        return
    traces = list(real_runs(options.runs))
    load = packed(traces, 64)
    megabytes = sum(len(each.body) for each in load) / 1e6
    with cluster() as running:
        floor, done = floor_cost(load), running.measure(stamped(load))
    print(f"{len(traces)} turns of real runs, {1000 * megabytes / len(traces):.0f} KB each: {done.cost:.0f}")
    print(f"  {done.cost / floor:.1f}x the floor, {1000 * done.cpu_seconds / len(traces):.1f} CPU-ms a turn")


def latency(options: argparse.Namespace) -> None:
    with cluster() as running:
        acknowledgements, delays = [], []
        for number, request in enumerate(paced(options.rate, 20)):
            acknowledgements.append(running.export(request))
            if number % 8 == 0:
                delays.append(running.services[0].metric("tracegrade_backlog_lag_seconds"))
        stopped = time.monotonic()
        running.services[0].drain()
        last = time.monotonic() - stopped - GRACE_SECONDS
        print(
            f"at {options.rate} traces/s: slowest acknowledgement {1000 * max(acknowledgements):.0f} ms; "
            f"longest wait for a worker {max(delays):.2f} s; last score {last:.2f} s after its grace period"
        )


def extremes(_: argparse.Namespace) -> None:
    shapes = {
        "the usual": usual(),
        "2,000 spans a trace": packed(agent_traces(6, calls=999)),
        "200 turns a conversation": packed(agent_traces(_TRACES, turns=200, resend=False)),
        "200 turns, each resending its history": packed(agent_traces(200, turns=200, calls=1), 16),
        "1 MB results": packed(agent_traces(12, calls=1, result_words=160_000), 4),
    }
    with cluster() as running:
        for name, load in shapes.items():
            done, megabytes = running.measure(stamped(load)), sum(len(each.body) for each in load) / 1e6
            print(f"{name}: {done.cost:.0f}, and {1000 * done.cpu_seconds / megabytes:.0f} CPU-ms per MB")
        running.services[0].kill()
        _multiply(running, 200_000)
        running.services[0].start()
        print(f"200,000 stored: {running.measure(times(usual(), 2)).cost:.0f}")


def heavy(options: argparse.Namespace) -> None:
    for turns, conversations, kilobytes in ((options.turns, 1, 5000), (options.turns, 20, 50)):
        with cluster({"workers": 2}) as running:
            service, started = running.services[0], running.usage()[0]
            peak = 0.0
            for spans in heavy_turns(turns, conversations, kilobytes):
                running.export(packed([spans])[0])
                peak = max(peak, running.memory())
            while running.backlog():
                peak = max(peak, running.memory())
                time.sleep(0.3)
            cost = (running.usage()[0] - started) * 1e6 / (turns * conversations * kilobytes)
            errors = service.metric("tracegrade_evaluations_total", outcome="error")
            print(f"{conversations} x {turns} turns of {kilobytes} KB: {cost:.0f} CPU-ms per MB, {errors:.0f} errors")
            print(f"  at most {peak:.0f} MiB")


def sustained(options: argparse.Namespace) -> None:
    late = min(60, options.minutes * 15)
    config = {
        "traces": {"grace_seconds": GRACE_SECONDS, "late_seconds": late},
        "retention": {"days": 2 * late / 86_400},
    }
    with cluster(config) as running:
        service, started, reported = running.services[0], time.monotonic(), 0
        for request in paced(options.rate, 60 * options.minutes):
            running.export(request)
            if (elapsed := time.monotonic() - started) > reported + 30:
                reported += 30
                print(
                    f"{elapsed:.0f} s: {service.metric('tracegrade_invocations_total'):.0f} graded, "
                    f"backlog {running.backlog():.0f}, {service.metric('tracegrade_invocations_deleted_total'):.0f} "
                    f"deleted, store {service.metric('tracegrade_store_bytes') / 2**20:.0f} MiB, "
                    f"memory {sum(running.usage()[1]):.0f} MiB",
                    flush=True,
                )


def postgresql(_: argparse.Namespace) -> None:
    server = Postgres(fsync=True)
    try:
        for replicas in (1, 2):
            with cluster(store=server.new_database(), replicas=replicas) as running:
                done = running.measure(times(usual(), 3), senders=replicas)
                rate = 3 * _TRACES / (done.seconds - GRACE_SECONDS)
                print(f"{replicas} on PostgreSQL: {done.cost:.0f} without the server's own, {rate:.0f} traces/s")
    finally:
        server.remove()


def _opened(running: Cluster) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(running.services[0].store.removeprefix("sqlite:///")))


def _multiply(running: Cluster, total: int) -> None:
    """Fill the store with copies of its ordinary rows, which is far quicker than grading as many."""
    fresh = {"trace_id": "randomblob(16)", "session_key": "random()"}
    with _opened(running) as store, store:
        columns = ", ".join(fresh.get(row[1], row[1]) for row in store.execute("PRAGMA table_info(invocations)"))
        while (missing := total - store.execute("SELECT count(*) FROM invocations").fetchone()[0]) > 0:
            copies = f"SELECT {columns} FROM invocations WHERE length(record) < 4000 LIMIT {missing}"
            store.execute(f"INSERT INTO invocations {copies}")


def main() -> None:
    every = start, cost, mixes, runs, latency, extremes, heavy, postgresql, sustained
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--recordings", type=Path, help="a folder of real frameworks' requests, for `mixes`")
    parser.add_argument("--runs", type=Path, help="a folder of real agents' runs, for `runs`")
    parser.add_argument("--rate", type=int, default=500, help="traces a second, for `latency` and `sustained`")
    parser.add_argument("--minutes", type=float, default=10, help="for `sustained`")
    parser.add_argument("--turns", type=int, default=40, help="in each conversation, for `heavy`")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    print("Costs are CPU-ms per 1,000 spans.")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
