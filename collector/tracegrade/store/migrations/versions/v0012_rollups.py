"""One rollup for each release and model in place of one for each measure, and more columns to find invocations by.

The columns stay empty here, so that a large store opens quickly. The service fills them as it runs.
"""

import hashlib
from collections import defaultdict

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    rollups = op.create_table(
        "rollups",
        sa.Column("seconds", sa.Integer, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("series_key", sa.BigInteger, primary_key=True),
        *(sa.Column(name, sa.Text) for name in ("service", "environment", "agent", "release", "model")),
        sa.Column("sums", sa.LargeBinary, nullable=False),
        sa.Column("groups", sa.LargeBinary),
    )
    _copy_figures(rollups)
    op.drop_table("figures")

    op.add_column("invocations", sa.Column("user_key", sa.BigInteger))
    for name in ("release", "model", "failures", "attributes"):
        op.add_column("invocations", sa.Column(name, sa.Text))
    op.add_column("invocations", sa.Column("topic", sa.Integer))
    for name, columns, condition in (
        ("invocations_by_user", ["user_key", "started_at"], sa.text("user_key IS NOT NULL")),
        ("invocations_to_index", ["started_at"], sa.text("attributes IS NULL")),
    ):
        op.create_index(name, "invocations", columns, sqlite_where=condition, postgresql_where=condition)
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE INDEX invocations_failed ON invocations (failed, coalesce(backfill_at, received_at), backfill_at,"
            " received_at, service_key, service, environment, agent, release, model, session_key, user_key, trace_id,"
            " span_id, failures) WHERE failed = 1"
        )


def _copy_figures(rollups: sa.Table) -> None:
    connection, labels = op.get_bind(), ("service", "environment", "agent", "release")
    figures = sa.table("figures", *map(sa.column, ("seconds", "start", *labels, "name", "count", "passed", "total")))
    for seconds, start in connection.execute(sa.select(figures.c.seconds, figures.c.start).distinct()).all():
        measures: dict[tuple[str | None, ...], dict[str, object]] = defaultdict(dict)
        query = sa.select(figures).where(figures.c.seconds == seconds, figures.c.start == start)
        for _, _, *values, name, count, passed, total in connection.execute(query):
            measures[tuple(values)][name] = count, passed, total
        rows = [
            {
                "seconds": seconds,
                "start": start,
                "series_key": _key_of([*values, None]),
                **dict(zip(labels, values, strict=True)),
                "sums": msgspec.msgpack.encode({"measures": own}),
            }
            for values, own in measures.items()
        ]
        connection.execute(rollups.insert(), rows)


def _key_of(labels: list[str | None]) -> int:
    return int.from_bytes(hashlib.blake2b(msgspec.json.encode(labels), digest_size=8).digest(), signed=True)
