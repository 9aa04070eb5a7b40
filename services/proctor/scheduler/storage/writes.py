"""Writes by a run's owner. Each is a fenced write, which fails if the lease has been lost."""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from google.protobuf.timestamp_pb2 import Timestamp

from proctor.scheduler.spending.quotas import this_month
from proctor.scheduler.storage import grants, run_index, tables, trial_index
from proctor.scheduler.storage.database import NOW, add_dollars
from proctor.scheduler.storage.tables import runs
from proctor.v1.run_pb2 import Run, RunEvent
from proctor.v1.runner_pb2 import TaskRun
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, AgentResult, Answer, Attempt, TestReport, Trial

StepOutcome = AgentResult | TestReport | Attempt | Answer | TaskRun
_HELD = (
    runs.update()
    .where(runs.c.id == sa.bindparam("held"), runs.c.lease_epoch == sa.bindparam("epoch"))
    .where(~runs.c.ended)
    .returning(runs.c.cancel_requested, runs.c.last_sequence, runs.c.submitter)
    .returning(runs.c.spent_usd, runs.c.settled_usd, runs.c.project)
)
_RENEW = _HELD.values(lease_expiry=NOW + sa.bindparam("seconds"))
_REWRITE = _HELD.values(run=sa.bindparam("current"))
_END = _HELD.values(run=sa.bindparam("final"), ended=True)
_ADVANCE = _HELD.values(
    last_sequence=runs.c.last_sequence + sa.bindparam("events"),
    finished_trials=runs.c.finished_trials + sa.bindparam("trials"),
    spent_usd=runs.c.spent_usd + sa.bindparam("usd"),
    idle_takeovers=runs.c.idle_takeovers * sa.bindparam("still_idle"),
)
_CHARGE = sa.text(
    "INSERT INTO charges (run_id, step, start_id, usd) VALUES (:run_id, :step, :start_id, :usd) "
    "ON CONFLICT (run_id, step, start_id) DO UPDATE SET usd = charges.usd + excluded.usd"
)


@dataclass(frozen=True)
class Lease:
    """The right to write to a run. Taking a run over raises its epoch, which voids older leases."""

    run_id: str
    epoch: int
    idle_takeovers: int = 0  # takeovers since the run last had a result


class LeaseLost(Exception):
    pass


@dataclass
class Record:
    """Results and the events that report them. They are stored together, or not at all."""

    events: list[RunEvent] = field(default_factory=list)
    steps: dict[str, StepOutcome] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    spent_usd: float = 0
    # Each is a step name, a start id and the dollars to add.
    charges: list[tuple[str, str, float]] = field(default_factory=list)

    def add(self, more: "Record") -> None:
        self.events += more.events
        self.steps |= more.steps
        self.trials += more.trials
        self.charges += more.charges
        self.spent_usd += more.spent_usd


def _fenced_write(connection: sa.Connection, lease: Lease, change: Any, **values: object) -> Any:
    """Applies a change if the lease is still current. All of an owner's writes use this."""
    held = {"held": lease.run_id, "epoch": lease.epoch}
    if row := connection.execute(change, held | values).first():
        return row
    raise LeaseLost(lease.run_id)


def renew(connection: sa.Connection, lease: Lease, seconds: float) -> bool:
    """Returns whether someone wants the run cancelled."""
    return bool(_fenced_write(connection, lease, _RENEW, seconds=seconds).cancel_requested)


def end(connection: sa.Connection, lease: Lease, run: Run) -> None:
    append(connection, lease, Record([RunEvent(run_ended=run)]))
    _fenced_write(connection, lease, _END, final=run.SerializeToString())
    run_index.update_state(connection, run)


def rewrite(connection: sa.Connection, lease: Lease, run: Run) -> None:
    _fenced_write(connection, lease, _REWRITE, current=run.SerializeToString())


def append(connection: sa.Connection, lease: Lease, record: Record) -> None:
    count, still_idle = len(record.events), int(not (record.steps or record.trials))
    figures = {"trials": len(record.trials), "usd": record.spent_usd, "still_idle": still_idle}
    run, now = _fenced_write(connection, lease, _ADVANCE, events=count, **figures), Timestamp()
    now.GetCurrentTime()
    for sequence, event in enumerate(record.events, start=run.last_sequence - count + 1):
        event.run_id, event.sequence, event.spent_usd = lease.run_id, sequence, spent_by(run)
        event.time.CopyFrom(now)
    for table, rows in _rows(record).items():
        if rows:
            connection.execute(table.insert(), [{"run_id": lease.run_id, **row} for row in rows])
    if run.project and record.trials:
        digests = {digest for trial in record.trials for digest in grants.digests_in(trial)}
        grants.add(connection, run.project, digests)
    charges = [
        {"run_id": lease.run_id, "step": step, "start_id": start_id, "usd": usd}
        for step, start_id, usd in record.charges
    ]
    if charges:  # all at once, since the run's calls and its lease wait for this transaction
        connection.execute(_CHARGE, charges)
    beyond_settled = run.spent_usd - run.settled_usd
    charge_token(connection, run.submitter, min(record.spent_usd, beyond_settled))


def spent_by(row: Any) -> float:
    """Returns the larger of the run's two totals, because each can miss some calls.

    Results miss the calls of steps that were stopped. The account misses a lost worker's last
    calls.
    """
    return float(max(row.spent_usd, row.settled_usd))


def charge_token(connection: sa.Connection, submitter: str, usd: float) -> None:
    if submitter and usd > 0:
        add_dollars(connection, tables.spending, usd, submitter=submitter, month=this_month())


def _rows(record: Record) -> dict[sa.Table, list[dict[str, object]]]:
    return {
        tables.events: [
            {"sequence": each.sequence, "event": each.SerializeToString(), "trial": _working(each)}
            for each in record.events
        ],
        tables.trial_index: [trial_index.row_of(each) for each in record.trials],
        tables.trials: [
            {"number": each.number, "trial": each.SerializeToString()} for each in record.trials
        ],
        tables.steps: [
            {
                "name": name,
                "result": result.SerializeToString(),
                "scored": _is_settled(result),
            }
            for name, result in record.steps.items()
        ],
    }


def _working(event: RunEvent) -> int | None:
    """Returns the number of the trial whose work in progress the event tells of."""
    kind = event.WhichOneof("kind")
    if kind in ("step_progressed", "step_finished", "attempt_finished", "agent_stepped"):
        return getattr(event, kind).trial or None
    return None


def _is_settled(result: StepOutcome) -> bool:
    """Whether `retry` keeps the result."""
    return result.outcome != OUTCOME_UNSCORED or (isinstance(result, TaskRun) and result.is_final)
