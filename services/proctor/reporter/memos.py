"""Remembers what takes all of a run's trials to work out. The scheduler stores it."""

import asyncio
import contextlib
import functools
import hashlib
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from proctor.errors import ProctorError
from proctor.rpc.status import calling
from proctor.tasks import TaskSet
from proctor.v1.cache_pb2 import GetMemosRequest, Memo, PutMemosRequest, ReadTrialsRequest
from proctor.v1.cache_pb2_grpc import CacheServiceStub

M = TypeVar("M", bound=Message)


@functools.cache
def _edition() -> str:
    """Changes with the code, so that a figure that an upgrade corrects is worked out again."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if path.suffix in (".py", ".html") and "bundled" not in str(path.relative_to(package)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class Memos:
    def __init__(self, scheduler: grpc.aio.Channel) -> None:
        self._cache, self._tasks = CacheServiceStub(scheduler), TaskSet()
        self._pending: dict[tuple[str, str], asyncio.Task[Any]] = {}

    async def stored(self, run_ids: Iterable[str], name: str, kind: type[M]) -> dict[str, M]:
        wanted = [Memo(run_id=run_id, name=name, edition=_edition()) for run_id in run_ids]
        with calling("the scheduler"):
            found = await self._cache.GetMemos(GetMemosRequest(memos=wanted))
        return {memo.run_id: kind.FromString(memo.value) for memo in found.memos}

    async def put(self, name: str, values: Mapping[str, Message]) -> None:
        """Stores a value for each of some runs that have ended."""
        memos = [
            Memo(run_id=run_id, name=name, edition=_edition(), value=value.SerializeToString())
            for run_id, value in values.items()
        ]
        if memos:
            # A store that cannot be written to only makes the next caller wait again.
            with contextlib.suppress(ProctorError), calling("the scheduler"):
                await self._cache.PutMemos(PutMemosRequest(memos=memos))

    async def small_runs(self, run_ids: Sequence[str]) -> dict[str, Sequence[bytes]]:
        """Returns the trials, in binary form, of as many ended runs as fit in one response."""
        if not run_ids:
            return {}
        with calling("the scheduler"):
            found = await self._cache.ReadTrials(ReadTrialsRequest(run_ids=run_ids))
        return {each.run_id: each.trials for each in found.runs}

    async def get(
        self, run_id: str, name: str, kind: type[M], work: Callable[[], Awaitable[M]]
    ) -> M:
        """The run must have ended. The work goes on if its caller leaves, for the next caller."""

        async def find() -> M:
            if found := await self.stored([run_id], name, kind):
                return found[run_id]
            value = await work()
            await self.put(name, {run_id: value})
            return value

        def forget(task: asyncio.Task[M]) -> None:
            del self._pending[key]
            _ = task.cancelled() or task.exception()  # every caller may have left

        if (key := (run_id, name)) not in self._pending:
            self._pending[key] = self._tasks.start(find())
            self._pending[key].add_done_callback(forget)
        copy = kind()
        copy.CopyFrom(await asyncio.shield(self._pending[key]))
        return copy

    async def aclose(self) -> None:
        await self._tasks.aclose()
