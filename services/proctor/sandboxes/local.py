"""The `local` backend: bubblewrap with new namespaces, no privileges and a read-only system."""

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import random
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from proctor.errors import NotReady
from proctor.sandboxes import mounts
from proctor.sandboxes.base import NOBODY, ROOT, SHARED, Install, ReadFolder, Requirements
from proctor.sandboxes.node import Node, Replacement
from proctor.sandboxes.process import SOCKET, Scratch, scratch_folder, supervised
from proctor.sandboxes.sandbox import Sandbox, SandboxLost
from proctor.settings import DEFAULT_PORT, Settings
from proctor.v1.task_pb2 import Image

_SOCKETS = "/run/sockets"
# The kernel counts processes per user, so under root each sandbox takes the next spare id.
_SPARE_USERS = itertools.cycle(random.sample(range(60_578, 61_184), 600))
_NO_SANDBOX_HINT = (
    "Or pass `--sandbox container` to use Docker or Podman, or `--sandbox none` to run agents "
    "with no isolation at all."
)
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ETC = {
    "passwd": "agent:x:{user}:{user}::/sandbox/home:/bin/bash\n",
    "group": "agent:x:{user}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}


class LocalBackend:
    name = "local"
    on_this_machine = can_install = True

    def __init__(self, settings: Settings) -> None:
        self._private, self._limits = settings.private_folders, settings.limits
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
        async with contextlib.AsyncExitStack() as stack:
            scratch = stack.enter_context(scratch_folder())
            starting = supervised(
                self._command(
                    scratch, programs, install, await self._node.replacement(), requirements
                ),
                scratch,
                root=ROOT,
                shared=SHARED,
                search_path=mounts.SEARCH_PATH,
                port=port or DEFAULT_PORT,
                isolated=True,
            )
            try:
                sandbox = await stack.enter_async_context(starting)
            except SandboxLost as error:
                if "bwrap:" not in str(error):
                    raise
                raise NotReady(f"{error}. {_remedy()} {_NO_SANDBOX_HINT}") from error
            if install:
                sandbox.environment["INSTALL_DIR"] = str(install.inside)
            yield sandbox

    def _command(
        self,
        scratch: Scratch,
        programs: Sequence[Path],
        install: Install | None,
        node: Replacement | None,
        requirements: Requirements,
    ) -> list[str]:
        user = next(_SPARE_USERS) if os.geteuid() == 0 else NOBODY
        limits = requirements.applied_to(self._limits)
        namespaces = [f"--unshare-{kind}" for kind in ("pid", "net", "ipc", "uts", "cgroup-try")]
        command = [_bubblewrap(), *namespaces, "--hostname", "sandbox", "--cap-drop", "ALL"]
        # As init, the supervisor cannot be killed from inside, and its exit kills every process.
        command += ["--as-pid-1", "--die-with-parent"]
        command += ["--proc", "/proc", "--dev", "/dev"]
        # A little over the limit, so that the supervisor reports the breach before writes fail.
        size = ["--size", str(limits.disk_mib + 64 << 20)] if _supports_size(command[0]) else []
        for writable in (str(ROOT), "/tmp", "/dev/shm", *requirements.folders):
            command += [
                *mounts.parents(Path(writable)),
                *size,
                "--perms",
                "1777",
                "--tmpfs",
                writable,
            ]
        command += mounts.system(programs, hidden=self._private, node=node)
        for name, content in _ETC.items():
            (scratch.path / name).write_text(content.format(user=user))
            (scratch.path / name).chmod(0o644)
            command += ["--ro-bind", str(scratch.path / name), f"/etc/{name}"]
        command += ["--ro-bind", str(scratch.shared), str(SHARED)]
        if install:
            command += ["--dir", str(install.inside.parent)]
            how = "--bind" if install.writable else "--ro-bind"
            command += [how, str(install.folder), str(install.inside)]
        command += ["--dir", "/run", "--bind", str(scratch.sockets), _SOCKETS]
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
        command += _switch_user(user)
        command += [*mounts.SUPERVISOR, "--limits", *map(str, dataclasses.astuple(limits))]
        command += [f"--writable={folder}" for folder in requirements.folders]
        return [*command, str(ROOT), f"unix:{_SOCKETS}/{SOCKET}"]


def _switch_user(user: int) -> list[str]:
    if os.geteuid() != 0:
        return ["--unshare-user", "--uid", str(user), "--gid", str(user), "--"]
    # In a user namespace, root would still own root's files. So bubblewrap mounts as root, and
    # setpriv then switches to a real unprivileged user.
    return [
        *("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP", "--"),
        *("/usr/bin/setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"),
        *("--inh-caps=-all", "--bounding-set=-all", "--no-new-privs"),
    ]


def _bubblewrap() -> str:
    if sys.platform != "linux":
        raise NotReady(
            f"the local sandbox needs Linux: use a server that has it. {_NO_SANDBOX_HINT}"
        )
    if not (found := shutil.which("bwrap")):
        raise NotReady(
            f"bubblewrap is missing. Run: sudo apt-get install bubblewrap\n{_NO_SANDBOX_HINT}"
        )
    return found


@functools.cache
def _supports_size(bubblewrap: str) -> bool:
    """bubblewrap has `--size` from version 0.7."""
    return b"--size" in subprocess.run([bubblewrap, "--help"], capture_output=True).stdout


def _remedy() -> str:
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        return (
            "AppArmor denies bubblewrap its user namespaces. To allow them, run: "
            "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        )
    return (
        "bubblewrap must be able to create namespaces. On a machine, check that "
        "`sysctl user.max_user_namespaces` is not 0; in a container, grant it that right."
    )
