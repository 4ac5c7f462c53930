"""A short form of a large turn, which later turns read in its place."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for name in ("abridged", "digest"):
        op.add_column("invocations", sa.Column(name, sa.LargeBinary))
