"""The store's tables. Values are protobuf messages, and other columns exist for queries."""

import sqlalchemy as sa

REVISION = "0003"  # of the newest migration

metadata = sa.MetaData()

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),  # the order of creation
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("request_id", sa.Text, unique=True),
    sa.Column("request_digest", sa.Text, nullable=False),
    sa.Column("run", sa.LargeBinary, nullable=False),
    sa.Column("ended", sa.Boolean, nullable=False, index=True),
    sa.Column("cancel_requested", sa.Boolean, nullable=False),
    sa.Column("isolated", sa.Boolean, nullable=False),
    sa.Column("spec", sa.LargeBinary, nullable=False),  # with the values that `run` hides
    sa.Column("spent_usd", sa.Double, nullable=False),  # from step results and charges
    sa.Column("finished_trials", sa.Integer, nullable=False),
    sa.Column("last_sequence", sa.BigInteger, nullable=False),
    sa.Column("lease_epoch", sa.Integer, nullable=False),
    sa.Column("lease_expiry", sa.Double, nullable=False),
    sa.Column("submitter", sa.Text, nullable=False, server_default=""),
    # The encrypted spec; if set, `spec` hides the values too.
    sa.Column("sealed_spec", sa.LargeBinary),
    # Takeovers since the run last had a result.
    sa.Column("idle_takeovers", sa.Integer, nullable=False, server_default="0"),
    # The total that the run's holders have reported spending.
    sa.Column("settled_usd", sa.Double, nullable=False, server_default="0"),
)

steps = sa.Table(
    "steps",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("result", sa.LargeBinary, nullable=False),
    sa.Column("scored", sa.Boolean, nullable=False),
)

trials = sa.Table(
    "trials",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("trial", sa.LargeBinary, nullable=False),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("sequence", sa.BigInteger, primary_key=True),
    sa.Column("event", sa.LargeBinary, nullable=False),
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("verdict", sa.LargeBinary, nullable=False),
)

# The spend of each start of a long step. The run's `spent_usd` already includes it.
charges = sa.Table(
    "charges",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("start_id", sa.Text, primary_key=True),
    sa.Column("usd", sa.Double, nullable=False),
)

# Each worker's share of a run's account. The run's `settled_usd` already includes its spend.
holders = sa.Table(
    "holders",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("spent_usd", sa.Double, nullable=False),
    sa.Column("reserved_usd", sa.Double, nullable=False),
    sa.Column("expiry", sa.Double, nullable=False),  # when the reservation lapses
)

# Each token's monthly spend. It is separate from `runs`, so deleting a run refunds nothing.
spending = sa.Table(
    "spending",
    metadata,
    sa.Column("submitter", sa.Text, primary_key=True),
    sa.Column("month", sa.Text, primary_key=True),
    sa.Column("usd", sa.Double, nullable=False),
)

# One row with this store's id, which marks the artifact storage that the store uses.
identity = sa.Table("identity", metadata, sa.Column("id", sa.Text, primary_key=True))
