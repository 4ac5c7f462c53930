import psycopg
import pytest

from tests.support.programs import wait_for
from tracegrade.errors import InputError
from tracegrade.store.leases import LeaderLease, Leadership
from tracegrade.store.locks import end_stalled_transactions, service_lock
from tracegrade.store.migrate import open_store

TAKE = "INSERT INTO duties (name, holder, until) VALUES (%s, 1, 0)"


def test_a_replica_that_stops_within_a_batch_of_statements_loses_its_locks(postgres):
    url = postgres.new_database()
    database = open_store(url)
    stalled = psycopg.connect(url, application_name="tracegrade")
    with psycopg.connect(url, application_name="psql") as stranger:
        stranger.execute(TAKE, ["theirs"])
        stalled.execute("SET idle_in_transaction_session_timeout = '200ms'")
        # What executemany() has sent before its last message.
        stalled.pgconn.enter_pipeline_mode()
        stalled.pgconn.send_query_params((TAKE % "'detect'").encode(), None)
        stalled.pgconn.send_flush_request()
        stalled.pgconn.flush()
        assert end_stalled_transactions(database) == 0
        assert wait_for(lambda: end_stalled_transactions(database, 0.5), seconds=10) == 1
        assert LeaderLease(database, "detect").claim(1) is Leadership.ACQUIRED
    stalled.close()
    database.close()


def test_a_second_service_is_refused_even_through_a_symbolic_link(tmp_path):
    store, link = tmp_path / "store.db", tmp_path / "link.db"
    store.touch()
    link.symlink_to(store)
    with service_lock(store), pytest.raises(InputError, match="another tracegrade service"), service_lock(link):
        pass
    with service_lock(link):
        pass
