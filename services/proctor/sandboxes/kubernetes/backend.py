"""Starts a sandbox's pod, connects to it, and deletes it."""

import asyncio
import contextlib
import dataclasses
import math
import random
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path, PurePosixPath

import grpc

from proctor.display import with_cause
from proctor.errors import Full, NotReady, ProctorError
from proctor.rpc.channels import open_channel
from proctor.rpc.steps import progress
from proctor.sandboxes import images, node
from proctor.sandboxes.base import Install, ReadFolder, Requirements
from proctor.sandboxes.kubernetes import manifests, network_check, status
from proctor.sandboxes.kubernetes.anchor import Anchor
from proctor.sandboxes.kubernetes.api import Api, Json, Refused
from proctor.sandboxes.kubernetes.forward import forwarded
from proctor.sandboxes.sandbox import Sandbox, SandboxInfo, SandboxLost
from proctor.settings import DEFAULT_PORT, PodSettings, Settings
from proctor.tasks import uninterrupted
from proctor.v1.task_pb2 import Image
from proctor_supervisor.archive import Files
from proctor_supervisor.service import digest_of

_SEARCH_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
_SLOW_SECONDS = 15
_START_SECONDS = 600  # its image may have to be pulled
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

    async def check(self) -> None:
        if self._settings.open_network:
            return None
        async with self._anchor.held():
            network_check.check_policies(
                await self._api.list("networkpolicies"), self._api.namespace
            )
            while True:
                # Workers that start together must not each hold one pod and wait for a second.
                with contextlib.suppress(Full):
                    return await self._check_network(retry_seconds=random.uniform(20, 40))
                await asyncio.sleep(5)

    async def require_current_node(self) -> None:
        """Node comes from the image. Checking it in the next pod saves starting an extra pod."""
        self._needs_current_node = True

    async def image(self, image: Image, read: ReadFolder, seconds: float) -> str:
        return images.name_in(self._settings.task_repository, image)

    async def _check_network(self, retry_seconds: float) -> None:
        small = dataclasses.replace(self._settings, requests=("cpu=10m", "memory=64Mi"))
        async with (
            self._start(small) as (target, host),
            self._start(small, retry_seconds=retry_seconds) as (sandbox, _),
        ):
            await network_check.check_enforced(sandbox, target, host, manifests.KEEPER_PORT)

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
        starting = self._start(self._settings, port, retry_seconds, requirements, install)
        async with starting as (sandbox, _):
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
        self,
        settings: PodSettings,
        port: int = 0,
        retry_seconds: float = math.inf,
        requirements: Requirements = Requirements(),
        install: Install | None = None,
    ) -> AsyncIterator[tuple[Sandbox, str]]:
        """Yields the sandbox and its pod's IP address."""
        name, secret = f"sandbox-{secrets.token_hex(6)}", secrets.token_hex(16)
        spec = manifests.pod_spec(settings, digest_of(secret), requirements, install)
        has_keeper = not requirements.image
        shared = manifests.SHARED if has_keeper else images.SHARED

        async def share(folder: str, files: Files) -> PurePosixPath:
            await sandbox.upload_to_keeper(files, shared / folder)
            return shared / folder

        async with self._anchor.held(), contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(lambda: uninterrupted(self._anchor.remove(name)))
            wait = _PodWait(retry_seconds)
            await self._create(name, spec, wait)
            pod = await self._running(name, wait)
            info = SandboxInfo(
                channel=await self._connect(pod, manifests.SANDBOX_PORT, stack),
                keeper=await self._connect(pod, manifests.KEEPER_PORT, stack)
                if has_keeper
                else None,
                secret=secret,
                root=manifests.ROOT,
                search_path=_SEARCH_PATH,
                port=port or DEFAULT_PORT,
                isolated=True,
                share=share,
                pod=status.description(pod, self._settings.open_network),
                diagnose=lambda seconds: self._diagnose(name, seconds),
            )
            wait.end()
            self._has_started_one = True
            async with contextlib.aclosing(Sandbox(info)) as sandbox:
                yield sandbox, status.address(pod)

    async def _create(self, name: str, spec: Json, wait: "_PodWait") -> None:
        while True:
            manifest = manifests.pod(name, spec, self._anchor.reference)
            try:
                # If this call were cancelled, it could still create the pod after the cleanup.
                await uninterrupted(self._api.create("pods", manifest))
                return
            except Refused as refusal:
                if "exceeded quota" in str(refusal):
                    quota = str(refusal).partition("exceeded quota: ")[2].partition(",")[0]
                    limits = str(refusal).rpartition("limited: ")[2]
                    await wait.for_room(f"the quota '{quota}' is used up ({limits})")
                elif refusal.status == 409 or "status unknown for quota" in str(refusal):
                    await wait.for_start()  # the quota is being counted
                else:
                    raise

    async def _running(self, name: str, wait: "_PodWait") -> Json:
        while not status.address(pod := await self._starting(name)):
            cause = status.lack_of_room(pod)
            await (
                wait.for_room(cause) if cause else wait.for_start(pod["spec"].get("nodeName", ""))
            )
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
        name, host = pod["metadata"]["name"], status.address(pod)
        address, faults = f"[{host}]:{port}" if ":" in host else f"{host}:{port}", [""]
        if not self._api.in_cluster:
            address = await stack.enter_async_context(forwarded(self._api, name, port, faults))
        channel = await stack.enter_async_context(open_channel(address))
        for _ in range(_CONNECT_SECONDS):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(channel.channel_ready(), 1)
                return channel
            await self._starting(name)
            if "403" in faults[-1]:
                raise Refused(403, faults[-1])
        raise SandboxLost(with_cause("the sandbox's pod runs, but does not answer", faults[-1]))

    async def _diagnose(self, name: str, seconds: float) -> SandboxLost | None:
        deadline = time.monotonic() + seconds
        with contextlib.suppress(ProctorError):
            while not (loss := status.loss(await self._api.get("pods", name))):
                if time.monotonic() >= deadline:
                    return None
                await asyncio.sleep(0.5)
            return loss
        return None


class _PodWait:
    """Sleeps between polls of a pod, longer as time passes, and reports the cause as progress."""

    def __init__(self, retry_seconds: float) -> None:
        self._started_at, self._retry_seconds = time.monotonic(), retry_seconds
        self._last_message, self._scheduled_at = "", 0.0

    async def for_room(self, cause: str) -> None:
        if self._seconds() > self._retry_seconds:
            raise Full(cause)
        await self._pause(f"waiting for a pod: {cause}")

    async def for_start(self, node: str = "") -> None:
        self._scheduled_at = self._scheduled_at or (time.monotonic() if node else 0)
        if node and time.monotonic() - self._scheduled_at > _START_SECONDS:
            raise SandboxLost(f"a sandbox's pod did not start on {node}; see that node's events")
        await self._pause("waiting for the pod to start" if self._seconds() > _SLOW_SECONDS else "")

    def end(self) -> None:
        if self._last_message:
            progress("the pod has started")

    async def _pause(self, message: str) -> None:
        if message and message != self._last_message:
            progress(message)
            self._last_message = message
        await asyncio.sleep(min(0.1 + self._seconds() / 20, 2))

    def _seconds(self) -> float:
        return time.monotonic() - self._started_at
