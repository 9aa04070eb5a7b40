"""Finds Docker or Podman, and runs its commands."""

import asyncio
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proctor.display import output_tail, with_cause
from proctor.errors import Misconfigured, NotReady
from proctor.tasks import uninterrupted
from proctor_supervisor import awake

_COMMAND_SECONDS = 300
_LARGEST_LIMIT = 1 << 20


class EngineError(NotReady):
    """A command of the engine failed."""


@dataclass(frozen=True)
class Engine:
    command: tuple[str, ...]
    is_podman: bool = False
    cpus: int = 0  # of the engine's machine, which may be a virtual one

    @classmethod
    async def find(cls, chosen: str) -> "Engine":
        """Takes the first engine that answers. `chosen` is PROCTOR_CONTAINER_ENGINE."""
        causes = []
        for command in [tuple(shlex.split(chosen))] if chosen else [("docker",), ("podman",)]:
            if not shutil.which(command[0]):
                causes.append(f"{command[0]} is not installed")
                continue
            try:
                info = json.loads(await cls(command).run("info", "--format", "{{json .}}"))
            except (EngineError, ValueError) as error:
                causes.append(str(error))
                continue
            if "host" in info:
                return cls(command, True, info["host"]["cpus"])
            if not info.get("ServerErrors"):
                return cls(command, False, info["NCPU"])
            causes += info["ServerErrors"]
        raise Misconfigured(
            f"no container engine answers: {'; '.join(causes)}. Install and start Docker or Podman."
        )

    @property
    def ulimits(self) -> list[str]:
        """As root, Podman asks for limits that the machine may be unable to grant."""
        if not (self.is_podman and sys.platform == "linux"):
            return []
        most_pids = int(Path("/proc/sys/kernel/pid_max").read_text())
        hard = {
            "nofile": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
            "nproc": min(resource.getrlimit(resource.RLIMIT_NPROC)[1], most_pids),
        }
        return [f"--ulimit={name}={n}:{n}" for name, n in hard.items() if 0 < n < _LARGEST_LIMIT]

    @property
    def run_options(self) -> list[str]:
        """Docker turns off `::1`, on which a server that binds `localhost` may listen."""
        has_ipv6 = sys.platform != "linux" or Path("/proc/sys/net/ipv6").exists()
        enable = ["--sysctl=net.ipv6.conf.all.disable_ipv6=0"] if has_ipv6 else []
        return self.ulimits if self.is_podman else enable

    async def inspect(self, image: str) -> dict[str, Any] | None:
        """Returns None if the engine does not have the image."""
        try:
            found: dict[str, Any] = json.loads(await self.run("image", "inspect", image))[0]
        except EngineError:
            return None
        return found

    async def run(self, *arguments: str, timeout: float = _COMMAND_SECONDS) -> str:
        name = f"{self.command[0]} {arguments[0]}"
        process = await asyncio.create_subprocess_exec(
            *self.command,
            *arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if arguments[0] == "build" else subprocess.PIPE,
            start_new_session=True,
        )
        try:
            async with awake.timeout(timeout):
                output, errors = await process.communicate()
        except TimeoutError:
            raise EngineError(f"`{name}` did not finish in {timeout:g} s") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)
                await uninterrupted(process.wait())
        if process.returncode != 0:
            # A build repeats its commands, which can be long enough to hide the cause.
            lines = (errors or output).decode(errors="replace").splitlines()
            cause = output_tail("\n".join(line[:250] for line in lines), lines=5, limit=1300)
            raise EngineError(with_cause(f"`{name}` failed", cause))
        return output.decode(errors="replace")
