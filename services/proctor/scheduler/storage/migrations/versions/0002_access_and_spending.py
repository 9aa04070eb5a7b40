"""Submitters and their spending, sealed specs, and the charges of steps that are under way."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("runs", sa.Column("submitter", sa.Text, nullable=False, server_default=""))
    op.add_column("runs", sa.Column("sealed_spec", sa.LargeBinary))
    op.add_column(
        "runs", sa.Column("idle_takeovers", sa.Integer, nullable=False, server_default="0")
    )
    op.create_table(
        "charges",
        sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("step", sa.Text, primary_key=True),
        sa.Column("start_id", sa.Text, primary_key=True),
        sa.Column("usd", sa.Double, nullable=False),
    )
    op.create_table(
        "spending",
        sa.Column("submitter", sa.Text, primary_key=True),
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("usd", sa.Double, nullable=False),
    )
    op.create_table("identity", sa.Column("id", sa.Text, primary_key=True))
