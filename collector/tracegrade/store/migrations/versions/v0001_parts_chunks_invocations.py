"""The work queue, the received spans, and the invocations."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "parts",
        sa.Column("trace_id", sa.LargeBinary, primary_key=True),
        sa.Column("service_key", sa.BigInteger, primary_key=True),
        sa.Column("state", sa.SmallInteger, nullable=False),
        sa.Column("wake_at", sa.Double, nullable=False),
        sa.Column("first_at", sa.Double, nullable=False),
        sa.Column("last_at", sa.Double, nullable=False),
        sa.Column("has_root", sa.Boolean, nullable=False),
        sa.Column("has_agent", sa.Boolean, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("lease", sa.BigInteger),
        sa.Column("attempts", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("parts_by_wake", "parts", ["state", "wake_at"])
    op.create_table(
        "chunks",
        sa.Column("trace_id", sa.LargeBinary, primary_key=True),
        sa.Column("service_key", sa.BigInteger, primary_key=True),
        sa.Column("digest", sa.BigInteger, primary_key=True),
        sa.Column("is_logs", sa.Boolean, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "invocations",
        sa.Column("trace_id", sa.LargeBinary, primary_key=True),
        sa.Column("span_id", sa.LargeBinary, primary_key=True),
        sa.Column("service_key", sa.BigInteger, nullable=False),
        sa.Column("session_key", sa.BigInteger),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("received_at", sa.Double, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("needs_earlier", sa.Boolean, nullable=False),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("service", sa.Text),
        sa.Column("environment", sa.Text),
        sa.Column("agent", sa.Text),
        sa.Column("version", sa.Text),
        sa.Column("verdicts", sa.Text, nullable=False),
        sa.Column("tools", sa.Text, nullable=False),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
    op.create_index("invocations_by_start", "invocations", ["started_at"])
    op.create_index("invocations_by_service", "invocations", ["service_key", "started_at"])
    op.create_index("invocations_by_failure", "invocations", ["failed", "started_at"])
    op.create_index("invocations_by_session", "invocations", ["session_key", "started_at"])
