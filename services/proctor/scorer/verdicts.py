"""The scorer's side of the cache of verdicts. Requests that arrive together share one RPC."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

import grpc

from proctor.rpc.retrying import retry_unavailable
from proctor.rpc.status import calling
from proctor.v1 import cache_pb2 as pb
from proctor.v1.cache_pb2_grpc import CacheServiceStub

_MAX_BATCH = 500


@dataclass
class _Batch:
    entries: list[pb.PutVerdictRequest] = field(default_factory=list)
    stored: Mapping[str, pb.Verdict] | None = None


class VerdictCache:
    def __init__(self, channel: grpc.aio.Channel, retry_seconds: float) -> None:
        self._stub, self._retry_seconds = CacheServiceStub(channel), retry_seconds
        self._next, self._sending = _Batch(), asyncio.Lock()

    async def exchange(self, key: str, verdict: pb.Verdict | None = None) -> pb.Verdict | None:
        """Returns the key's verdict. If it has none, a given `verdict` is stored first."""
        entry = pb.PutVerdictRequest(key=key, verdict=verdict)
        return await retry_unavailable(lambda: self._in_batch(entry), self._retry_seconds)

    async def _in_batch(self, entry: pb.PutVerdictRequest) -> pb.Verdict | None:
        if len(self._next.entries) == _MAX_BATCH:
            self._next = _Batch()
        batch = self._next
        batch.entries.append(entry)
        # Whoever is first in line sends the batch. If that fails or is cancelled, the next does.
        async with self._sending:
            if batch is self._next:
                self._next = _Batch()
            if batch.stored is None:
                with calling("the scheduler"):
                    batch.stored = await self._send(batch.entries)
        return batch.stored.get(entry.key)

    async def _send(self, entries: list[pb.PutVerdictRequest]) -> Mapping[str, pb.Verdict]:
        try:
            request = pb.ExchangeVerdictsRequest(entries=entries)
            return (await self._stub.ExchangeVerdicts(request)).verdicts
        except grpc.aio.AioRpcError as error:
            if error.code() != grpc.StatusCode.UNIMPLEMENTED:
                raise
        # During an upgrade, the scheduler may still be one that takes a key at a time.
        stored = {}
        for entry in entries:
            if entry.HasField("verdict"):
                stored[entry.key] = await self._stub.PutVerdict(entry)
                continue
            found = await self._stub.GetVerdict(pb.GetVerdictRequest(key=entry.key))
            if found.HasField("verdict"):
                stored[entry.key] = found.verdict
        return stored
