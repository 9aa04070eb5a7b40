"""Chooses the Node.js that sandboxes on this machine use.

They use the Node on PATH, unless it is too old for the programs that agents build. In that case
they use the Node in Playwright's wheel. That Node comes without npm, so npm is fetched once.
"""

import asyncio
import importlib.resources
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from proctor.display import output_tail, with_cause
from proctor.errors import Misconfigured
from proctor.sandboxes.sandbox import Sandbox, SandboxLost
from proctor.scratch import private_folder
from proctor.settings import Settings

_NEEDED = "Node 20.19+ or 22.12+, with npm 10 or newer"
# By default, npm 12 runs no install script of a dependency, and many packages still need theirs.
_NPM_VERSION = "11.21.3"
_FETCH_SECONDS = 300
_VERSIONS_COMMAND = 'echo "Node $(node -v || echo missing), npm $(npm -v || echo missing)"'


def is_current(versions: str) -> bool:
    """Checks the output of _VERSIONS_COMMAND. The Node versions are those that Vite 8 supports.

    npm 9 cannot tell a package for glibc from one for musl, and installs both.
    """
    if not (found := re.fullmatch(r"Node v(\d+)\.(\d+)\S+, npm (\d+)\S+", versions)):
        return False
    major, minor, npm = map(int, found.groups())
    return ((20, 19) <= (major, minor) < (21, 0) or (major, minor) >= (22, 12)) and npm >= 10


async def check_inside(sandbox: Sandbox) -> str:
    """Returns a sandbox's Node and npm versions. Raises Misconfigured if they are too old."""
    execution = await sandbox.run(["bash", "-c", _VERSIONS_COMMAND], timeout=60)
    if execution.exit_code != 0:
        raise SandboxLost(f"the command that checks a sandbox's Node version {execution.ending}")
    if not is_current(versions := str(execution.stdout).strip()):
        raise Misconfigured(f"sandboxes have {versions}, but what agents build needs {_NEEDED}")
    return versions


@dataclass(frozen=True)
class Replacement:
    """The Node and npm that a sandbox gets in place of those on PATH."""

    node: Path
    npm: Path  # the package's folder


def npm_commands(package: Path) -> dict[str, Path]:
    return {name: package / f"bin/{name}-cli.js" for name in ("npm", "npx")}


class Node:
    def __init__(self, settings: Settings) -> None:
        self._npm = settings.installs_folder / f"npm-{_NPM_VERSION}"
        self._versions = ""
        self._versions_lock, self._fetch_lock = asyncio.Lock(), asyncio.Lock()

    async def replacement(self) -> Replacement | None:
        """Returns None if the Node on PATH is new enough, or if no newer one was needed yet."""
        if self._npm.exists() and await self._is_too_old():
            return Replacement(_playwrights_node(), self._npm)
        return None

    async def require_current(self) -> None:
        """Makes sure that later sandboxes get a recent Node, or raises Misconfigured."""
        async with self._fetch_lock:
            if self._npm.exists() or not await self._is_too_old():
                return
            try:
                await self._fetch_npm()
            except OSError as error:
                raise Misconfigured(
                    f"the Node on PATH ({self._versions}) is too old for what agents "
                    f"build, and Proctor could not set up a newer one: {error}\n"
                    f"Fix that, or put {_NEEDED} on PATH (see nodejs.org)."
                ) from error

    async def _is_too_old(self) -> bool:
        """A machine with no Node at all can still run programs in other languages."""
        if not shutil.which("node"):
            return False
        async with self._versions_lock:
            if not self._versions:
                self._versions = await _versions_on_path()
        return not is_current(self._versions)

    async def _fetch_npm(self) -> None:
        if not (npm := shutil.which("npm")):
            raise OSError("npm is missing. Run: sudo apt-get install npm")
        self._npm.parent.mkdir(parents=True, exist_ok=True)
        with private_folder(str(self._npm.parent)) as folder:
            await _output(
                *(npm, "install", "--prefix", folder, f"npm@{_NPM_VERSION}", "--ignore-scripts"),
                *("--no-engine-strict", "--no-audit", "--no-fund", "--loglevel=error"),
                *("--fetch-retry-mintimeout=1000", "--fetch-retry-maxtimeout=5000"),
            )
            fetched = folder / "node_modules/npm"
            await _output(_playwrights_node(), npm_commands(fetched)["npm"], "--version")
            try:
                fetched.rename(self._npm)
            except OSError:
                if not self._npm.exists():  # if it exists, another process fetched it first
                    raise


async def _versions_on_path() -> str:
    return await _output("/bin/sh", "-c", _VERSIONS_COMMAND)


def _playwrights_node() -> Path:
    return Path(str(importlib.resources.files("playwright")), "driver/node").resolve()


async def _output(*argv: str | Path) -> str:
    """Raises OSError if the command fails."""
    import anyio  # imported here, so that a run without Node does not load it

    name = Path(argv[0]).name
    try:
        async with asyncio.timeout(_FETCH_SECONDS):
            # A sandbox may run as another user, and the umask lets that user read the files.
            done = await anyio.run_process(
                argv, stdin=subprocess.DEVNULL, cwd="/", umask=0o022, check=False
            )
    except TimeoutError:
        raise OSError(f"{name} did not finish in {_FETCH_SECONDS} s") from None
    if done.returncode != 0:
        errors = done.stderr.decode(errors="replace")
        first = re.search(r"^npm (?:error|ERR!) (?!code|errno|syscall)(.+)", errors, re.M)
        raise OSError(with_cause(f"{name} failed", first[1] if first else output_tail(errors)))
    return done.stdout.decode().strip()
