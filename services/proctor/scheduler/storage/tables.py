"""The store's tables. Values are protobuf messages, and other columns exist for queries."""

import sqlalchemy as sa

REVISION = "0004"  # of the newest migration

metadata = sa.MetaData()


def _run_id() -> sa.Column[str]:
    return sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id"), primary_key=True)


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
    sa.Column("project", sa.Text, nullable=False, server_default=""),
)

steps = sa.Table(
    "steps",
    metadata,
    _run_id(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("result", sa.LargeBinary, nullable=False),
    sa.Column("scored", sa.Boolean, nullable=False),
)

trials = sa.Table(
    "trials",
    metadata,
    _run_id(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("trial", sa.LargeBinary, nullable=False),
)

events = sa.Table(
    "events",
    metadata,
    _run_id(),
    sa.Column("sequence", sa.BigInteger, primary_key=True),
    sa.Column("event", sa.LargeBinary, nullable=False),
    sa.Column("trial", sa.Integer),  # set if the event tells of a trial's work in progress
)
HAS_TRIAL = sa.text("trial IS NOT NULL")
# `Postgres` adds the same condition. Naming its dialect here would import it, which is slow.
events_by_trial = sa.Index(
    "events_by_trial", events.c.run_id, events.c.trial, events.c.sequence, sqlite_where=HAS_TRIAL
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
    _run_id(),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("start_id", sa.Text, primary_key=True),
    sa.Column("usd", sa.Double, nullable=False),
)

# Each worker's share of a run's account. The run's `settled_usd` already includes its spend.
holders = sa.Table(
    "holders",
    metadata,
    _run_id(),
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

# The next four tables repeat what runs and trials say, for filters.
run_index = sa.Table(
    "run_index",
    metadata,
    _run_id(),
    sa.Column("benchmark", sa.Text, nullable=False),
    sa.Column("state", sa.Integer, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),  # the first in a chain of retries and rescores
)

run_agents = sa.Table(
    "run_agents", metadata, _run_id(), sa.Column("name", sa.Text, primary_key=True)
)

run_labels = sa.Table(
    "run_labels",
    metadata,
    _run_id(),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

trial_index = sa.Table(
    "trial_index",
    metadata,
    _run_id(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("case_id", sa.Text, nullable=False),
    sa.Column("case_number", sa.Integer, nullable=False),
    sa.Column("repeat", sa.Integer, nullable=False),
    sa.Column("outcome", sa.Integer, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("went_wrong", sa.Integer, nullable=False),  # 1 if it or an attempt did not pass
    sa.Column("tags", sa.Text, nullable=False),  # each between two line breaks
    sa.Column("question", sa.BigInteger, nullable=False),  # a fingerprint of what was asked
    sa.Column("work", sa.BigInteger, nullable=False),  # a fingerprint of what the agent did
    sqlite_with_rowid=False,
)

# A review belongs to an agent's work, which all the runs of one origin may share.
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("origin", sa.Text, primary_key=True),
    sa.Column("work", sa.BigInteger, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),  # a fingerprint of its criterion and author
    sa.Column("case_id", sa.Text),  # set only if several cases had the same work
    sa.Column("decides_trial", sa.Boolean, nullable=False),
    sa.Column("review", sa.LargeBinary, nullable=False),
)

# What the reporter has worked out about ended runs. It can always be worked out again.
memos = sa.Table(
    "memos",
    metadata,
    _run_id(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("edition", sa.Text, nullable=False),
    sa.Column("value", sa.LargeBinary, nullable=False),
)

# The artifacts that each project may read.
grants = sa.Table(
    "grants",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("project", sa.Text, primary_key=True),
)
