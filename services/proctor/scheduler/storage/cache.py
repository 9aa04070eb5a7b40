"""CacheService."""

import sqlalchemy as sa

from proctor.rpc.server import Context
from proctor.scheduler.storage.database import Database, check_key
from proctor.scheduler.storage.tables import verdicts
from proctor.v1 import cache_pb2 as pb
from proctor.v1.cache_pb2_grpc import CacheServiceServicer


class VerdictCache(CacheServiceServicer):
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


def _stored(connection: sa.Connection, key: str) -> pb.Verdict | None:
    data = connection.scalar(sa.select(verdicts.c.verdict).where(verdicts.c.key == key))
    return None if data is None else pb.Verdict.FromString(data)
