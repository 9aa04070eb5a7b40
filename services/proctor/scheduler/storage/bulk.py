"""Reads the trials of many small runs at once, since a call for each would take far longer."""

import itertools
from collections.abc import Collection, Iterator

import sqlalchemy as sa

from proctor.scheduler.storage.run_index import visible_to
from proctor.scheduler.storage.tables import runs, trials
from proctor.v1.cache_pb2 import RunTrials

_MAX_BYTES = 8 << 20
_MAX_TRIALS = 5000  # of one run


def trials_of(connection: sa.Connection, run_ids: Collection[str], project: str) -> list[RunTrials]:
    """Leaves out the runs that have not ended, and those that do not fit."""
    column = trials.c
    wanted = runs.c.id.in_(run_ids), runs.c.ended, runs.c.finished_trials <= _MAX_TRIALS
    size = sa.select(sa.func.sum(sa.func.length(column.trial))).where(column.run_id == runs.c.id)
    sizes = sa.select(runs.c.id, size.scalar_subquery()).where(*wanted, visible_to(project))

    def fitting() -> Iterator[str]:
        room = _MAX_BYTES
        for run_id, total in connection.execute(sizes).all():
            if total and total <= room:
                room -= total
                yield run_id

    query = sa.select(column.run_id, column.trial).where(column.run_id.in_(list(fitting())))
    rows = connection.execute(query.order_by(column.run_id, column.number)).all()
    return [
        RunTrials(run_id=run_id, trials=[data for _, data in own])
        for run_id, own in itertools.groupby(rows, lambda row: row[0])
    ]
