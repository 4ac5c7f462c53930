"""The detectors' feed and state, regressions, and figures that outlive the traces."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_index("invocations_by_arrival", "invocations", ["service_key", "received_at"])
    op.create_table(
        "duties",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("holder", sa.BigInteger, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
    )
    op.create_table(
        "feed",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "monitors",
        sa.Column("subject_key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("standing", sa.LargeBinary, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "regressions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("service_key", sa.BigInteger, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.Column("detected_at", sa.Double, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("regressions_by_state", "regressions", ["active", "detected_at"])
    op.create_table(
        "figures",
        sa.Column("seconds", sa.Integer, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("series_key", sa.BigInteger, primary_key=True),
        sa.Column("service", sa.Text),
        sa.Column("environment", sa.Text),
        sa.Column("agent", sa.Text),
        sa.Column("release", sa.Text),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("count", sa.BigInteger, nullable=False),
        sa.Column("passed", sa.BigInteger, nullable=False),
        sa.Column("total", sa.Double, nullable=False),
    )
