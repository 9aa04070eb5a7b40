"""Puts some or all services on a gRPC server. A service is imported only if it is hosted."""

import asyncio
import contextlib
import dataclasses
import functools
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from typing import TYPE_CHECKING

import grpc
import structlog

from proctor import tracing
from proctor.errors import BadInput
from proctor.rpc.access import Tokens
from proctor.rpc.accounts import Accounts
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.channels import for_callers_project, open_channel
from proctor.rpc.server import Register, Server
from proctor.rpc.worker import Worker
from proctor.scratch import private_folder
from proctor.settings import SERVICES, WORKERS, Settings
from proctor.tasks import together

if TYPE_CHECKING:
    from proctor.models.providers import Providers
    from proctor.sandboxes.network import Sandboxes
    from proctor.v1.preflight_pb2 import ModelCheck


@contextlib.asynccontextmanager
async def embedded(
    settings: Settings, services: Collection[str], *, with_tokens: bool = False
) -> AsyncIterator[str]:
    """Hosts services for one command, on a socket that only its user can reach."""
    settings = dataclasses.replace(settings, embedded=True, drain_seconds=0, service_token="")
    if not with_tokens:
        settings = dataclasses.replace(settings, token="", tokens="")
    async with hosted(settings, services) as address:
        yield address


@contextlib.asynccontextmanager
async def hosted(
    settings: Settings,
    services: Collection[str],
    address: str = "",
    peers: Mapping[str, str] | None = None,
    face: Callable[[str], contextlib.AbstractAsyncContextManager[object]] | None = None,
) -> AsyncIterator[str]:
    """Hosts services, and yields their address.

    `peers` has the addresses of remote services. `face` is given the scheduler's address, and lasts
    as long as the services.
    """
    settings = _with_service_token(settings, services)
    async with contextlib.AsyncExitStack() as resources, contextlib.AsyncExitStack() as serving:
        await resources.enter_async_context(tracing.exporting(_service_name(settings, services)))
        server = Server(Tokens(settings))
        private = server.listen(f"unix:{resources.enter_context(private_folder())}/services")
        address = server.listen(address, settings.tls) if address else private
        here = dict.fromkeys(SERVICES if settings.embedded else services, private)
        host = _Host(settings, server, {**(peers or {}), **here}, resources)
        # The scheduler is added last so that it stops first, and never sees its workers stop.
        for name in reversed(SERVICES):
            if name in services:
                await getattr(host, name)()
        # Embedded, the tester is hosted only for a run that needs sandboxes.
        if "tester" in services or ("runner" in services and not settings.embedded):
            await host.sandboxes.check()
        await serving.enter_async_context(host.server.serving())
        for close in host.closers:
            serving.push_async_callback(close)
        if face:
            await serving.enter_async_context(face(host.address_of("scheduler")))
        for begin in host.starters:
            await begin()
        try:
            yield address
        finally:
            await host.drain()


def _service_name(settings: Settings, services: Collection[str]) -> str:
    """The name in traces. A process with several services is named after the first."""
    is_whole = settings.embedded or set(services) == set(SERVICES)
    return "proctor" if is_whole else f"proctor-{min(services, key=SERVICES.index)}"


def _with_service_token(settings: Settings, services: Collection[str]) -> Settings:
    if settings.service_token:
        if "scheduler" in services and not (settings.token or settings.tokens):
            raise BadInput(
                "PROCTOR_SERVICE_TOKEN is the only token, so no client could get in; "
                "set PROCTOR_TOKEN or PROCTOR_TOKENS too"
            )
        return settings
    if not settings.has_tokens:
        return settings
    if set(services) != set(SERVICES) and not settings.embedded:
        raise BadInput("set PROCTOR_SERVICE_TOKEN, so that separate services can authenticate")
    return dataclasses.replace(settings, service_token=secrets.token_hex(32))


async def find_chromium(settings: Settings) -> str:
    from proctor.sandboxes import backend
    from proctor.tester.browser.chromium import Chromium

    return str(await Chromium(settings, backend(settings)).executable())


async def try_chromium(settings: Settings) -> str:
    """Starts Chromium as a test would, and returns its version."""
    from proctor.sandboxes import backend
    from proctor.tester.browser.chromium import Chromium

    return await Chromium(settings, backend(settings)).version()


async def check_model(settings: Settings, check: "ModelCheck") -> "ModelCheck":
    """Makes the call that a run's preflight would."""
    from proctor.models.preflight import check_agent_model
    from proctor.scorer.judge import check_judge_model
    from proctor.tester.model.preflight import check_tester_model
    from proctor.v1.preflight_pb2 import ROLE_JUDGE, ROLE_TESTER, CheckModelRequest

    by_role = {ROLE_JUDGE: check_judge_model, ROLE_TESTER: check_tester_model}
    async with contextlib.aclosing(_providers(settings)) as providers:
        checker = by_role.get(check.role, check_agent_model)
        return await checker(CheckModelRequest(check=check), providers)


def _providers(settings: Settings) -> "Providers":
    from proctor.loader import providers
    from proctor.models.providers import Providers

    return Providers(settings, providers.load())


class _Host:
    def __init__(
        self,
        settings: Settings,
        server: Server,
        addresses: Mapping[str, str],
        resources: contextlib.AsyncExitStack,
    ) -> None:
        self._settings, self.server = settings, server
        self._addresses = addresses
        self._resources = resources
        self.closers: list[Callable[[], Awaitable[None]]] = []
        self._workers: list[Worker] = []
        self.starters: list[Callable[[], Awaitable[None]]] = []

    async def scheduler(self) -> None:
        from proctor.scheduler.browse import Browser
        from proctor.scheduler.dispatch.workers import Workers
        from proctor.scheduler.relay import ReporterRelay
        from proctor.scheduler.reviews import Reviews
        from proctor.scheduler.runs.engine import Engine
        from proctor.scheduler.service import Scheduler
        from proctor.scheduler.spending.accounts import AccountService
        from proctor.scheduler.spending.quotas import Quotas
        from proctor.scheduler.storage.artifacts import ArtifactService
        from proctor.scheduler.storage.cache import Cache
        from proctor.scheduler.storage.encryption import SpecCipher
        from proctor.scheduler.storage.grants import Grants
        from proctor.scheduler.storage.janitor import Janitor
        from proctor.scheduler.storage.opening import open_artifacts, open_database
        from proctor.scheduler.storage.store import Store
        from proctor.v1.account_pb2_grpc import add_AccountServiceServicer_to_server
        from proctor.v1.artifact_pb2_grpc import add_ArtifactServiceServicer_to_server
        from proctor.v1.browse_pb2_grpc import add_BrowseServiceServicer_to_server
        from proctor.v1.cache_pb2_grpc import add_CacheServiceServicer_to_server
        from proctor.v1.reporter_pb2_grpc import add_ReporterServiceServicer_to_server
        from proctor.v1.review_pb2_grpc import add_ReviewServiceServicer_to_server
        from proctor.v1.scheduler_pb2_grpc import add_SchedulerServiceServicer_to_server

        settings = self._settings
        addresses = {name: self.address_of(name) for name in WORKERS}
        database = await open_database(settings)
        self._resources.callback(database.close)
        store = Store(
            database, settings.lease_seconds, settings.sandbox != "none", SpecCipher(settings)
        )
        artifacts = await open_artifacts(settings)
        workers = Workers(addresses, self._connect, settings.grace_seconds)
        self._resources.push_async_callback(workers.aclose)
        quotas, janitor = Quotas(settings, database), Janitor(settings, store, database, artifacts)
        accounts = AccountService(Tokens(settings), database)
        engine = Engine(
            store, artifacts, workers, quotas, accounts, takes_over=not settings.embedded
        )
        self.closers += engine.aclose, janitor.aclose
        self.starters += [
            janitor.start,
            *([] if settings.embedded else [engine.start_takeovers]),
        ]
        grants = Grants(database)
        scheduler = Scheduler(store, artifacts, workers, engine, quotas, janitor, grants)
        self.server.add(add_BrowseServiceServicer_to_server, Browser(store, database))
        self.server.add(add_ReviewServiceServicer_to_server, Reviews(store, database))
        self.server.add(add_SchedulerServiceServicer_to_server, scheduler)
        self.server.add(add_AccountServiceServicer_to_server, accounts)
        self.server.add(add_CacheServiceServicer_to_server, Cache(database))
        self.server.add(add_ArtifactServiceServicer_to_server, ArtifactService(artifacts, grants))
        if self._addresses.get("reporter") != self._addresses["scheduler"]:
            relay = ReporterRelay(for_callers_project(self._channel_to("reporter")))
            self.server.add(add_ReporterServiceServicer_to_server, relay)

    async def runner(self) -> None:
        from proctor.runner.service import Runner
        from proctor.v1.runner_pb2_grpc import add_RunnerServiceServicer_to_server

        runner = Runner(
            self._settings, self.sandboxes, self._providers, self._artifacts(), self._accounts()
        )
        self._add_worker(add_RunnerServiceServicer_to_server, runner)

    async def tester(self) -> None:
        from proctor.tester.service import Tester
        from proctor.v1.tester_pb2_grpc import add_TesterServiceServicer_to_server

        tester = Tester(
            self._settings, self.sandboxes, self._providers, self._artifacts(), self._accounts()
        )
        self._add_worker(add_TesterServiceServicer_to_server, tester)

    async def scorer(self) -> None:
        from proctor.scorer.judge import Judge
        from proctor.scorer.service import Scorer
        from proctor.v1.scorer_pb2_grpc import add_ScorerServiceServicer_to_server

        judge = Judge(self._providers, self._channel_to("scheduler"), self._settings.grace_seconds)
        scorer = Scorer(self._artifacts(), judge, self._accounts(), self._settings.grace_seconds)
        self._add_worker(add_ScorerServiceServicer_to_server, scorer)

    async def reporter(self) -> None:
        from proctor.client import AsyncClient
        from proctor.reporter.memos import Memos
        from proctor.reporter.service import Reporter
        from proctor.v1.reporter_pb2_grpc import add_ReporterServiceServicer_to_server

        channel = for_callers_project(self._channel_to("scheduler"))
        scheduler = AsyncClient(channel, name="the scheduler", patience=0)
        memos = Memos(channel)
        self.closers.append(memos.aclose)
        self.server.add(add_ReporterServiceServicer_to_server, Reporter(scheduler, memos))

    async def drain(self) -> None:
        """Lets the workers finish their steps, for up to `PROCTOR_DRAIN_SECONDS`."""
        if self._workers and (seconds := self._settings.drain_seconds):
            structlog.get_logger().info("draining", seconds=seconds)
            await self.server.announce_stop()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await together(worker.steps.drain() for worker in self._workers)

    def _add_worker(self, register: Register, worker: Worker) -> None:
        self._workers.append(worker)
        self.closers.append(worker.aclose)
        self.server.add(register, worker)

    @functools.cached_property
    def sandboxes(self) -> "Sandboxes":
        from proctor.sandboxes.network import Sandboxes

        return Sandboxes(self._settings)

    @functools.cached_property
    def _providers(self) -> "Providers":
        providers = _providers(self._settings)
        self._resources.push_async_callback(providers.aclose)
        return providers

    def _artifacts(self) -> Artifacts:
        return Artifacts(self._channel_to("scheduler"), self._settings.grace_seconds)

    def _accounts(self) -> Accounts:
        return Accounts(self._channel_to("scheduler"))

    def address_of(self, service: str) -> str:
        if not (address := self._addresses.get(service)):
            raise BadInput(f"host the {service} here too, or give its address with --{service}")
        return address

    def _connect(self, address: str, host: str = "") -> grpc.aio.Channel:
        return open_channel(address, self._settings.service_token, self._settings.tls, host)

    def _channel_to(self, service: str) -> grpc.aio.Channel:
        channel = self._connect(self.address_of(service))
        self._resources.push_async_callback(channel.close)
        return channel
