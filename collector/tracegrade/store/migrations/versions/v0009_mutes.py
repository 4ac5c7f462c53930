"""Mutes, from the API and from the config."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "mutes",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("added", "configured", "applied")),
        sa.Column("changed_at", sa.Double, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
