"""Projects, reviews, and the indexes of runs and trials, which are filled when first needed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _run_id() -> sa.Column[str]:
    return sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True)


def upgrade() -> None:
    op.add_column("runs", sa.Column("project", sa.Text, nullable=False, server_default=""))
    op.add_column("events", sa.Column("trial", sa.Integer))
    has_trial = sa.text("trial IS NOT NULL")
    op.create_index(
        "events_by_trial",
        "events",
        ["run_id", "trial", "sequence"],
        sqlite_where=has_trial,
        postgresql_where=has_trial,
    )
    op.create_table(
        "run_index",
        _run_id(),
        sa.Column("benchmark", sa.Text, nullable=False),
        sa.Column("state", sa.Integer, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
    )
    op.create_table("run_agents", _run_id(), sa.Column("name", sa.Text, primary_key=True))
    op.create_table(
        "run_labels",
        _run_id(),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "trial_index",
        _run_id(),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("case_number", sa.Integer, nullable=False),
        sa.Column("repeat", sa.Integer, nullable=False),
        sa.Column("outcome", sa.Integer, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("went_wrong", sa.Integer, nullable=False),
        sa.Column("tags", sa.Text, nullable=False),
        sa.Column("question", sa.BigInteger, nullable=False),
        sa.Column("work", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reviews",
        sa.Column("origin", sa.Text, primary_key=True),
        sa.Column("work", sa.BigInteger, primary_key=True),
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Column("case_id", sa.Text),
        sa.Column("decides_trial", sa.Boolean, nullable=False),
        sa.Column("review", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "memos",
        _run_id(),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("edition", sa.Text, nullable=False),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "grants",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("project", sa.Text, primary_key=True),
    )
