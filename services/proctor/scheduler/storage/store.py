"""Runs, their leases, and what is recorded for them."""

import asyncio
import contextlib
import functools
import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from proctor.display import one_line, printable
from proctor.errors import AlreadyExists, BadInput, NotFound, OverLimit
from proctor.rpc.access import caller
from proctor.scheduler.paging import MAX_PAGE_SIZE, PAGE_BYTES, read_page
from proctor.scheduler.runs.abridging import abridged
from proctor.scheduler.storage import grants, run_index, tables, trial_index, writes
from proctor.scheduler.storage.database import NOW, Database, check_key
from proctor.scheduler.storage.encryption import SpecCipher
from proctor.scheduler.storage.tables import runs
from proctor.scheduler.storage.writes import Lease, Record
from proctor.settings import Settings
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.preflight_pb2 import ModelCheck
from proctor.v1.run_pb2 import RUN_MODE_RESCORE, Run, RunEvent, RunSpec, RunState
from proctor.v1.scheduler_pb2 import ListTrialsRequest, RunEvents
from proctor.v1.trial_pb2 import Trial

_LOG_PAGE_BYTES = 1 << 20
_INTERRUPTED = ~runs.c.ended & (runs.c.lease_expiry <= NOW)
_SPECS = runs.c.spec, runs.c.sealed_spec  # they may be large, and are seldom needed
_RUNS = sa.select(
    *(each for each in runs.c if each not in set(_SPECS)), _INTERRUPTED.label("interrupted")
)


@dataclass(frozen=True)
class LogPage:
    events: list[RunEvent]
    last_sequence: int
    run: Run

    @functools.cached_property
    def batch(self) -> RunEvents:
        return RunEvents(events=self.events)


class Store:
    def __init__(
        self,
        database: Database,
        lease_seconds: float,
        isolated: bool = True,
        cipher: SpecCipher | None = None,
    ) -> None:
        self._database, self._isolated = database, isolated
        self._cipher = cipher or SpecCipher(Settings())
        self.id, self.lease_seconds = database.id, lease_seconds
        self._listeners: dict[asyncio.Event, str] = {}

    async def create(
        self,
        run: Run,
        spec: RunSpec,
        request_id: str,
        request_digest: str,
        max_runs: float = math.inf,
    ) -> tuple[Run, Lease | None]:
        """Creates a run and its lease. A repeated request gets the earlier run and no lease."""
        check_key(request_id, "request_id")
        key = _request_key(run.submitter, request_id)
        # Earlier releases stored the id as it was sent.
        same_request = runs.c.request_id.in_([key, request_id]), runs.c.submitter == run.submitter
        sealed = self._cipher.encrypt(spec) if spec != run.spec else None
        unfinished = sa.select(sa.func.count()).where(
            ~runs.c.ended, runs.c.submitter == run.submitter
        )

        if run.source_run_id:
            await run_index.catch_up(self._database)

        def work(connection: sa.Connection) -> tuple[Run, Lease | None]:
            if row := connection.execute(_RUNS.where(*same_request)).first():
                if row.request_digest != request_digest:
                    raise AlreadyExists(
                        f"this request id was already used for run {row.id}, with a different spec",
                        field="request_id",
                    )
                return _run(row), None
            if connection.execute(unfinished).scalar_one() >= max_runs:
                raise OverLimit(
                    f"this token is at its limit of {max_runs} unfinished runs; wait for one to end"
                )
            connection.execute(
                runs.insert().values(
                    id=run.id,
                    request_id=key if request_id else None,
                    request_digest=request_digest,
                    run=run.SerializeToString(),
                    spec=(run.spec if sealed else spec).SerializeToString(),
                    sealed_spec=sealed,
                    submitter=run.submitter,
                    project=run.project,
                    spent_usd=0,
                    ended=False,
                    cancel_requested=False,
                    isolated=self._isolated,
                    finished_trials=0,
                    last_sequence=0,
                    lease_epoch=1,
                    lease_expiry=NOW + self.lease_seconds,
                )
            )
            run_index.add(connection, run)
            if run.project:
                grants.add(connection, run.project, set(grants.digests_in(run.spec)))
            if run.source_run_id:
                _inherit_steps(connection, run)
            lease = Lease(run.id, 1)
            writes.append(connection, lease, Record([RunEvent(run_started=run)]))
            return run, lease

        return await self._database.write(work)

    async def find_indexed(self, name: str) -> Run:
        """As `find_visible`, for a query that reads the index tables."""
        run = await self.find_visible(name)
        await run_index.catch_up(self._database)
        await trial_index.catch_up(self._database, run)
        return run

    async def find_visible(self, name: str) -> Run:
        """As `find`, among the runs that the caller's token may see."""
        return await self.find(name, caller.get().project)

    async def find(self, name: str, project: str = "") -> Run:
        """Finds a run by its id, a prefix of its id, or `latest`."""
        if not name:
            raise BadInput("give a run's id, the start of one, or 'latest'", field="run_id")
        query = _newest_first(project)
        if name == "latest":
            rows = await self._rows(query.limit(1))
        else:
            start = printable(name).lower()  # PostgreSQL rejects NUL, and is case-sensitive
            by_prefix = query.where(runs.c.id.startswith(start, autoescape=True)).limit(2)
            rows = await self._rows(query.where(runs.c.id == start)) or await self._rows(by_prefix)
        if not rows:
            raise NotFound(f"there is no run '{one_line(name)}'", field="run_id")
        if rows[1:]:
            ids = " and ".join(row.id for row in rows)
            raise BadInput(f"'{name}' fits several runs, such as {ids}", field="run_id")
        return _run(rows[0])

    async def newest(self, limit: int | None, project: str = "") -> list[tuple[int, Run]]:
        """Returns the newest runs with their numbers, from as many pages as that takes."""
        found: list[tuple[int, Run]] = []
        has_more = True
        while has_more and len(found) != limit:
            size = MAX_PAGE_SIZE if limit is None else limit - len(found)
            page, has_more = await self.select_runs(
                size, found[-1][0] if found else 0, None, project
            )
            found += page
        return found

    async def select_runs(
        self, size: int, before: int, wanted: RunFilter | None, project: str
    ) -> tuple[list[tuple[int, Run]], bool]:
        """Returns a page of runs with their numbers, newest first, and whether more follow."""
        query = _newest_first(project).where(runs.c.number < before if before else sa.true())
        if wanted and wanted.ListFields():
            await run_index.catch_up(self._database)
            query = query.where(run_index.matching(wanted))
        rows, has_more = await self._page(query, runs.c.run, size)
        return [(row.number, abridged(_run(row), PAGE_BYTES)) for row in rows], has_more

    async def trials(
        self, run_id: str, limit: int, after: int = 0, numbers: Sequence[int] | None = None
    ) -> list[Trial]:
        column = tables.trials.c
        query = sa.select(column.trial).where(column.run_id == run_id, column.number > after)
        if numbers is not None:
            query = query.where(column.number.in_(numbers))
        rows = await self._rows(query.order_by(column.number).limit(limit))
        return [Trial.FromString(row.trial) for row in rows]

    async def select_trials(
        self, run: Run, request: ListTrialsRequest, size: int, start: int
    ) -> tuple[list[Trial], bool]:
        """Returns a page of trials from beyond the number `start`, and whether more follow."""

        def ordered(query: sa.Select[Any], number: sa.Column[Any]) -> sa.Select[Any]:
            if start:
                query = query.where(number < start if request.descending else number > start)
            return query.order_by(number.desc() if request.descending else number)

        column = tables.trials.c
        query = ordered(sa.select(column.trial).where(column.run_id == run.id), column.number)
        if request.numbers:
            query = query.where(column.number.in_(list(request.numbers)))
        if request.filter.ListFields():
            await trial_index.catch_up(self._database, run)
            fits, number = trial_index.numbers(run.id, request.filter), tables.trial_index.c.number
            if request.numbers:
                fits = fits.where(number.in_(list(request.numbers)))
            found = await self._rows(ordered(fits, number).limit(size + 1))
            query = query.where(column.number.in_([row.number for row in found]))
        rows, has_more = await self._page(query, column.trial, size)
        return [Trial.FromString(row.trial) for row in rows], has_more

    async def finished_trials(self, run_id: str) -> set[int]:
        column = tables.trials.c
        rows = await self._rows(sa.select(column.number).where(column.run_id == run_id))
        return {row.number for row in rows}

    async def spec(self, run_id: str) -> RunSpec:
        row = await self._database.read(lambda link: _row(link, run_id, sa.select(*_SPECS)))
        return (
            self._cipher.decrypt(row.sealed_spec)
            if row.sealed_spec
            else RunSpec.FromString(row.spec)
        )

    async def charges(self, run_id: str) -> dict[str, dict[str, float]]:
        """Returns the dollars charged, by step name and then by start id."""
        found: dict[str, dict[str, float]] = {}
        for row in await self._rows(tables.charges.select().filter_by(run_id=run_id)):
            found.setdefault(row.step, {})[row.start_id] = row.usd
        return found

    async def recorded_usd(self, run_id: str) -> float:
        """Returns the recorded spend, without what running steps have told only the account."""
        (row,) = await self._rows(sa.select(tables.runs.c.spent_usd).filter_by(id=run_id))
        return float(row.spent_usd)

    async def step_names(self, run_id: str) -> set[str]:
        column = tables.steps.c
        rows = await self._rows(sa.select(column.name).where(column.run_id == run_id))
        return {row.name for row in rows}

    async def step(self, run_id: str, name: str) -> bytes | None:
        column = tables.steps.c
        query = sa.select(column.result).where(column.run_id == run_id, column.name == name)
        return next((bytes(row.result) for row in await self._rows(query)), None)

    async def log(self, run_id: str, after: int, limit: int = 1000) -> LogPage:
        column = tables.events.c
        query = sa.select(column.event).where(column.run_id == run_id, column.sequence > after)

        def work(connection: sa.Connection) -> LogPage:
            row = _row(connection, run_id)
            found = connection.execute(query.order_by(column.sequence).limit(limit))
            events, size = [], 0
            with found:
                for (data,) in found:
                    events.append(RunEvent.FromString(data))
                    if (size := size + len(data)) > _LOG_PAGE_BYTES:
                        break
            return LogPage(events, row.last_sequence, _run(row))

        return await self._database.read(work)

    @contextlib.contextmanager
    def listening(self, run_id: str) -> Iterator[asyncio.Event]:
        """Yields an asyncio.Event that is set whenever this process adds to the run's log."""
        appended = asyncio.Event()
        self._listeners[appended] = run_id
        try:
            yield appended
        finally:
            del self._listeners[appended]

    async def request_cancel(self, run_id: str) -> None:
        change = runs.update().where(runs.c.id == run_id).values(cancel_requested=True)
        await self._database.write(lambda connection: connection.execute(change))

    async def claim(self, run_id: str | None = None) -> list[Lease]:
        """Takes over the given run, or every run, whose lease has expired."""
        free = _INTERRUPTED
        if run_id:
            free &= runs.c.id == run_id
        # `--sandbox none` must not apply to a run that began with isolation.
        elif not self._isolated:
            free &= ~runs.c.isolated
        if not await self._rows(sa.select(runs.c.id).where(free).limit(1)):
            return []
        takeover = (
            runs.update()
            .where(free)
            .values(lease_epoch=runs.c.lease_epoch + 1, lease_expiry=NOW + self.lease_seconds)
            .values(idle_takeovers=runs.c.idle_takeovers + 1)
            .returning(runs.c.id, runs.c.lease_epoch, runs.c.idle_takeovers)
        )
        rows = await self._database.write(lambda connection: connection.execute(takeover).all())
        return [Lease(*row) for row in rows]

    async def renew(self, lease: Lease, seconds: float) -> bool:
        """Holds the run for `seconds` more. Returns whether someone wants it cancelled."""
        return await self._database.write(
            lambda connection: writes.renew(connection, lease, seconds)
        )

    async def record(self, lease: Lease, record: Record) -> None:
        await self._database.write(lambda connection: writes.append(connection, lease, record))
        self._announce(lease.run_id)

    async def record_preflight(
        self, lease: Lease, checks: Sequence[ModelCheck], record: Record
    ) -> None:
        def work(connection: sa.Connection) -> None:
            writes.append(connection, lease, record)
            run = Run.FromString(_row(connection, lease.run_id).run)
            del run.preflight[:]
            run.preflight.extend(checks)
            writes.rewrite(connection, lease, run)

        await self._database.write(work)
        self._announce(lease.run_id)

    async def end(self, lease: Lease, state: RunState.ValueType, reason: str = "") -> None:
        def work(connection: sa.Connection) -> None:
            writes.renew(connection, lease, 0)
            run = _run(_row(connection, lease.run_id))
            run.state, run.reason, run.interrupted = state, reason, False
            run.end_time.GetCurrentTime()
            writes.end(connection, lease, run)

        await self._database.write(work)
        self._announce(lease.run_id)

    def _announce(self, run_id: str) -> None:
        for appended, wanted in self._listeners.items():
            if wanted == run_id:
                appended.set()

    async def _rows(self, query: sa.Executable) -> Sequence[Any]:
        return await self._database.read(lambda connection: connection.execute(query).all())

    async def _page(
        self, query: sa.Select[Any], data: sa.Column[Any], size: int
    ) -> tuple[Sequence[Any], bool]:
        return await self._database.read(lambda link: read_page(link, query, data, size))


def _request_key(submitter: str, request_id: str) -> str:
    """Each token has ids of its own. No id that another token sends can be this key."""
    return hashlib.sha256(f"{submitter}\n{request_id}".encode()).hexdigest()


def _newest_first(project: str) -> sa.Select[Any]:
    return _RUNS.where(run_index.visible_to(project)).order_by(runs.c.number.desc())


def _row(connection: sa.Connection, run_id: str, query: sa.Select[Any] = _RUNS) -> Any:
    if row := connection.execute(query.where(runs.c.id == run_id)).first():
        return row
    raise NotFound(f"run {run_id} has been deleted", field="run_id")


def _run(row: Any) -> Run:
    run = Run.FromString(row.run)
    run.finished_trial_count, run.interrupted = row.finished_trials, row.interrupted
    if not row.ended:  # spend reported after the run ends counts only against the token
        run.spent_usd = writes.spent_by(row)
    return run


def _inherit_steps(connection: sa.Connection, run: Run) -> None:
    """A retry repeats what is UNSCORED. A rescore repeats nothing."""
    column = tables.steps.c
    kept = sa.select(sa.literal(run.id), column.name, column.result, column.scored)
    kept = kept.where(column.run_id == run.source_run_id)
    if run.spec.mode != RUN_MODE_RESCORE:
        kept = kept.where(column.scored)
    connection.execute(tables.steps.insert().from_select(list(column), kept))
