"""Opens a store, bringing its schema up to date."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from tracegrade.errors import InputError
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.file_modes import tighten
from tracegrade.store.leases import LEADER_LEASE_SECONDS
from tracegrade.store.schema import duties, key_of

_SCRIPTS = Path(__file__).with_name("migrations")
# Read from the file names, as importing Alembic would slow every start.
REVISIONS = sorted(path.name[1:5] for path in (_SCRIPTS / "versions").glob("v[0-9]*.py"))


def open_store(url: str, *, create: bool = True) -> Database:
    """Without `create`, a store that does not exist is an error rather than an empty result."""
    database = Database(url)
    try:
        if database.path and not create and not database.path.exists():
            raise InputError(f"there is no store at {database.path}")
        if database.path:
            database.path.parent.mkdir(parents=True, exist_ok=True)
            tighten(database.path)
        with database.reading() as connection:
            revision = _revision(connection)
        if revision is None and not create:
            raise InputError(f"{database.name} is not a tracegrade store")
        # `serve` goes ahead, because a rolling update stops the old replicas only once a new one is ready.
        if not create and revision in REVISIONS[:-1] and _in_use(database, revision):
            raise InputError(
                f"an older tracegrade service is using {database.name}, and upgrading the store would break it; "
                "stop the service first, or use its version"
            )
        if revision != REVISIONS[-1]:
            migrate(database)
    except (StoreUnavailableError, OSError) as error:
        database.close()
        raise InputError(f"cannot open the store {database.name}: {error}") from error
    except InputError:
        database.close()
        raise
    return database


@contextmanager
def existing_store(url: str, advice: str = "") -> Iterator[Database]:
    """For a command, which reports a failing store rather than wait for it."""
    with closing(open_store(url, create=False)) as database:
        try:
            yield database
        except StoreUnavailableError as error:
            raise InputError(". ".join(filter(None, (f"the store {database.name} failed: {error}", advice)))) from error


def migrate(database: Database, target: str = REVISIONS[-1]) -> None:
    """Run the migrations in one transaction, so that a failure leaves the store as it was."""
    from alembic import command
    from alembic.config import Config

    with database.writing() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key_of(b"tracegrade migrations"))))
        revision = _revision(connection)
        if revision is not None and revision not in REVISIONS:
            raise InputError(
                f"the store {database.name} has schema {revision}, and this version of tracegrade knows only up to "
                f"{REVISIONS[-1]}; upgrade tracegrade"
            )
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
        command.upgrade(config, target)


def _in_use(database: Database, revision: str) -> bool:
    """Say whether a service renews a leader lease under this schema. A stopped one's lease is waited out."""
    first = None
    while True:
        with database.reading() as connection:
            if _revision(connection) != revision or not sa.inspect(connection).has_table(duties.name):
                return False
            until = connection.scalar(sa.select(sa.func.max(duties.c.until))) or 0
        if not 0 < until - time.time() < 2 * LEADER_LEASE_SECONDS:
            return False
        first = first or until
        if until > first:
            return True
        time.sleep(0.2)


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("tracegrade_version"):
        return None
    revision: str | None = connection.exec_driver_sql("SELECT version_num FROM tracegrade_version").scalar()
    return revision
