"""Puts services on a gRPC server: all of them, or some. Each is imported only if it is hosted."""

import asyncio
import contextlib
import dataclasses
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from typing import TYPE_CHECKING

import grpc
import structlog

from proctor.errors import BadInput
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.channels import open_channel
from proctor.rpc.server import Server
from proctor.rpc.worker import Worker
from proctor.scratch import private_folder
from proctor.settings import SERVICES, WORKERS, Settings
from proctor.tasks import together

if TYPE_CHECKING:
    from proctor.models.providers import Providers
    from proctor.sandboxes.network import Sandboxes


@contextlib.asynccontextmanager
async def embedded(settings: Settings, services: Collection[str]) -> AsyncIterator[str]:
    """Hosts services on a private socket, for one command. Yields their address."""
    with private_folder() as folder:
        address = f"unix:{folder}/services"
        peers = dict.fromkeys(SERVICES, address)
        settings = dataclasses.replace(settings, embedded=True, drain_seconds=0)
        async with hosted(settings, services, address, peers):
            yield address


@contextlib.asynccontextmanager
async def hosted(
    settings: Settings,
    services: Collection[str],
    address: str,
    peers: Mapping[str, str],
) -> AsyncIterator[str]:
    """`peers` has the addresses of services that are elsewhere. Yields the address listened on."""
    async with contextlib.AsyncExitStack() as resources, contextlib.AsyncExitStack() as serving:
        host = _Host(settings, Server(address, settings.token), services, peers, resources)
        # The scheduler is added last and so stops first: it must not see its workers go.
        for name in reversed(SERVICES):
            if name in services:
                await getattr(host, name)()
        # Embedded, the tester is hosted only for a run that needs sandboxes.
        if "tester" in services or ("runner" in services and not settings.embedded):
            await host.sandboxes.check()
        await serving.enter_async_context(host.server.serving())
        for close in host.closers:
            serving.push_async_callback(close)
        if not settings.embedded and host.start_adopting:
            host.start_adopting()
        try:
            yield host.server.address
        finally:
            await host.drain()


async def find_chromium(settings: Settings) -> str:
    from proctor.sandboxes import backend
    from proctor.tester.chromium import Chromium

    return str(await Chromium(settings, backend(settings)).executable())


async def try_chromium(settings: Settings) -> str:
    """Starts it as a test would, and returns its version."""
    from proctor.sandboxes import backend
    from proctor.tester.chromium import Chromium

    return await Chromium(settings, backend(settings)).version()


class _Host:
    def __init__(
        self,
        settings: Settings,
        server: Server,
        services: Collection[str],
        peers: Mapping[str, str],
        resources: contextlib.AsyncExitStack,
    ) -> None:
        self._settings, self.server = settings, server
        own_address = server.address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
        self._addresses = {**peers, **dict.fromkeys(services, own_address)}
        self._resources = resources
        self.closers: list[Callable[[], Awaitable[None]]] = []
        self._workers: list[Worker] = []
        self.start_adopting: Callable[[], None] | None = None

    async def scheduler(self) -> None:
        from proctor.scheduler.artifacts import ArtifactService
        from proctor.scheduler.cache import VerdictCache
        from proctor.scheduler.engine import Engine
        from proctor.scheduler.relay import ReporterRelay
        from proctor.scheduler.service import Scheduler
        from proctor.scheduler.storage import open_artifacts, open_database
        from proctor.scheduler.store import Store
        from proctor.scheduler.workers import Workers

        settings = self._settings
        addresses = {name: self._address_of(name) for name in WORKERS}
        database = await open_database(settings)
        self._resources.callback(database.close)
        store = Store(database, settings.lease_seconds, settings.sandbox != "none")
        artifacts = await open_artifacts(settings)
        connect = functools.partial(open_channel, token=settings.token)
        workers = Workers(addresses, connect, settings.grace_seconds)
        self._resources.push_async_callback(workers.aclose)
        engine = Engine(store, artifacts, workers)
        self.closers.append(engine.aclose)
        self.start_adopting = engine.start_adopting
        self.server.add("SchedulerService", Scheduler(store, artifacts, workers, engine))
        self.server.add("CacheService", VerdictCache(database))
        self.server.add("ArtifactService", ArtifactService(artifacts))
        if self._addresses.get("reporter") != self._addresses["scheduler"]:
            self.server.add("ReporterService", ReporterRelay(self._channel_to("reporter")))

    async def runner(self) -> None:
        from proctor.runner.service import Runner

        runner = Runner(self._settings, self.sandboxes, self._providers, self._artifacts())
        self._add_worker("RunnerService", runner)

    async def tester(self) -> None:
        from proctor.tester.service import Tester

        tester = Tester(self._settings, self.sandboxes, self._providers, self._artifacts())
        self._add_worker("TesterService", tester)

    async def scorer(self) -> None:
        from proctor.scorer.judge import Judge
        from proctor.scorer.service import Scorer

        judge = Judge(self._providers, self._channel_to("scheduler"), self._settings.grace_seconds)
        scorer = Scorer(self._artifacts(), judge, self._settings.grace_seconds)
        self._add_worker("ScorerService", scorer)

    async def reporter(self) -> None:
        from proctor.client import AsyncClient
        from proctor.reporter.service import Reporter

        scheduler = AsyncClient(self._channel_to("scheduler"), name="the scheduler", patience=0)
        self.server.add("ReporterService", Reporter(scheduler))

    async def drain(self) -> None:
        """Lets the workers finish what they have, for as long as the settings allow."""
        if self._workers and (seconds := self._settings.drain_seconds):
            structlog.get_logger().info("draining", seconds=seconds)
            await self.server.announce_stop()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await together(worker.steps.drain() for worker in self._workers)

    def _add_worker(self, service: str, worker: Worker) -> None:
        self._workers.append(worker)
        self.closers.append(worker.aclose)
        self.server.add(service, worker)

    @functools.cached_property
    def sandboxes(self) -> "Sandboxes":
        from proctor.sandboxes.network import Sandboxes

        return Sandboxes(self._settings)

    @functools.cached_property
    def _providers(self) -> "Providers":
        from proctor.models.providers import Providers

        providers = Providers(self._settings)
        self._resources.push_async_callback(providers.aclose)
        return providers

    def _artifacts(self) -> Artifacts:
        return Artifacts(self._channel_to("scheduler"), self._settings.grace_seconds)

    def _address_of(self, service: str) -> str:
        if not (address := self._addresses.get(service)):
            raise BadInput(f"host the {service} here too, or give its address with --{service}")
        return address

    def _channel_to(self, service: str) -> grpc.aio.Channel:
        channel = open_channel(self._address_of(service), self._settings.token)
        self._resources.push_async_callback(channel.close)
        return channel
