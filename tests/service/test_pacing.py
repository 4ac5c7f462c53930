import asyncio
import time
from types import SimpleNamespace

import pytest

from tests.support import otlp
from tests.support.pipeline import GRACE, Pipeline
from tests.support.turns import quote
from tracegrade.assembly.observation import observation_of
from tracegrade.config import Config
from tracegrade.grading import processor
from tracegrade.ingest import commit as ingest
from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.ingest.otlp.request import Request
from tracegrade.service.workers import worker
from tracegrade.store import score_queue
from tracegrade.store.record import Record
from tracegrade_evals import Invocation


@pytest.fixture(autouse=True)
def leave_the_garbage_collector_alone(monkeypatch):
    monkeypatch.setattr(worker, "gc", SimpleNamespace(freeze=lambda: None, set_threshold=lambda *_: None))


@pytest.mark.parametrize("senders", [1, 2, 10])
def test_senders_that_all_wait_for_an_answer_are_not_held_for_more(database, monkeypatch, senders):
    monkeypatch.setattr(ingest, "_GATHER_SECONDS", 3600)

    async def send_in_rounds():
        receiver = ingest.Ingest(database, Config())
        for turn in range(3):
            requests = [Request(Signal.TRACES, otlp.traces(quote((turn, each)))) for each in range(senders)]
            await asyncio.wait_for(asyncio.gather(*map(receiver.accept, requests)), 30)

    asyncio.run(send_in_rounds())
    assert Pipeline(database).leases.backlog(0).total == 3 * senders


def test_a_worker_pauses_for_what_its_batch_left_of_the_time_to_gather(database, store_url, monkeypatch):
    Pipeline(database).send(quote("a"))
    clock, pauses = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(worker, "time", SimpleNamespace(time=time.time, monotonic=lambda: clock.now))

    def send(report):
        clock.now += 0.1 if report.tally else 0

    def poll(seconds):
        pauses.append(seconds)
        return len(pauses) == 2

    worker.work(SimpleNamespace(send=send, poll=poll), store_url, Config())
    assert pauses == [0, pytest.approx(worker._GATHER_SECONDS - 0.1)]


@pytest.mark.parametrize(
    ("waits", "left"),
    [
        pytest.param([1.9], 1, id="the first worker keeps up"),
        pytest.param([2.1], 0, id="it has fallen behind"),
        pytest.param([2.1, 1, 0.5, 0.1, 0], 0, id="until the queue is empty"),
    ],
)
def test_a_standby_works_only_once_the_queue_falls_behind(database, store_url, monkeypatch, waits, left):
    pipeline, now = Pipeline(database), time.time()
    for wait in waits:
        pipeline.now = now - GRACE - wait
        pipeline.send(quote(wait))
    monkeypatch.setattr(processor, "BATCH_PARTS", 2)
    monkeypatch.setattr(worker, "time", SimpleNamespace(time=lambda: now, monotonic=lambda: 0.0))
    polls = iter(range(10, -1, -1))

    def poll(_):
        if (remaining := next(polls)) == 3:  # By now it stands by again, and leaves this one to the first worker.
            pipeline.now = now - GRACE
            pipeline.send(quote("later"))
        return not remaining

    worker.work(SimpleNamespace(send=lambda _: None, poll=poll), store_url, Config(), standby=True)
    assert pipeline.leases.backlog(now).total == left + 1


def test_a_worker_keeps_up_with_more_messages_than_the_detectors_read_at_once(database, store_url, monkeypatch):
    observed = score_queue.Observed(
        [observation_of(Record(invocation=Invocation(service="shop"), received_at=time.time()), [], first=True)]
    )
    with database.writing() as connection:
        for _ in range(3 * score_queue._MAX_MESSAGES_PER_READ):
            score_queue.post(connection, observed)
    monkeypatch.setattr(worker, "time", SimpleNamespace(time=time.time, monotonic=lambda: 0.0))
    told_to_stop = iter([False, True])
    worker.work(SimpleNamespace(send=lambda _: None, poll=lambda _: next(told_to_stop)), store_url, Config())
    assert score_queue.waiting(database) == 0
