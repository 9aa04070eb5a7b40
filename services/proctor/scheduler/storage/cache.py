"""CacheService."""

from collections.abc import Sequence

import sqlalchemy as sa

from proctor.rpc.access import caller
from proctor.rpc.server import Context
from proctor.scheduler.storage import bulk
from proctor.scheduler.storage.database import Database, check_key
from proctor.scheduler.storage.run_index import visible_to
from proctor.scheduler.storage.tables import memos, runs, verdicts
from proctor.v1 import cache_pb2 as pb
from proctor.v1.cache_pb2_grpc import CacheServiceServicer

_ADD_VERDICT = sa.text(
    'INSERT INTO verdicts ("key", verdict) VALUES (:key, :verdict) ON CONFLICT DO NOTHING'
)


class Cache(CacheServiceServicer):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def GetVerdict(
        self, request: pb.GetVerdictRequest, context: Context
    ) -> pb.GetVerdictResponse:
        stored = await self._exchange([pb.PutVerdictRequest(key=request.key)])
        return pb.GetVerdictResponse(verdict=stored.get(request.key))

    async def PutVerdict(self, request: pb.PutVerdictRequest, context: Context) -> pb.Verdict:
        request.verdict.SetInParent()
        return (await self._exchange([request]))[request.key]

    async def ExchangeVerdicts(
        self, request: pb.ExchangeVerdictsRequest, context: Context
    ) -> pb.ExchangeVerdictsResponse:
        return pb.ExchangeVerdictsResponse(verdicts=await self._exchange(request.entries))

    async def GetMemos(self, request: pb.GetMemosRequest, context: Context) -> pb.GetMemosResponse:
        wanted = {(memo.run_id, memo.name, memo.edition) for memo in request.memos}
        column = memos.c
        query = (
            memos.select()
            .join(runs)
            .where(
                visible_to(caller.get().project),
                column.run_id.in_({run_id for run_id, _, _ in wanted}),
                column.name.in_({name for _, name, _ in wanted}),
            )
        )
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        found = (row for row in rows if (row.run_id, row.name, row.edition) in wanted)
        return pb.GetMemosResponse(memos=(pb.Memo(**row._asdict()) for row in found))

    async def PutMemos(self, request: pb.PutMemosRequest, context: Context) -> pb.PutMemosResponse:
        def work(connection: sa.Connection) -> None:
            named = runs.c.id.in_({memo.run_id for memo in request.memos})
            ended = set(connection.scalars(sa.select(runs.c.id).where(named, runs.c.ended)))
            latest = {(m.run_id, m.name): m for m in request.memos if m.run_id in ended}
            # Sorted, so that two replicas that replace the same memos cannot deadlock.
            rows = [
                {"run_id": m.run_id, "name": m.name, "edition": m.edition, "value": m.value}
                for _, m in sorted(latest.items())
            ]
            if rows:
                earlier = memos.delete().filter_by(
                    run_id=sa.bindparam("run_id"), name=sa.bindparam("name")
                )
                connection.execute(earlier, rows)
                connection.execute(memos.insert(), rows)

        await self._database.write(work)
        return pb.PutMemosResponse()

    async def ReadTrials(
        self, request: pb.ReadTrialsRequest, context: Context
    ) -> pb.ReadTrialsResponse:
        run_ids, project = set(request.run_ids), caller.get().project
        found = await self._database.read(lambda link: bulk.trials_of(link, run_ids, project))
        return pb.ReadTrialsResponse(runs=found)

    async def _exchange(self, entries: Sequence[pb.PutVerdictRequest]) -> dict[str, pb.Verdict]:
        keys = [entry.key for entry in entries]
        for key in keys:
            check_key(key, "key")
        offered = {each.key: each.verdict for each in entries if each.HasField("verdict")}
        # Sorted, so that two replicas that insert the same keys cannot deadlock.
        new = [{"key": key, "verdict": offered[key].SerializeToString()} for key in sorted(offered)]

        def work(connection: sa.Connection) -> dict[str, pb.Verdict]:
            if new:
                connection.execute(_ADD_VERDICT, new)
            rows = connection.execute(verdicts.select().where(verdicts.c.key.in_(keys)))
            return {row.key: pb.Verdict.FromString(row.verdict) for row in rows}

        return await (self._database.write if offered else self._database.read)(work)
