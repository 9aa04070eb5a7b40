"""The `none` backend: unisolated processes in a scratch folder, with a clean environment."""

import contextlib
import math
import os
import shlex
import socket
import sys
from collections.abc import AsyncIterator, Sequence
from pathlib import Path, PurePosixPath

from proctor.errors import Misconfigured, NotReady
from proctor.sandboxes.base import Install, ReadFolder, Requirements
from proctor.sandboxes.node import Node, npm_commands
from proctor.sandboxes.process import SOCKET, scratch_folder, supervised
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import Settings
from proctor.v1.task_pb2 import Image

# These sandboxes share the machine's network, so two with one port would test each other's apps.
_ports_in_use: set[int] = set()


class NoneBackend:
    name = "none"
    on_this_machine = can_install = True

    def __init__(self, settings: Settings) -> None:
        self._node = Node(settings)

    async def check(self) -> None:
        """This backend needs no check beyond starting a sandbox."""

    async def require_current_node(self) -> None:
        await self._node.require_current()

    async def image(self, image: Image, read: ReadFolder, seconds: float) -> str:
        raise NotReady("an image needs a container engine")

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
        if requirements.folders:
            raise Misconfigured(f"`--sandbox none` cannot give a task {requirements.folders[0]}")
        port = _reserve_port(port)
        try:
            with scratch_folder() as scratch:
                address = f"unix:{scratch.sockets / SOCKET}"
                async with supervised(
                    [sys.executable, "-m", "proctor_supervisor", str(scratch.path), address],
                    scratch,
                    root=PurePosixPath(scratch.path),
                    shared=PurePosixPath(scratch.shared),
                    search_path=await self._search_path(scratch.path),
                    port=port,
                    isolated=False,
                ) as sandbox:
                    if install:
                        sandbox.environment["INSTALL_DIR"] = str(install.folder)
                    yield sandbox
        finally:
            _ports_in_use.discard(port)

    async def _search_path(self, root: Path) -> str:
        path = os.environ.get("PATH", os.defpath)
        if not (replacement := await self._node.replacement()):
            return path
        links, home = root / "bin", root / "home"
        links.mkdir()
        for name, target in {"node": replacement.node, **npm_commands(replacement.npm)}.items():
            (links / name).symlink_to(target)
        # Codex runs its commands in a login shell, where /etc/profile resets PATH.
        home.mkdir()
        (home / ".profile").write_text(f"PATH={shlex.quote(str(links))}:$PATH\n")
        return f"{links}:{path}"


def _reserve_port(requested: int) -> int:
    if requested and _is_taken(requested):
        raise NotReady(
            f"port {requested} is in use, and `--sandbox none` shares the machine's ports"
        )
    port = requested
    while not port or _is_taken(port):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
    _ports_in_use.add(port)
    return port


def _is_taken(port: int) -> bool:
    for host in ("127.0.0.1", "::1"):
        with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=1):
            return True
    return port in _ports_in_use
