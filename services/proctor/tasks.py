"""Structured concurrency, as this project uses it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


async def together(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but the first error cancels the other jobs, and is raised unwrapped."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await stop(tasks)


async def in_thread(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Makes each chunk in a thread, so that a slow disk does not stop the event loop."""
    while chunk := await asyncio.to_thread(next, chunks, b""):
        yield chunk


async def stop(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancels tasks, each only once so that its clean-up can finish, and waits for them."""
    pending = [task for task in tasks if not task.done()]
    for task in pending:
        if not task.cancelling():
            task.cancel()
    if pending:
        await uninterrupted(asyncio.wait(pending))


async def uninterrupted(job: Coroutine[Any, Any, T]) -> T:
    """Lets a clean-up finish even if the caller is cancelled meanwhile."""
    task = asyncio.create_task(job)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise


@contextlib.asynccontextmanager
async def background(job: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Runs a job for as long as the block lasts."""
    task = asyncio.create_task(job)
    try:
        yield task
    finally:
        await stop([task])
        if not task.cancelled():
            task.exception()  # marks the error as retrieved; the block decides if it matters


class TaskSet:
    """Background tasks that start and end at any time, and are all stopped by `aclose`."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def aclose(self) -> None:
        await stop(self._tasks)
