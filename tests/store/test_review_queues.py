from tracegrade.store import review_queues
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.record import Record
from tracegrade.store.review_queues import ReviewQueue, ReviewQueues, matching_ids
from tracegrade_evals import Invocation


def test_a_full_queue_goes_on_in_another_and_only_the_latest_are_kept(database, monkeypatch):
    for name, value in (("MAX_LENGTH", 3), ("_PAGE_SIZE", 2), ("_KEPT", 2)):
        monkeypatch.setattr(review_queues, name, value)
    ids = tuple(f"{number:048x}" for number in range(5, 0, -1))
    with database.writing() as connection:
        Invocations(database).save(connection, [row_of(Record(invocation=Invocation(id=each))) for each in ids])
    first, cursor = matching_ids(database, Filter(), None)
    assert (first, matching_ids(database, Filter(), cursor)) == (ids[:3], (ids[3:], None))

    queues = ReviewQueues(database)
    a, b, c = (ReviewQueue(first, {}, back) for back in ("/a", "/b", "/c"))
    assert [queues.get(key) for key in [queues.add(each) for each in (a, b, a, c)]] == [a, None, a, c]
