"""Starts the sandboxes in which a challenge's programs are written and tested."""

import asyncio
import contextlib
import math
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from proctor.display import output_tail, with_cause
from proctor.errors import Misconfigured, NotReady
from proctor.gateway.egress import Egress
from proctor.gateway.proxy import Proxy
from proctor.programs.virtualenv import Virtualenv
from proctor.sandboxes import images
from proctor.sandboxes.base import Install, ReadFolder, Requirements
from proctor.sandboxes.network import Sandboxes, use_registries
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import DEFAULT_START, IMAGE_BUILD_SECONDS
from proctor.v1.benchmark_pb2 import App

_TOOL = re.compile(r"^(npm|npx|node|python3?|pip3?)\s")


@dataclass(frozen=True)
class ProgramSandboxes:
    sandboxes: Sandboxes
    image: str = ""  # as the backend names it

    @classmethod
    async def of(cls, app: App, sandboxes: Sandboxes, read: ReadFolder) -> "ProgramSandboxes":
        """Makes the app's image ready, if it has one. Raises NotReady."""
        if not app.HasField("image"):
            return cls(sandboxes)
        if not sandboxes.settings.may_run_images:
            raise Misconfigured(
                "the challenge has its own image; this server's operator can set "
                "PROCTOR_ALLOW_IMAGES=true"
            )
        sandboxes = sandboxes.for_images
        try:
            await sandboxes.check()
            image = await sandboxes.backend.image(app.image, read, IMAGE_BUILD_SECONDS)
        except NotReady as error:
            raise type(error)(f"the challenge's image could not be made ready: {error}") from error
        return cls(sandboxes, image)

    async def require_current_node(self) -> None:
        if not self.image:  # an image's author has chosen its Node
            await self.sandboxes.backend.require_current_node()

    async def egress(self, with_python: bool) -> Egress:
        egress = await self.sandboxes.egress()
        return await asyncio.to_thread(egress.with_python_indexes) if with_python else egress

    @contextlib.asynccontextmanager
    async def start(
        self,
        egress: Egress,
        port: int = 0,
        install: Install | None = None,
        retry_seconds: float = math.inf,
    ) -> AsyncIterator[tuple[Sandbox, Proxy]]:
        async with self.sandboxes.with_gateway(
            port, install, egress, Requirements(self.image), retry_seconds
        ) as (sandbox, proxy):
            if sandbox.image:
                await _set_up_image(sandbox, egress)
            yield sandbox, proxy

    async def check(self, app: App) -> None:
        """Raises Misconfigured if the image lacks a tool with which the app's commands start."""
        # A command after the first may use what the first has installed.
        first = app.start if app.detects_install else app.install or app.start
        tools = _TOOL.findall("node " if first == DEFAULT_START else first)
        async with self.start(await self.egress(with_python=False)) as (sandbox, _):
            await Virtualenv.activate(sandbox)
            for tool in ("bash", *tools):
                done = await sandbox.run(["bash", "-c", 'command -v "$0"', tool], timeout=60)
                if done.exit_code != 0:
                    problem = f"the challenge's image cannot run {tool}, which its programs need"
                    raise Misconfigured(with_cause(problem, output_tail(str(done.stderr))))


async def _set_up_image(sandbox: Sandbox, egress: Egress) -> None:
    """The program is in the usual workspace, and not in the image's working directory."""
    sandbox.folder = ""
    for name in ("workspace", "home"):  # they belong to root, and the image's user may be another
        await sandbox.write(str(sandbox.workspace.with_name(name)), {}, replace=True)
    await use_registries(sandbox, egress)
    sandbox.environment |= sandbox.usual_variables | {"AGENT_PYTHON": images.PYTHON}
