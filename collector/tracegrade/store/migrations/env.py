"""Runs the migrations inside the transaction that `tracegrade.store.migrate` opened."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], transactional_ddl=True, version_table="tracegrade_version"
)
context.run_migrations()
