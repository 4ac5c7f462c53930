import time

from tests.support.otlp import trace_id
from tracegrade.config import Config
from tracegrade.service.retention import Sweeper
from tracegrade.store import review_queues
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.record import Record
from tracegrade.store.review_queues import ReviewQueue, ReviewQueues, matching_ids
from tracegrade.workflows.forget.erasure import forget
from tracegrade_evals import Invocation


def test_a_full_queue_goes_on_in_another_and_only_the_latest_are_kept(database, monkeypatch):
    for name, value in (("MAX_LENGTH", 3), ("_KEPT", 2)):
        monkeypatch.setattr(review_queues, name, value)
    ids = tuple(f"{number:048x}" for number in range(5, 0, -1))
    with database.writing() as connection:
        Invocations(database).save(connection, [row_of(Record(invocation=Invocation(id=each))) for each in ids])
    first, cursor = matching_ids(database, Filter(), None)
    assert (first, matching_ids(database, Filter(), cursor)) == (ids[:3], (ids[3:], None))

    queues = ReviewQueues(database)
    a, b, c = (ReviewQueue(first, {}, back) for back in ("/a", "/b", "/c"))
    assert [queues.get(key) for key in [queues.add(each) for each in (a, b, a, c)]] == [a, None, a, c]


def test_a_queue_is_forgotten_with_what_it_names_and_expires_after_a_week(database):
    own, other = (f"{trace_id(name)}{1:016x}" for name in "ab")
    with database.writing() as connection:
        Invocations(database).save(connection, [row_of(Record(invocation=Invocation(id=own), received_at=1.0))])
    queues = ReviewQueues(database)
    opened = [((own,), {"text": "a name"}), ((), {"session_id": "s"}), ((other,), {})]
    keys = [queues.add(ReviewQueue(ids, query, "/invocations")) for ids, query in opened]
    forget(database, [bytes.fromhex(trace_id("a"))], "s")
    sweeper = Sweeper(database)
    sweeper.step(Config(), time.time() + 6 * 86_400)
    assert [queues.get(key) is not None for key in keys] == [False, False, True]
    sweeper.step(Config(), time.time() + 8 * 86_400)
    assert queues.get(keys[2]) is None
