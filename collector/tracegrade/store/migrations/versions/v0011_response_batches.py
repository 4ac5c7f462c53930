"""The model calls of ordinary traces, in one row for each batch."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "response_batches",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("service_key", "scope_key", "since", "until")),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("response_batches_by_time", "response_batches", ["service_key", "until"])
    op.create_index("response_batches_by_expiry", "response_batches", ["expires_at"])
