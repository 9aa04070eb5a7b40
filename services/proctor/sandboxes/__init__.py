"""Starts and stops sandboxes. All work inside a sandbox goes through its supervisor."""

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

from proctor import metrics, tracing
from proctor.display import suggestion
from proctor.errors import BadInput, NotReady
from proctor.sandboxes.base import Backend, ReadFolder
from proctor.sandboxes.local import LocalBackend
from proctor.sandboxes.none import NoneBackend
from proctor.sandboxes.sandbox import Sandbox, SandboxLost
from proctor.settings import Settings
from proctor.v1.task_pb2 import Image


def _kubernetes(settings: Settings) -> Backend:
    from proctor.sandboxes.kubernetes.backend import KubernetesBackend  # a slow import (over 1 s)

    return KubernetesBackend(settings)


def _container(settings: Settings) -> Backend:
    from proctor.sandboxes.container.backend import ContainerBackend

    return ContainerBackend(settings)


BACKENDS: dict[str, Callable[[Settings], Backend]] = {
    "local": LocalBackend,
    "container": _container,
    "kubernetes": _kubernetes,
    "none": NoneBackend,
}


def backend(settings: Settings) -> Backend:
    if settings.sandbox not in BACKENDS:
        hint = suggestion(settings.sandbox, BACKENDS)
        raise BadInput(f"there is no sandbox backend '{settings.sandbox}'; {hint}")
    return _BackendWithMetrics(BACKENDS[settings.sandbox](settings))


class _BackendWithMetrics:
    """Wraps a backend, and records its start times and failed starts as metrics."""

    def __init__(self, inner: Backend) -> None:
        self._inner, self.name, self.on_this_machine = inner, inner.name, inner.on_this_machine
        self.can_install = inner.can_install

    async def check(self) -> None:
        await self._inner.check()

    async def require_current_node(self) -> None:
        await self._inner.require_current_node()

    async def image(self, image: Image, read: ReadFolder, seconds: float) -> str:
        return await self._inner.image(image, read, seconds)

    @contextlib.asynccontextmanager
    async def start(self, **options: Any) -> AsyncIterator[Sandbox]:
        span = tracing.span("sandbox start", {"proctor.sandbox.backend": self.name})
        async with contextlib.AsyncExitStack() as stack:
            try:
                with metrics.timing("sandbox_start_seconds", self.name), span:
                    sandbox = await stack.enter_async_context(self._inner.start(**options))
            except (SandboxLost, NotReady):
                metrics.add("sandbox_failed_starts", self.name)
                raise
            yield sandbox
