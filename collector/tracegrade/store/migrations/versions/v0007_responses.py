"""The model calls of each kept part, by which copies in other traces are found."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    numbers = ("key", "id_key", "usage_key", "scope_key", "started_at", "ended_at")
    op.create_table(
        "responses",
        sa.Column("trace_id", sa.LargeBinary, primary_key=True),
        sa.Column("service_key", sa.BigInteger, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in numbers),
        sa.Column("alone", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("responses_by_key", "responses", ["key", "ended_at"])
