"""The blocking client. It drives the asynchronous one in a thread of its own."""

import asyncio
import functools
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from proctor.client.aio import AsyncClient

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def call(self: "Client", /, *arguments: P.args, **options: P.kwargs) -> T:
        return _wait_for(method(self._client, *arguments, **options))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncClient, P], AsyncIterator[T]],
) -> Callable[Concatenate["Client", P], Iterator[T]]:
    @functools.wraps(method)
    def call(self: "Client", /, *arguments: P.args, **options: P.kwargs) -> Iterator[T]:
        items = method(self._client, *arguments, **options)

        async def step() -> T | None:
            return await anext(items, None)

        while (item := _wait_for(step())) is not None:
            yield item

    return call


class Client:
    """A blocking client with AsyncClient's methods. It also works in a notebook's event loop."""

    def __init__(
        self, server: str = "", *, token: str | None = None, patience: float = 120
    ) -> None:
        async def connect() -> AsyncClient:
            return AsyncClient(server, token=token, patience=patience)

        self._client = _wait_for(connect())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncClient.aclose)
    upload = _blocking(AsyncClient.upload)
    start = _blocking(AsyncClient.start)
    create_run = _blocking(AsyncClient.create_run)
    plan_run = _blocking(AsyncClient.plan_run)
    retry_run = _blocking(AsyncClient.retry_run)
    rescore_run = _blocking(AsyncClient.rescore_run)
    get_run = _blocking(AsyncClient.get_run)
    cancel_run = _blocking(AsyncClient.cancel_run)
    delete_run = _blocking(AsyncClient.delete_run)
    summaries = _blocking(AsyncClient.summaries)
    result = _blocking(AsyncClient.result)
    report = _blocking(AsyncClient.report)
    compare = _blocking(AsyncClient.compare)
    leaderboard = _blocking(AsyncClient.leaderboard)
    scores = _blocking(AsyncClient.scores)
    trend = _blocking(AsyncClient.trend)
    put_reviews = _blocking(AsyncClient.put_reviews)
    agreement = _blocking(AsyncClient.agreement)
    caller = _blocking(AsyncClient.caller)
    activity = _blocking(AsyncClient.activity)
    reviews = _iterating(AsyncClient.reviews)
    runs = _iterating(AsyncClient.runs)
    trials = _iterating(AsyncClient.trials)
    benchmarks = _iterating(AsyncClient.benchmarks)
    watch = _iterating(AsyncClient.watch)
    report_chunks = _iterating(AsyncClient.report_chunks)


def _wait_for(job: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(job, _loop())
    try:
        return future.result()
    finally:
        future.cancel()  # stops the job if Ctrl-C interrupted the wait


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="proctor-client", daemon=True).start()
    return loop
