import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from tracegrade.config.model import Limits
from tracegrade.store.compression import HEADER_BYTES, pack, unpack, unpacked_size, zstd
from tracegrade.store.database import StoreUnavailableError
from tracegrade.store.inbox import Arrival, Inbox
from tracegrade.store.migrate import open_store
from tracegrade.store.schema import parts


def one_span(trace, body):
    return Arrival((trace.to_bytes(16), 1), 1.0, body, len(body), False, True, True, 1, False)


def spans_by_part(database):
    with database.reading() as connection:
        return connection.execute(sa.select(parts.c.spans).order_by(parts.c.trace_id)).scalars().all()


def test_a_second_delivery_among_new_chunks_loses_none_and_counts_once(database):
    inbox = Inbox(database, 0, 0)
    inbox.add([one_span(2, b"first")])
    inbox.add([one_span(1, b"first"), one_span(2, b"first"), one_span(2, b"second"), one_span(3, b"first")])
    assert spans_by_part(database) == [1, 2, 1]


def test_replicas_given_the_same_chunks_in_any_order_do_not_deadlock(database):
    inbox, together = Inbox(database, 0, 0), threading.Barrier(3, timeout=30)

    def deliver(trace, seed):
        arrivals = [one_span(trace, b"%d" % number) for number in range(200)]
        random.Random(seed).shuffle(arrivals)
        together.wait()
        return inbox.add(arrivals)

    with ThreadPoolExecutor(3) as threads:
        for trace in range(8):
            assert list(threads.map(deliver, [trace] * 3, range(3))) == [set()] * 3
    assert spans_by_part(database) == [200] * 8


def test_a_batch_that_postgresql_refuses_midway_is_undone_and_leaves_the_logging_to_its_caller(postgres, caplog):
    with closing(open_store(postgres.new_database())) as database:
        with database.writing() as connection:
            connection.exec_driver_sql(
                "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;"
                "CREATE TRIGGER full_disk BEFORE INSERT ON chunks FOR EACH ROW WHEN (length(NEW.body) > 100) "
                "EXECUTE FUNCTION refuse()"
            )
        inbox = Inbox(database, 0, 0)
        for _ in range(5):
            with pytest.raises(StoreUnavailableError, match="disk_full"):
                inbox.add([one_span(trace, b"private" * (trace + 1)) for trace in range(500)])
        assert inbox.read([((0).to_bytes(16), 1)]).popitem()[1].span_chunks == []
    assert caplog.text == ""


def test_a_chunk_over_a_limit_is_left_out_whether_its_part_is_new_or_not(database):
    inbox = Inbox(database, 0, 0, Limits(trace_spans=2, trace_bytes=1024))
    assert inbox.add([one_span(1, b"first"), one_span(1, b"second")]) == set()
    assert inbox.add([one_span(1, b"third"), one_span(2, b"first")]) == {b"third"}
    assert inbox.add([one_span(2, b"second"), one_span(3, bytes(1025))]) == {bytes(1025)}
    assert spans_by_part(database) == [2, 2, 0]


@pytest.mark.parametrize("size", [1, 100, 3 << 20])
def test_what_is_packed_tells_its_size_and_is_unpacked_whole_or_not_at_all(size):
    data = random.Random(0).randbytes(size)
    assert (unpacked_size(pack(data)[:HEADER_BYTES]), unpack(pack(data))) == (size, data)
    with pytest.raises(zstd.ZstdError):
        unpack(pack(data)[:-1])
