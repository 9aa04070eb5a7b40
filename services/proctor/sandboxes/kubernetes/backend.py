"""Starts a sandbox's pod, connects to it, and deletes it."""

import asyncio
import contextlib
import dataclasses
import math
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path, PurePosixPath

import grpc

from proctor.display import with_cause
from proctor.errors import NotReady, ProctorError
from proctor.rpc.channels import open_channel
from proctor.sandboxes import images, node
from proctor.sandboxes.base import ROOT, SHARED, SYSTEM_PATH, Install, ReadFolder, Requirements
from proctor.sandboxes.kubernetes import forward, manifests, network_check, probes, status
from proctor.sandboxes.kubernetes.anchor import Anchor
from proctor.sandboxes.kubernetes.api import Api, Json, Refused
from proctor.sandboxes.kubernetes.shared import Shared
from proctor.sandboxes.kubernetes.waiting import PodWait, admitted
from proctor.sandboxes.sandbox import Killed, Sandbox, SandboxInfo, SandboxLost
from proctor.settings import DEFAULT_PORT, Settings
from proctor.tasks import uninterrupted
from proctor.v1.task_pb2 import Image
from proctor_supervisor.archive import Files
from proctor_supervisor.service import digest_of

_CONNECT_SECONDS = 60


class KubernetesBackend:
    name = "kubernetes"
    on_this_machine = can_install = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.pods
        self._has_started_one = False
        self._needs_current_node = self._has_current_node = False
        self._api = Api(settings.pods.namespace)
        self._anchor = Anchor(self._api, template=manifests.pod_spec(settings.pods, ""))
        self._target = Shared(self._new_target)

    async def check(self) -> None:
        """Each start checks its own pod's network."""
        if not (self._settings.open_network or self._has_started_one):
            async with self.start():
                pass

    async def require_current_node(self) -> None:
        """Node comes from the image. Checking it in the next pod saves starting an extra pod."""
        self._needs_current_node = True

    async def image(self, image: Image, read: ReadFolder, seconds: float) -> str:
        return images.name_in(self._settings.task_repository, image)

    @contextlib.asynccontextmanager
    async def start(
        self,
        *,
        port: int = 0,
        programs: Sequence[Path] = (),
        install: Install | None = None,
        retry_seconds: float = math.inf,
        requirements: Requirements = Requirements(),
    ) -> AsyncIterator[Sandbox]:
        async with self._start(port, retry_seconds, requirements, install) as sandbox:
            if requirements.image:
                if not (config := (await sandbox.describe()).image_config):
                    raise NotReady(f"{requirements.image} was not pushed by `proctor images`")
                pushed = images.ImageConfig.decode(config)
                sandbox.adopt(dataclasses.replace(pushed, name=requirements.image))
            elif self._needs_current_node and not self._has_current_node:
                await node.check_inside(sandbox)
                self._has_current_node = True
            if install:
                sandbox.environment["INSTALL_DIR"] = str(install.inside)
            yield sandbox

    @contextlib.asynccontextmanager
    async def _start(
        self, port: int, retry_seconds: float, requirements: Requirements, install: Install | None
    ) -> AsyncIterator[Sandbox]:
        name, secret = f"sandbox-{secrets.token_hex(6)}", secrets.token_hex(16)
        spec = manifests.pod_spec(self._settings, digest_of(secret), requirements, install)
        has_keeper = not requirements.image
        shared = SHARED if has_keeper else images.SHARED

        async def share(folder: str, files: Files) -> PurePosixPath:
            await sandbox.upload_to_keeper(files, shared / folder)
            return shared / folder

        async def remove() -> None:
            # With grace, the pod and its policy stay until its node says that nothing runs in it.
            # A node that is gone would never say so.
            is_alive = channel is not None and await probes.answers(keeper or channel)
            await self._anchor.remove(name, grace_seconds=1 if is_alive else 0)

        channel = keeper = None
        wait = PodWait(retry_seconds)
        async with (
            self._anchor.held(),
            contextlib.AsyncExitStack() as channels,
            contextlib.AsyncExitStack() as stack,
        ):
            stack.push_async_callback(lambda: uninterrupted(remove()))
            async with self._network_check(wait) as check_network:
                await admitted(lambda: self._create(name, spec, manifests.LABELS), wait)
                pod = await self._wait_for(status.address, name, wait)
                status.check_disk_limit(pod, spec)
                channel = await self._connect(pod, manifests.SANDBOX_PORT, channels)
                if has_keeper:
                    keeper = await self._connect(pod, manifests.KEEPER_PORT, channels)
                info = SandboxInfo(
                    channel=channel,
                    keeper=keeper,
                    secret=secret,
                    root=ROOT,
                    search_path=SYSTEM_PATH,
                    port=port or DEFAULT_PORT,
                    isolated=True,
                    share=share,
                    pod=status.description(pod, self._settings.open_network),
                    diagnose=lambda seconds: self._diagnose(name, seconds),
                )
                sandbox = await stack.enter_async_context(contextlib.aclosing(Sandbox(info)))
                await check_network(sandbox)
            wait.end()
            self._has_started_one = True
            yield sandbox

    @contextlib.asynccontextmanager
    async def _network_check(
        self, wait: PodWait
    ) -> AsyncIterator[Callable[[Sandbox], Awaitable[None]]]:
        """Yields the check for a sandbox. Those that start at the same time share one target."""
        if self._settings.open_network:
            yield lambda _: asyncio.sleep(0)
            return

        async def check(sandbox: Sandbox) -> None:
            target = await self._wait_for(status.address, name, wait)
            channel = await self._connect(target, manifests.KEEPER_PORT, stack)
            await network_check.wait_until_enforced(
                sandbox, status.address(target), self._has_started_one
            )
            if not await probes.answers(channel):  # then no one could have connected to it
                raise SandboxLost("the network check's pod was lost")

        shared = self._target
        async with contextlib.AsyncExitStack() as stack:
            name = await admitted(lambda: stack.enter_async_context(shared.held()), wait)
            try:
                # It gets its room first, or the sandboxes that wait for it could take all there is.
                await self._wait_for(status.node, name, wait)
                yield check
            except SandboxLost:
                if self._target is shared:  # it may be the cause, so later starts get a new one
                    self._target = Shared(self._new_target)
                raise

    @contextlib.asynccontextmanager
    async def _new_target(self) -> AsyncIterator[str]:
        network_check.check_policies(await self._api.list("networkpolicies"), self._api.namespace)
        name = f"network-check-{secrets.token_hex(6)}"
        try:
            await self._create(name, manifests.target_spec(self._settings), manifests.TARGET_LABELS)
            yield name
        finally:
            await self._anchor.remove(name)

    async def _create(self, name: str, spec: Json, labels: dict[str, str]) -> None:
        manifest = manifests.pod(name, spec, self._anchor.reference, labels)
        # If this call were cancelled, it could still create the pod after the cleanup.
        await uninterrupted(self._api.create("pods", manifest))

    async def _wait_for(self, state: Callable[[Json], str], name: str, wait: PodWait) -> Json:
        while not state(pod := await self._starting(name)):
            cause = status.lack_of_room(pod)
            await (wait.for_room(cause) if cause else wait.for_start(status.node(pod)))
        return pod

    async def _starting(self, name: str) -> Json:
        pod = await self._api.get("pods", name)
        if failure := status.failure_to_start(pod):
            # Once a pod has started, the likely cause is a node or the registry, not the settings.
            is_usual = self._has_started_one and not (pod and status.has_own_image(pod))
            raise SandboxLost(str(failure)) if is_usual else failure
        assert pod
        return pod

    async def _connect(
        self, pod: Json, port: int, stack: contextlib.AsyncExitStack
    ) -> grpc.aio.Channel:
        name, faults = pod["metadata"]["name"], [""]
        address = await stack.enter_async_context(self._route(pod, port, faults))
        channel = await stack.enter_async_context(open_channel(address))
        for _ in range(_CONNECT_SECONDS):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(channel.channel_ready(), 1)
                return channel
            await self._starting(name)
            if "403" in faults[-1]:
                raise Refused(403, faults[-1])
        raise SandboxLost(with_cause("the sandbox's pod runs, but does not answer", faults[-1]))

    def _route(
        self, pod: Json, port: int, faults: list[str]
    ) -> contextlib.AbstractAsyncContextManager[str]:
        """Yields the gRPC address at which this process reaches a pod's port."""
        if self._api.in_cluster:
            return contextlib.nullcontext(probes.address_of(status.address(pod), port))
        return forward.forwarded(self._api, pod["metadata"]["name"], port, faults)

    async def _diagnose(self, name: str, seconds: float) -> SandboxLost | None:
        deadline = time.monotonic() + seconds
        with contextlib.suppress(ProctorError):
            while not (loss := status.loss(pod := await self._api.get("pods", name))):
                if time.monotonic() >= deadline:
                    return await self._freeze_of(pod) if seconds and pod else None
                await asyncio.sleep(0.5)
            return loss
        return None

    async def _freeze_of(self, pod: Json) -> Killed | None:
        """A root agent can starve its supervisor, which must not pass for a broken network."""
        name, host, port = pod["metadata"]["name"], status.address(pod), manifests.SANDBOX_PORT
        if not (host and status.has_own_image(pod)):
            return None

        def knock() -> Awaitable[None]:
            api = self._api
            return probes.knock(host, port) if api.in_cluster else forward.knock(api, name, port)

        async with self._route(pod, port, []) as address:
            if await probes.is_frozen(address, knock):
                return Killed("the sandbox was lost: its supervisor has stopped answering")
        return None
