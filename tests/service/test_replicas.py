"""Two services on one PostgreSQL."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.service import Service
from tests.support.traffic import priced_turn, priced_turns
from tracegrade.store.leases import LEADER_LEASE_SECONDS, LEASE_SECONDS

pytestmark = pytest.mark.slow

# While a replica's folder has a file called `hold`, this waits there, and then fails what it was given.
GATE = """
import pathlib, time

def gate(invocation):
    if not pathlib.Path("hold").exists():
        return True
    pathlib.Path("held").touch()
    while pathlib.Path("hold").exists():
        time.sleep(0.02)
    return False
"""
CONFIG = {"evaluators": {"gate": {"type": "../gate.py:gate", "timeout_seconds": 100}}}


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, postgres):
    """They start together on an empty database."""
    folder, store = tmp_path_factory.mktemp("replicas"), postgres.new_database()
    (folder / "gate.py").write_text(GATE)
    pair = [Service(folder / name, CONFIG, store) for name in "ab"]
    try:
        with ThreadPoolExecutor() as threads:
            list(threads.map(Service.start, pair))
        yield pair
    finally:
        for each in pair:
            each.kill()


def total(replicas, name, **labels):
    return sum(each.metric(f"tracegrade_{name}", **labels) for each in replicas)


def let_leases_run_out(store):
    with psycopg.connect(store, autocommit=True) as connection:
        connection.execute("UPDATE parts SET wake_at = wake_at - %s WHERE lease IS NOT NULL", [LEASE_SECONDS])
        connection.execute("UPDATE duties SET until = until - %s", [LEADER_LEASE_SECONDS])


def test_traces_split_between_replicas_are_whole_counted_once_and_watched_together(replicas):
    spans = priced_turns("split", 20, wrong_every=10, version="split")
    before = total(replicas, "invocations_total")
    for share, replica in enumerate(replicas):
        assert replica.post(otlp.traces(spans[share::2])).status == 200
    replicas[0].drain()
    found = replicas[1].invocations(version="split")
    assert [(len(each["tool_calls"]), bool(each["final_response"])) for each in found] == [(1, True)] * 20
    wait_for(lambda: total(replicas, "invocations_total") == before + 20, what="the counts to add up")
    one, other = (each.metric("tracegrade_baseline_warmup_ratio", evaluator="grounding") for each in replicas)
    assert one == other > 0


def test_a_frozen_replica_is_taken_over_and_writes_nothing_when_it_wakes(replicas):
    for each in replicas:
        (each.folder / "hold").touch()
    replicas[0].post(otlp.traces(priced_turn("frozen")))
    [frozen] = wait_for(lambda: [each for each in replicas if (each.folder / "held").exists()])
    [other] = [each for each in replicas if each is not frozen]
    os.killpg(frozen.process.pid, signal.SIGSTOP)
    try:
        for each in replicas:
            (each.folder / "hold").unlink()
        let_leases_run_out(other.store)
        taken_over = other.wait_for_invocations(trace_id=otlp.trace_id("frozen"))
        other.drain()  # Its score has reached the detectors.
    finally:
        os.killpg(frozen.process.pid, signal.SIGCONT)
    # Only a worker that has finished with its stale batch can grade the next trace.
    other.kill()
    let_leases_run_out(other.store)
    frozen.post(otlp.traces(priced_turn("woken")))
    frozen.wait_for_invocations(trace_id=otlp.trace_id("woken"))
    frozen.drain()
    assert frozen.invocations(trace_id=otlp.trace_id("frozen")) == taken_over
    assert frozen.metric("tracegrade_evaluations_total", evaluator="gate", outcome="fail") == 0
    other.start()


def test_postgresql_can_crash_under_load(replicas, postgres):
    def send(number):
        body = otlp.traces(priced_turns(f"load {number}", 5, wrong_every=5, version="load"))

        def accepted():
            statuses.append(status := replicas[number % 2].post(body).status)
            return status == 200

        wait_for(accepted)

    statuses = []
    with ThreadPoolExecutor(3) as senders:
        sending = [senders.submit(send, number) for number in range(30)]
        replicas[0].wait_for_invocations(version="load")
        postgres.stop()
        try:
            sending += [senders.submit(send, number) for number in range(30, 40)]
            wait_for(lambda: 503 in statuses and replicas[0].get("/readyz").status == 503)
        finally:
            postgres.start()
        for each in sending:
            each.result()
    let_leases_run_out(replicas[0].store)
    replicas[0].wait_for_invocations(200, version="load")
    assert set(statuses) == {200, 503}
    found = replicas[1].invocations(version="load")
    assert len(found) == len({each["trace_id"] for each in found}) == 200
    assert total(replicas, "worker_restarts_total") == 0
