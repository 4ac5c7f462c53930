import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.programs import free_port
from tracegrade.errors import InputError
from tracegrade.store.database import Database
from tracegrade.store.migrate import REVISIONS, migrate, open_store
from tracegrade.store.schema import duties, metadata


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # SQLite cannot reflect one.
def test_the_migrations_build_the_schema_that_the_code_uses(database):
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "tracegrade_version"})
        assert compare_metadata(context, metadata) == []


def test_processes_that_start_together_migrate_safely(store_url):
    program = f"from tracegrade.store.migrate import open_store; open_store({store_url!r})"
    with ProcessPoolExecutor(3, get_context("spawn")) as processes:
        assert list(processes.map(exec, [program] * 3, [{}] * 3)) == [None] * 3


def test_a_failed_migration_leaves_the_store_as_it_was(store_url):
    database = Database(store_url)
    with database.writing() as connection:
        connection.exec_driver_sql("CREATE TABLE invocations (theirs INTEGER)")
    with pytest.raises(InputError, match="already exists"):
        open_store(store_url)
    with database.reading() as connection:
        assert sa.inspect(connection).get_table_names() == ["invocations"]
    database.close()


def test_a_store_from_a_newer_version_is_refused(database, store_url):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE tracegrade_version SET version_num = '9999'")
    with pytest.raises(InputError, match=r"schema 9999.*upgrade tracegrade"):
        open_store(store_url)


def test_a_command_upgrades_a_store_only_once_the_older_service_is_gone(store_url, monkeypatch):
    old = Database(store_url)
    migrate(old, "0005")
    with old.writing() as connection:
        connection.execute(duties.insert().values(name="retention", holder=1, until=time.time() + 15))

    def lease_for(seconds):
        with old.writing() as connection:
            connection.execute(duties.update().values(until=time.time() + seconds))

    def revision():
        with old.reading() as connection:
            return connection.exec_driver_sql("SELECT version_num FROM tracegrade_version").scalar()

    with monkeypatch.context() as patched:
        patched.setattr(time, "sleep", lambda _: lease_for(15))
        with pytest.raises(InputError, match="an older tracegrade service is using"):
            open_store(store_url, create=False)
    assert revision() == "0005"
    lease_for(0.5)  # As a stopped service leaves it.
    open_store(store_url, create=False).close()
    assert revision() == REVISIONS[-1]
    old.close()


@pytest.mark.parametrize("url", ["store.db", "mysql://host/db", "sqlite://", "sqlite://store.db", "sqlite:///:memory:"])
def test_a_url_that_is_no_store_says_what_one_looks_like(url):
    with pytest.raises(InputError, match="sqlite:///PATH or postgresql://"):
        open_store(url)


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("Some notes. " * 100)
    with pytest.raises(InputError, match=r"notes\.txt.*not a database"):
        open_store(f"sqlite:///{notes}")
    assert notes.read_text() == "Some notes. " * 100


def test_a_server_that_is_down_is_named_without_its_password():
    with pytest.raises(InputError, match="cannot open the store postgresql://me") as error:
        open_store(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    assert "hunter2" not in str(error.value)
