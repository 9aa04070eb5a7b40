"""Runs with their steps, trials and events, and judges' verdicts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("request_id", sa.Text, unique=True),
        sa.Column("request_digest", sa.Text, nullable=False),
        sa.Column("run", sa.LargeBinary, nullable=False),
        sa.Column("ended", sa.Boolean, nullable=False, index=True),
        sa.Column("cancel_requested", sa.Boolean, nullable=False),
        sa.Column("isolated", sa.Boolean, nullable=False),
        sa.Column("spec", sa.LargeBinary, nullable=False),  # with the secrets that `run` hides
        sa.Column("spent_usd", sa.Double, nullable=False),
        sa.Column("finished_trials", sa.Integer, nullable=False),
        sa.Column("last_sequence", sa.BigInteger, nullable=False),
        sa.Column("lease_epoch", sa.Integer, nullable=False),
        sa.Column("lease_expiry", sa.Double, nullable=False),
    )
    op.create_table(
        "verdicts",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("verdict", sa.LargeBinary, nullable=False),
    )
    scored = sa.Column("scored", sa.Boolean, nullable=False)
    _create_part_of_run("steps", "name", sa.Text, "result", scored)
    _create_part_of_run("trials", "number", sa.Integer, "trial")
    _create_part_of_run("events", "sequence", sa.BigInteger, "event")


def _create_part_of_run(table: str, key: str, key_type: Any, message: str, *more: Any) -> None:
    op.create_table(
        table,
        sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column(key, key_type, primary_key=True),
        sa.Column(message, sa.LargeBinary, nullable=False),
        *more,
    )
