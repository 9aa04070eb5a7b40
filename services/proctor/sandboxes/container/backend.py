"""Starts a sandbox in a container: the default sandbox, or a task's own image."""

import asyncio
import contextlib
import math
import secrets
from collections.abc import AsyncIterator, Sequence
from pathlib import Path, PurePosixPath

from proctor.errors import Misconfigured
from proctor.sandboxes import images, node
from proctor.sandboxes.base import NOBODY, ROOT, SHARED, Install, ReadFolder, Requirements
from proctor.sandboxes.container.builder import Builder
from proctor.sandboxes.container.connection import running
from proctor.sandboxes.container.engine import Engine, EngineError
from proctor.sandboxes.images import ImageConfig
from proctor.sandboxes.sandbox import Killed, Sandbox, SandboxInfo, SandboxLost
from proctor.settings import DEFAULT_PORT, Settings
from proctor.v1.task_pb2 import Image
from proctor_supervisor.archive import Files
from proctor_supervisor.limits import SPARE_PROCESSES
from proctor_supervisor.service import digest_of

_USER = f"{NOBODY}:{NOBODY}"
_PULL_SECONDS = 3600
# The supervisor needs these to act for the sandbox's user. Its commands have none.
_CAPABILITIES = "CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID", "SYS_PTRACE"
# An engine passes on the machine's proxies, which may hold a password.
_PROXIES = "http_proxy", "https_proxy", "ftp_proxy", "all_proxy"
_EVERY_CONTAINER = [
    *("--network=none", "--hostname=sandbox", "--add-host=sandbox:127.0.0.1", "--user=0:0"),
    *("--workdir=/", "--log-driver=none", "--no-healthcheck", "--pull=never"),
    *(f"--env={name}=" for proxy in _PROXIES for name in (proxy, proxy.upper())),
]
# Takes a folder of the sandbox image. An install that the image lacks is made in the volume later.
_FILL_VOLUME = """
[ ! -e /mnt/.ready ] || exit 0
if [ -d "$0" ]; then cp -a "$0/." /mnt && touch /mnt/.ready; else chmod 777 /mnt; fi
"""


class ContainerBackend:
    name = "container"
    on_this_machine = False
    can_install = True

    def __init__(self, settings: Settings) -> None:
        self._settings, self._limits = settings.containers, settings.limits
        self._tools: tuple[Engine, Builder] | None = None
        self._sandbox_image: ImageConfig | None = None
        self._volumes: set[str] = set()
        self._configs: dict[str, ImageConfig] = {}
        self._lock = asyncio.Lock()
        self._needs_current_node = self._has_current_node = False

    async def check(self) -> None:
        """This backend needs no check beyond starting a sandbox."""

    async def require_current_node(self) -> None:
        self._needs_current_node = True

    async def tools(self) -> tuple[Engine, Builder]:
        if not self._tools:
            engine = await Engine.find(self._settings.engine)
            self._tools = self._tools or (engine, Builder(engine, self._settings.aliases))
        return self._tools

    async def image(self, image: Image, read: ReadFolder, seconds: float) -> str:
        config = await (await self.tools())[1].obtain(image, read, seconds)
        self._configs[config.name] = config
        return config.name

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
        (engine, _), secret = await self.tools(), secrets.token_hex(16)
        own_image = self._configs.get(requirements.image)
        root, shared = (images.ROOT, images.SHARED) if own_image else (ROOT, SHARED)
        arguments = [*_EVERY_CONTAINER, *engine.run_options]
        if requirements.cpus:
            arguments.append(f"--cpus={min(requirements.cpus, engine.cpus):g}")
        if install:
            arguments.append(await self._mount(install.inside, install.writable))
        arguments += await (self._in_own_image if own_image else self._in_default)(requirements)

        async def share(name: str, files: Files) -> PurePosixPath:
            await sandbox.upload_to_keeper(files, shared / name, owner="0:0")
            return shared / name

        async def diagnose(seconds: float) -> SandboxLost | None:
            if (code := await container.exit_code(seconds)) is None:
                return None
            cause = f"the sandbox was lost: its container ended with status {code}"
            return Killed(cause) if own_image else SandboxLost(cause)

        async with running(
            engine, [*arguments, str(root), "stdio", digest_of(secret)]
        ) as container:
            info = SandboxInfo(
                container.channel,
                secret,
                root,
                images.SEARCH_PATH,
                port or DEFAULT_PORT,
                isolated=True,
                share=share,
                diagnose=diagnose,
            )
            async with contextlib.aclosing(Sandbox(info)) as sandbox:
                if own_image:
                    sandbox.adopt(own_image)
                elif self._needs_current_node and not self._has_current_node:
                    await node.check_inside(sandbox)
                    self._has_current_node = True
                if install:
                    sandbox.environment["INSTALL_DIR"] = str(install.inside)
                yield sandbox

    async def _in_default(self, requirements: Requirements) -> list[str]:
        """The supervisor watches the limits, as it does locally. The engine's lie just beyond."""
        limits = requirements.applied_to(self._limits)
        size = f"exec,size={limits.disk_mib + 64}m"
        writable = str(ROOT), "/tmp", *requirements.folders
        return [
            *("--read-only", "--security-opt=no-new-privileges", "--cap-drop=ALL"),
            *(f"--cap-add={capability}" for capability in _CAPABILITIES),
            *(f"--tmpfs={folder}:{size},mode=1777" for folder in writable),
            *(f"--tmpfs={SHARED}:{size},mode=755", f"--shm-size={limits.disk_mib + 64}m"),
            *self._hard_limits(limits.memory_mib + limits.disk_mib + 128),
            *((await self._default_image()).name, f"--user={_USER}", "--limits"),
            *map(str, (limits.memory_mib, limits.disk_mib, limits.processes)),
            *(f"--writable={folder}" for folder in requirements.folders),
            "--",
        ]

    async def _in_own_image(self, requirements: Requirements) -> list[str]:
        return [
            *("--cap-drop=NET_RAW", "--cap-add=AUDIT_WRITE", await self._mount(images.RUNTIME)),
            *self._hard_limits(requirements.memory_mib or self._limits.memory_mib),
            *(f"--entrypoint={images.SUPERVISOR[0]}", requirements.image, *images.SUPERVISOR[1:]),
        ]

    def _hard_limits(self, memory_mib: int) -> list[str]:
        memory = f"{memory_mib + images.SUPERVISOR_MIB}m"
        processes = self._limits.processes + SPARE_PROCESSES
        return [f"--memory={memory}", f"--memory-swap={memory}", f"--pids-limit={processes}"]

    async def _default_image(self) -> ImageConfig:
        if not self._sandbox_image:
            (_, builder), chosen = await self.tools(), self._settings.image
            try:
                obtaining = (
                    builder.pull(chosen, _PULL_SECONDS) if chosen else builder.sandbox_image()
                )
                self._sandbox_image = await obtaining
            except EngineError as error:
                raise Misconfigured(f"cannot get the sandbox image: {error}") from error
        return self._sandbox_image

    async def _mount(self, folder: PurePosixPath, writable: bool = False) -> str:
        """Returns the option that mounts a volume with this folder of the sandbox image."""
        (engine, _), image = await self.tools(), await self._default_image()
        volume = f"proctor-{image.id[:12]}-{folder.name[:12]}"
        async with self._lock:
            if volume not in self._volumes:
                await engine.run(
                    *("run", "--rm", *_EVERY_CONTAINER, *engine.ulimits, f"--volume={volume}:/mnt"),
                    *(
                        "--entrypoint=flock",
                        image.name,
                        "/mnt",
                        "sh",
                        "-c",
                        _FILL_VOLUME,
                        str(folder),
                    ),
                )
                self._volumes.add(volume)
        return f"--volume={volume}:{folder}:{'rw' if writable else 'ro'}"
