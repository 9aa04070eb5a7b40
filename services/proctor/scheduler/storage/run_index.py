"""Finds runs by their benchmark, agents, labels, state and time."""

from typing import Any

import sqlalchemy as sa
from google.protobuf.timestamp_pb2 import Timestamp

from proctor.display import one_line, printable
from proctor.labels import COMMIT
from proctor.scheduler.storage.database import Database
from proctor.scheduler.storage.tables import run_agents, run_index, run_labels, runs
from proctor.v1.browse_pb2 import RunFacets
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.run_pb2 import RUN_STATE_RUNNING, Run

Condition = sa.ColumnElement[bool]
_MAX_FACETS = 500


def add(connection: sa.Connection, run: Run) -> None:
    source = run.source_run_id
    connection.execute(
        run_index.insert().values(
            run_id=run.id,
            benchmark=one_line(run.spec.benchmark.name),
            state=run.state,
            created=_seconds(run.create_time),
            origin=sa.func.coalesce(origin_of(source), source) if source else run.id,
        )
    )
    names = [{"name": name} for name in {one_line(agent.name) for agent in run.spec.agents}]
    labels = [{"key": key, "value": value} for key, value in run.spec.labels.items()]
    for table, rows in (run_agents, names), (run_labels, labels):
        if rows:
            connection.execute(table.insert(), [{"run_id": run.id, **row} for row in rows])


def update_state(connection: sa.Connection, run: Run) -> None:
    connection.execute(run_index.update().filter_by(run_id=run.id).values(state=run.state))


async def catch_up(database: Database) -> None:
    """Indexes the runs that an older Proctor created or ended."""
    state = run_index.c.state
    behind = (
        sa.select(runs.c.run, state)
        .outerjoin(run_index)
        .where(state.is_(None) | (runs.c.ended & (state == RUN_STATE_RUNNING)))
        .order_by(runs.c.number)
    )

    def work(connection: sa.Connection) -> None:
        for row in connection.execute(behind).all():
            (add if row.state is None else update_state)(connection, Run.FromString(row.run))

    if await database.read(lambda connection: connection.execute(behind.limit(1)).first()):
        await database.write(work)


def origin_of(run_id: str) -> sa.ScalarSelect[str]:
    """The id of the first run in a chain of retries and rescores."""
    index = run_index.alias()
    return sa.select(index.c.origin).where(index.c.run_id == run_id).scalar_subquery()


def visible_to(project: str) -> Condition:
    return runs.c.project == project if project else sa.true()


def matching(wanted: RunFilter) -> Condition:
    """Returns a condition on `runs`. `related_to` must be a whole id."""
    column, facts = run_index.c, []
    if wanted.benchmark:
        facts.append(column.benchmark == one_line(wanted.benchmark))
    if wanted.state:
        facts.append(column.state == wanted.state)
    if wanted.HasField("since"):
        facts.append(column.created >= _seconds(wanted.since))
    if wanted.HasField("until"):
        facts.append(column.created < _seconds(wanted.until))
    if wanted.related_to:
        facts.append(column.origin == origin_of(wanted.related_to))
    found = [_has(run_index, *facts)] if facts else []
    if wanted.agent:
        found.append(_has(run_agents, run_agents.c.name == one_line(wanted.agent)))
    for key, given in wanted.labels.items():
        value, stored = printable(given), run_labels.c.value
        start = sa.func.substr(stored, 1, len(value)) if key == COMMIT else stored
        found.append(_has(run_labels, run_labels.c.key == printable(key), start == value))
    return sa.and_(sa.true(), *found)


def facets(connection: sa.Connection, project: str) -> RunFacets:
    def newest(table: sa.Table, *columns: sa.Column[Any]) -> list[str]:
        query = sa.select(*columns).join_from(table, runs).where(visible_to(project))
        query = query.group_by(*columns).order_by(sa.func.max(runs.c.number).desc(), *columns)
        return ["=".join(row) for row in connection.execute(query.limit(_MAX_FACETS))]

    return RunFacets(
        benchmarks=newest(run_index, run_index.c.benchmark),
        agents=newest(run_agents, run_agents.c.name),
        labels=newest(run_labels, run_labels.c.key, run_labels.c.value),
    )


def _seconds(time: Timestamp) -> float:
    """Stored times and limits must be rounded alike, or a run could fall before its own time."""
    return (time.seconds * 10**6 + time.nanos // 1000) / 1e6


def _has(table: sa.Table, *conditions: Condition) -> Condition:
    return sa.exists().where(table.c.run_id == runs.c.id, *conditions)
