"""Installs npm packages once for each manifest and lockfile, and gives each program a copy.

The shared install sees only those two files, and runs no npm scripts. So its result is the same
whichever program comes first, and no program can affect another through it.
"""

import asyncio
import contextlib
import hashlib
import json
import re
import time
import weakref
from pathlib import Path, PurePosixPath

from proctor.models.documents import parsed
from proctor.sandboxes.sandbox import Sandbox
from proctor.scratch import write_durably
from proctor.v1.benchmark_pb2 import App
from proctor_supervisor.archive import ArchiveError, Entry, Files, Kind

_COMMANDS = "npm install", "npm ci"
_LOCKFILE = "package-lock.json"
# With any of these, an install depends on more of the program than its manifest.
_OWN_FILES = {".npmrc", "npm-shrinkwrap.json", "binding.gyp", "yarn.lock"}
_OWN_SCRIPTS = re.compile(r"(pre|post)?(install|prepare)|prepublish|dependencies")
_OWN_PACKAGES = re.compile(
    r'"workspaces"|"(file:|link:|git[+:]|github:|[.~]*/|\.+")|\.t(ar|gz|ar\.gz)"'
)
# npm skips an optional package that it cannot fetch, and such an install must not be cached.
_PACK = """
! grep -qE 'http fetch [A-Z]+ ([45][0-9][0-9] |.* attempt [0-9]+ failed)' ~/.npm/_logs/* || exit
tar -cf packed --ignore-failed-read node_modules package-lock.json || exit
[ $(wc -c <packed) -lt 200000000 ] || { gzip -1 packed && mv packed.gz packed; }
"""
_UNPACK = """
tar -xf "$0" --no-same-owner || exit
! grep -qs '"hasInstallScript": true' node_modules/.package-lock.json || npm rebuild
"""
_DAY = 86_400
_MAX_BYTES = 4 << 30


class Dependencies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def install(self, app: App, files: Files, folder: str, sandbox: Sandbox) -> bool:
        """Installs the program into an empty workspace. Returns False, and leaves the workspace
        empty, if the shared install cannot be used."""
        if not (manifests := _manifests(app, files, folder)):
            return False
        if packed := await self._packed(app, manifests, sandbox):
            await sandbox.upload(files)
            shared = await sandbox.share("dependencies", {"packed": Entry(packed)})
            argv = ["bash", "-c", _UNPACK, str(shared / "packed")]
            done = await sandbox.run(argv, folder=folder, timeout=app.install_timeout_seconds)
            if done.exit_code == 0:
                return True
            await _empty(sandbox)
        return False

    async def _packed(self, app: App, manifests: Files, sandbox: Sandbox) -> bytes:
        # Without a lockfile, versions change over time. So an install is reused only that day.
        setting = app.install, sandbox.environment.get("npm_config_registry"), time.time() // _DAY
        image = sandbox.pod.image_id if sandbox.pod else ""
        key = hashlib.sha256(repr((*setting, image, manifests)).encode()).hexdigest()
        async with self._locks.setdefault(key, asyncio.Lock()):
            with contextlib.suppress(OSError):
                return await asyncio.to_thread((self._folder / key).read_bytes)
            if (packed := await _install_alone(app, manifests, sandbox)) is not None:
                with contextlib.suppress(OSError):  # then each program installs for itself
                    await asyncio.to_thread(self._keep, key, packed)
            return packed or b""

    def _keep(self, key: str, packed: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        room = _MAX_BYTES - len(packed)
        kept = [(path.stat(), path) for path in self._folder.iterdir()]
        for status, path in sorted(kept, key=lambda pair: -pair[0].st_mtime):
            if (room := room - status.st_size) < 0 or status.st_mtime < time.time() - _DAY:
                path.unlink(missing_ok=True)
        write_durably(self._folder / key, packed)


def _manifests(app: App, files: Files, folder: str) -> Files:
    """Returns the manifest and lockfile, or nothing if the program cannot share an install."""
    names = "package.json", _LOCKFILE, *_OWN_FILES
    found = {
        name: entry for name in names if (entry := files.get(str(PurePosixPath(folder, name))))
    }
    is_plain = all(entry.kind is Kind.FILE for entry in found.values())
    if (
        not is_plain
        or app.install not in _COMMANDS
        or "package.json" not in found
        or _OWN_FILES & found.keys()
    ):
        return {}
    package, lockfile = found["package.json"].data, found.get(_LOCKFILE, Entry()).data
    manifest = parsed(package)
    if not isinstance(manifest, dict) or not isinstance(
        scripts := manifest.get("scripts", {}), dict
    ):
        return {}
    sources = {
        k: v for k, v in manifest.items() if re.search("ependencies|overrides|workspaces", k)
    }
    is_own = "bin" in manifest or _OWN_PACKAGES.search(json.dumps(sources))
    if is_own or b'"file:' in lockfile or any(map(_OWN_SCRIPTS.fullmatch, scripts)):
        return {}
    return found


async def _install_alone(app: App, manifests: Files, sandbox: Sandbox) -> bytes | None:
    """Returns the packed install: None if it failed, and empty if it is too large to share."""
    await sandbox.upload(manifests)
    argv = ["bash", "-c", f"{app.install} --ignore-scripts || exit{_PACK}"]
    packed = None
    if (await sandbox.run(argv, timeout=app.install_timeout_seconds)).exit_code == 0:
        packed = b""
        with contextlib.suppress(ArchiveError):
            packed = (await sandbox.snapshot())["packed"].data
    await _empty(sandbox)
    return packed


async def _empty(sandbox: Sandbox) -> None:
    # Our archive may have filled the disk. It is removed first, and the program is not blamed.
    await sandbox.run(["rm", "-f", "packed", "packed.gz"], timeout=300)
    await sandbox.run(["find", ".", "-mindepth", "1", "-delete"], timeout=300)
    sandbox.breach = ""
