"""CacheService."""

import sqlalchemy as sa

from proctor.rpc.access import caller
from proctor.rpc.server import Context
from proctor.scheduler.storage.database import Database, check_key
from proctor.scheduler.storage.run_index import visible_to
from proctor.scheduler.storage.tables import memos, runs, verdicts
from proctor.v1 import cache_pb2 as pb
from proctor.v1.cache_pb2_grpc import CacheServiceServicer


class Cache(CacheServiceServicer):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def GetVerdict(
        self, request: pb.GetVerdictRequest, context: Context
    ) -> pb.GetVerdictResponse:
        check_key(request.key, "key")
        found = await self._database.read(lambda connection: _stored(connection, request.key))
        return pb.GetVerdictResponse(verdict=found)

    async def PutVerdict(self, request: pb.PutVerdictRequest, context: Context) -> pb.Verdict:
        check_key(request.key, "key")

        def work(connection: sa.Connection) -> pb.Verdict:
            if (earlier := _stored(connection, request.key)) is not None:
                return earlier
            row = {"key": request.key, "verdict": request.verdict.SerializeToString()}
            connection.execute(verdicts.insert(), row)
            return request.verdict

        return await self._database.write(work)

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
            for memo in request.memos:
                key = {"run_id": memo.run_id, "name": memo.name}
                if connection.scalar(sa.select(runs.c.ended).filter_by(id=memo.run_id)):
                    connection.execute(memos.delete().filter_by(**key))
                    row = {**key, "edition": memo.edition, "value": memo.value}
                    connection.execute(memos.insert(), row)

        await self._database.write(work)
        return pb.PutMemosResponse()


def _stored(connection: sa.Connection, key: str) -> pb.Verdict | None:
    data = connection.scalar(sa.select(verdicts.c.verdict).where(verdicts.c.key == key))
    return None if data is None else pb.Verdict.FromString(data)
