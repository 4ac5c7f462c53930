"""Opens a store, bringing its schema up to date."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from tracegrade.errors import InputError
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.file_modes import tighten
from tracegrade.store.schema import key_of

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


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("tracegrade_version"):
        return None
    revision: str | None = connection.exec_driver_sql("SELECT version_num FROM tracegrade_version").scalar()
    return revision
