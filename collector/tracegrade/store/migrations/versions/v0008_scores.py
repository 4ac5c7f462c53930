"""Scores from outside that wait for their invocation, and the names in use."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "scores",
        sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("target", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("given_at", "received_at", "due_at")),
        sa.Column("tried", sa.Boolean, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("scores_by_target", "scores", ["target"])
    op.create_index("scores_by_due", "scores", ["due_at"])
    op.create_index("scores_by_arrival", "scores", ["tried", "received_at"])
    op.create_table(
        "score_names", sa.Column("name", sa.Text, primary_key=True), sa.Column("seen_at", sa.Double, nullable=False)
    )
