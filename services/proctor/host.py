"""Puts services on a gRPC server: all of them, or some. Each is imported only if it is hosted."""

import contextlib
import dataclasses
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from typing import TYPE_CHECKING

import grpc

from proctor.errors import BadInput, NotReady
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.channels import open_channel
from proctor.rpc.server import Server
from proctor.scratch import private_folder
from proctor.settings import SERVICES, Settings

if TYPE_CHECKING:
    from proctor.models.providers import Providers
    from proctor.sandboxes.network import Sandboxes


@contextlib.asynccontextmanager
async def embedded(settings: Settings, services: Collection[str]) -> AsyncIterator[str]:
    """Hosts services on a private socket, for one command. Yields their address."""
    with private_folder() as folder:
        address = f"unix:{folder}/services"
        peers = dict.fromkeys(SERVICES, address)
        async with hosted(dataclasses.replace(settings, embedded=True), services, address, peers):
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
        host = _Host(settings, Server(address), services, peers, resources)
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
        yield host.server.address


async def find_chromium(settings: Settings) -> str:
    from proctor.tester.chromium import Chromium

    return str(await Chromium(settings).executable())


async def try_chromium(settings: Settings) -> str:
    """Starts it as a test would, and returns its version."""
    from proctor.tester.chromium import Chromium

    return await Chromium(settings).version()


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
        self.start_adopting: Callable[[], None] | None = None

    async def scheduler(self) -> None:
        from proctor.scheduler.artifacts import ArtifactFolder, ArtifactService
        from proctor.scheduler.cache import VerdictCache
        from proctor.scheduler.database import Database
        from proctor.scheduler.engine import Engine
        from proctor.scheduler.relay import ReporterRelay
        from proctor.scheduler.service import Scheduler
        from proctor.scheduler.store import Store
        from proctor.scheduler.workers import Workers

        home = self._settings.home
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = Database(home / "proctor.db")
        except OSError as error:
            raise NotReady(f"cannot use {home} as PROCTOR_HOME: {error.strerror}") from error
        self._resources.callback(database.close)
        store = Store(database, self._settings.lease_seconds, self._settings.sandbox != "none")
        artifacts = ArtifactFolder(home / "artifacts")
        workers = Workers(self._channel_to, self._settings.grace_seconds)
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
        self.closers.append(runner.aclose)
        self.server.add("RunnerService", runner)

    async def tester(self) -> None:
        from proctor.tester.service import Tester

        tester = Tester(self._settings, self.sandboxes, self._artifacts())
        self.closers.append(tester.aclose)
        self.server.add("TesterService", tester)

    async def scorer(self) -> None:
        from proctor.scorer.judge import Judge
        from proctor.scorer.service import Scorer

        judge = Judge(self._providers, self._channel_to("scheduler"), self._settings.grace_seconds)
        scorer = Scorer(self._artifacts(), judge)
        self.closers.append(scorer.aclose)
        self.server.add("ScorerService", scorer)

    async def reporter(self) -> None:
        from proctor.client import AsyncClient
        from proctor.reporter.service import Reporter

        scheduler = AsyncClient(self._channel_to("scheduler"), name="the scheduler", patience=0)
        self.server.add("ReporterService", Reporter(scheduler))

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

    def _channel_to(self, service: str) -> grpc.aio.Channel:
        if not (address := self._addresses.get(service)):
            raise BadInput(f"host the {service} here too, or give its address with --{service}")
        channel = open_channel(address)
        self._resources.push_async_callback(channel.close)
        return channel
