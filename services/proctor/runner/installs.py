"""Runs an agent's install step once, and keeps the installed files for all later sandboxes."""

import asyncio
import contextlib
import dataclasses
import fcntl
import hashlib
import os
import re
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from proctor.errors import NotReady
from proctor.gateway.outages import refusal
from proctor.loader import agents as agent_files
from proctor.rpc.steps import progress
from proctor.runner.sandboxed import ending
from proctor.sandboxes.base import Install
from proctor.sandboxes.network import Sandboxes
from proctor.scratch import remove_tree
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent

_INSTALL_SECONDS = 1800
_FORWARDED_VARIABLES = "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"


class Installs:
    def __init__(self, settings: Settings, sandboxes: Sandboxes) -> None:
        self._sandboxes, self._is_embedded = sandboxes, settings.embedded
        self._allows_any_install = settings.embedded or settings.allow_installs
        # Installed files may contain their own absolute path, and Python's.
        setting = _digest(f"{settings.sandbox} {Path(sys.executable).resolve()}")
        self._root = settings.installs_folder / setting

    async def ready(self, agent: Agent) -> Install | None:
        """Installs the agent if needed. Raises NotReady if that is not allowed, or fails."""
        if not (script := agent.script.install):
            return None
        install = Install(self._root / _digest(script))
        if await self._is_installed(install):
            return install
        if not self._sandboxes.backend.can_install:
            raise NotReady(
                f"{agent.name} is not in the sandbox image. Use the image of this version, or "
                "build on it with `RUN install-agent FILE`, where FILE is its install step."
            )
        if not (self._allows_any_install or script in _bundled_steps()):
            raise NotReady(
                f"{agent.name} has an install step, which would write to this server's disk; "
                "its operator can set PROCTOR_ALLOW_INSTALLS=true"
            )
        try:
            async with _locked(install.folder.with_suffix(".lock")):
                if not await self._is_installed(install):
                    await self._install(agent, install.folder)
        except OSError as error:
            raise NotReady(f"cannot install {agent.name} in {self._root}: {error}") from error
        return install

    async def _is_installed(self, install: Install) -> bool:
        backend = self._sandboxes.backend
        if backend.on_this_machine:
            return install.folder.with_suffix(".ready").exists()
        if install not in self._sandboxes.in_image:
            # A container always has the folder, since a volume is mounted there.
            path = install.inside / ".ready" if backend.can_install else install.inside
            async with backend.start(install=install) as sandbox:
                if (await sandbox.run(["test", "-e", str(path)], timeout=60)).exit_code != 0:
                    return False
            self._sandboxes.in_image.add(install)
        return True

    async def _install(self, agent: Agent, folder: Path) -> None:
        progress(f"installing {agent.name}, which happens once")
        if is_here := self._sandboxes.backend.on_this_machine:
            await asyncio.to_thread(remove_tree, folder)
            folder.mkdir()
            # The sandbox's user must write here. The parent folder keeps other users out.
            folder.chmod(0o777)
        egress, variables = await self._sandboxes.egress(), {}
        # The operator's own install step may fetch from any HTTPS host. A submitter's step may
        # reach only the hosts that an agent may.
        if self._is_embedded or agent.script.install in _bundled_steps():
            variables = {
                name: os.environ[name] for name in _FORWARDED_VARIABLES if os.environ.get(name)
            }
            indexes = re.findall(r"https?://\S+", " ".join(variables.values()))
            egress = dataclasses.replace(egress.with_hosts(indexes), any_https_host=True)
        writable = Install(folder, writable=True)
        async with self._sandboxes.with_gateway(0, writable, egress) as (sandbox, proxy):
            if not is_here:
                await sandbox.run(["find", str(writable.inside), "-mindepth", "1", "-delete"])
            execution = await sandbox.run(
                ["bash", "-ec", agent.script.install],
                timeout=_INSTALL_SECONDS,
                environment={**variables, "PYTHON": self._sandboxes.python},
            )
            # Later sandboxes may run as other users.
            await sandbox.run(["bash", "-c", 'chmod -R a+rX "$INSTALL_DIR"/.'], timeout=300)
            if execution.exit_code == 0 and not is_here:
                await sandbox.run(["touch", str(writable.inside / ".ready")], timeout=60)
        if execution.exit_code != 0:
            refused = f" ({refusal(proxy.refused)})" if proxy.refused else ""
            how = f"{ending(execution)}{refused}{proxy.advice}"
            raise NotReady(f"cannot install {agent.name}: its install step {how}")
        if is_here:
            folder.with_suffix(".ready").touch()


def _digest(text: str) -> str:
    """Must match the digest that the image's `install-agent` computes."""
    return hashlib.sha256(text.rstrip("\n").encode()).hexdigest()[:32]


def _bundled_steps() -> list[str]:
    names = agent_files.bundled()
    return [agent_files.load_bundled(name, lambda _: "").script.install for name in names]


@contextlib.asynccontextmanager
async def _locked(path: Path) -> AsyncIterator[None]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("w") as lock:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(0.2)
        yield
