"""BrowseService."""

import sqlalchemy as sa

from proctor.rpc.access import caller
from proctor.rpc.server import Context
from proctor.scheduler.paging import page_of, read_page
from proctor.scheduler.storage import grid, run_index
from proctor.scheduler.storage.database import Database
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.tables import events, trials
from proctor.v1 import browse_pb2 as pb
from proctor.v1.browse_pb2_grpc import BrowseServiceServicer
from proctor.v1.run_pb2 import RunEvent

_MAX_ACTIVE_TRIALS = 50
_MAX_EVENTS = 200


class Browser(BrowseServiceServicer):
    def __init__(self, store: Store, database: Database) -> None:
        self._store, self._database = store, database
        self._latest = ("", 0), pb.CountTrialsResponse()

    async def ListCases(
        self, request: pb.ListCasesRequest, context: Context
    ) -> pb.ListCasesResponse:
        size, offset = page_of(request)
        request.run_id = (await self._store.find_indexed(request.run_id)).id
        if request.before_run_id:
            request.before_run_id = (await self._store.find_indexed(request.before_run_id)).id
        return await self._database.read(lambda link: grid.page(link, request, size, offset))

    async def CountTrials(
        self, request: pb.CountTrialsRequest, context: Context
    ) -> pb.CountTrialsResponse:
        run = await self._store.find_indexed(request.run_id)
        # Each page of a run's grid asks again, and a stored trial never changes.
        counted, counts = self._latest
        if counted != (run.id, run.finished_trial_count):
            counts = await self._database.read(lambda connection: grid.counts(connection, run.id))
            self._latest = (run.id, run.finished_trial_count), counts
        return counts

    async def GetActivity(
        self, request: pb.GetActivityRequest, context: Context
    ) -> pb.GetActivityResponse:
        run, column = await self._store.find_visible(request.run_id), events.c
        has_finished = sa.exists().where(trials.c.run_id == run.id, trials.c.number == column.trial)
        active = (column.run_id == run.id) & column.trial.is_not(None) & ~has_finished
        if request.trial:
            latest = sa.select(column.sequence).where(active, column.trial == request.trial)
            latest = latest.order_by(column.sequence.desc()).limit(_MAX_EVENTS)
        else:
            latest = sa.select(sa.func.max(column.sequence)).where(active).group_by(column.trial)
            latest = latest.order_by(column.trial).limit(_MAX_ACTIVE_TRIALS)

        def work(connection: sa.Connection) -> pb.GetActivityResponse:
            wanted = column.sequence.in_(connection.scalars(latest).all())
            query = sa.select(column.event).where(column.run_id == run.id, wanted)
            newest = query.order_by(column.sequence.desc())
            rows, _ = read_page(connection, newest, column.event, _MAX_EVENTS)
            return pb.GetActivityResponse(events=(RunEvent.FromString(r.event) for r in rows[::-1]))

        return await self._database.read(work)

    async def GetRunFacets(self, request: pb.GetRunFacetsRequest, context: Context) -> pb.RunFacets:
        await run_index.catch_up(self._database)
        project = caller.get().project
        return await self._database.read(lambda connection: run_index.facets(connection, project))

    async def GetCaller(self, request: pb.GetCallerRequest, context: Context) -> pb.Caller:
        who = caller.get()
        return pb.Caller(name=who.name, role=who.role, project=who.project)
