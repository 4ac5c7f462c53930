"""What the limits on a trace need to know of each part."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("parts", sa.Column("spans", sa.Integer, nullable=False, server_default="0"))
    op.add_column("parts", sa.Column("cut", sa.Boolean, nullable=False, server_default=sa.false()))
