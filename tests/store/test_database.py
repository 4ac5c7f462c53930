import sqlite3
from contextlib import closing

import psycopg
import pytest
from click.testing import CliRunner

from tests.support import otlp
from tests.support.postgres import pgbouncer
from tests.support.service import Service
from tests.support.turns import quote
from tracegrade.cli import main
from tracegrade.store.database import Database
from tracegrade.store.migrate import open_store

SHOW_TIMEOUT = "SHOW idle_in_transaction_session_timeout"


@pytest.mark.parametrize(
    "command",
    [
        "serve --grpc-port 0 --http-port 0 --web-port 0",
        "score t.pb",
        "export --eval-set-id a --out out --store sqlite:///tracegrade.db",
    ],
)
def test_a_command_refuses_an_old_sqlite_before_it_makes_a_store(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.pb").write_bytes(otlp.traces(quote("a")))
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    done = CliRunner().invoke(main, command.split())
    assert (done.exit_code, "needs 3.35 or newer; use a Python" in done.stderr) == (2, True), done.output
    assert not (tmp_path / "tracegrade.db").exists()
    Database("postgresql://test@127.0.0.1/unused").close()


def test_a_session_that_a_pooler_shares_is_left_as_it_was(postgres):
    with pgbouncer(postgres, pool_size=1) as url, closing(open_store(url)) as database:
        for _ in range(10):
            with database.writing() as connection:
                assert connection.exec_driver_sql(SHOW_TIMEOUT).scalar() == "10s"
                connection.exec_driver_sql("DELETE FROM duties")
        with database.reading() as reader, psycopg.connect(url) as other:
            reader.exec_driver_sql("SELECT * FROM duties")
            assert other.execute(SHOW_TIMEOUT).fetchone() == ("0",)
            assert other.execute("SELECT name FROM pg_prepared_statements").fetchall() == []
            assert other.execute("SELECT objid FROM pg_locks WHERE locktype = 'advisory'").fetchall() == []


def test_the_service_migrates_takes_and_grades_behind_a_transaction_pooler(postgres, tmp_path):
    with pgbouncer(postgres, pool_size=2) as url, Service(tmp_path, store=url) as service:
        assert {service.post(otlp.traces(quote(f"t{number}"))).status for number in range(30)} == {200}
        assert len(service.wait_for_invocations(30)) == 30
        assert "prepared statement" not in service.log
