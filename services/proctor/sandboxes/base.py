"""What a backend must provide, and what it may be asked to put into a sandbox."""

import contextlib
import dataclasses
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import Limits
from proctor.v1.task_pb2 import Image
from proctor_supervisor import archive

# The default sandbox has the same layout on every isolating backend.
ROOT, SHARED = PurePosixPath("/sandbox"), PurePosixPath("/opt/shared")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
NOBODY = 65534

ReadFolder = Callable[[str], Awaitable[archive.Files]]  # takes an artifact's digest


@dataclass(frozen=True)
class Requirements:
    """What a task needs of its sandbox. Zero stands for the backend's default."""

    image: str = ""  # as `Backend.image` returned it
    folders: tuple[str, ...] = ()  # further writable folders of the default sandbox
    cpus: float = 0
    memory_mib: int = 0
    disk_mib: int = 0

    def applied_to(self, limits: Limits) -> Limits:
        # These sandboxes keep their files in memory, so a task cannot raise that limit.
        return dataclasses.replace(
            limits,
            memory_mib=self.memory_mib or limits.memory_mib,
            disk_mib=min(self.disk_mib or limits.disk_mib, limits.disk_mib),
        )


@dataclass(frozen=True)
class Install:
    """An agent's installed programs. A pod has them in its image, under the folder's name."""

    folder: Path
    writable: bool = False

    @property
    def inside(self) -> PurePosixPath:
        return PurePosixPath("/opt/agents", self.folder.name)


class Backend(Protocol):
    name: str
    on_this_machine: bool  # sandboxes run the machine's own programs
    can_install: bool  # an agent's install step can write to an Install

    async def check(self) -> None:
        """Raises NotReady if the sandboxes would lack the isolation that the backend promises."""

    async def require_current_node(self) -> None:
        """Makes sure that later sandboxes get a recent Node, or raises Misconfigured."""

    async def image(self, image: Image, read: ReadFolder, seconds: float) -> str:
        """Makes a task's image ready within `seconds`, and returns its name. Raises NotReady."""

    def start(
        self,
        *,
        port: int = 0,
        programs: Sequence[Path] = (),
        install: Install | None = None,
        retry_seconds: float = math.inf,
        requirements: Requirements = Requirements(),
    ) -> contextlib.AbstractAsyncContextManager[Sandbox]:
        """Starts a sandbox. Leaving the block kills everything inside it.

        `port` is the requested $PORT. `programs` are folders on the machine that the sandbox must
        see. The sandbox finds `install` in $INSTALL_DIR.
        Raises Full if there is still no room for a sandbox after `retry_seconds`.
        """
