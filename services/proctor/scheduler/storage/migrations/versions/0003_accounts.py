"""What workers have reserved and settled."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("runs", sa.Column("settled_usd", sa.Double, nullable=False, server_default="0"))
    op.execute("UPDATE runs SET settled_usd = spent_usd")
    op.create_table(
        "holders",
        sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("spent_usd", sa.Double, nullable=False),
        sa.Column("reserved_usd", sa.Double, nullable=False),
        sa.Column("expiry", sa.Double, nullable=False),
    )
