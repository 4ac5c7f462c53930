"""The time of a backfilled invocation, and indexes on the time that an invocation is filed under.

No row is rewritten: all that was stored before was counted under its arrival, and stays there.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("invocations", sa.Column("backfill_at", sa.Double))
    filed_at = sa.text("coalesce(backfill_at, received_at)")
    op.create_index("invocations_by_time", "invocations", [filed_at])
    op.create_index("invocations_by_service_time", "invocations", ["service_key", filed_at])
