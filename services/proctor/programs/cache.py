"""Keeps the results of installs, so that programs with the same dependencies share one.

A shared install runs before any of the program's code has entered the sandbox, and sees only what
its key is made from. So its result is the same whichever program comes first, and no program can
affect another through it.
"""

import asyncio
import contextlib
import hashlib
import time
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from proctor.sandboxes.sandbox import Sandbox
from proctor.scratch import write_durably
from proctor_supervisor.archive import MAX_BYTES, ArchiveError, Files

# Ends a script that has written the archive `packed`, which must fit in MAX_BYTES.
_COMPRESS = "\n[ $(wc -c <packed) -lt 200000000 ] || { gzip -1 packed && mv packed.gz packed; }"
_DAY = 86_400
_MAX_CACHE_BYTES = 4 << 30


@dataclass
class _Install:
    """It lasts as long as any program waits for it."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    has_failed: bool = False


# The runner and the tester of one process wait for each other's installs.
_installs: weakref.WeakValueDictionary[Path, _Install] = weakref.WeakValueDictionary()


class InstallCache:
    def __init__(self, home: Path) -> None:
        self._folder = home / "dependencies"

    async def packed(
        self, sandbox: Sandbox, script: str, files: Files, setting: object, timeout: float
    ) -> bytes:
        """Returns the archive that `script` makes from `files`, or nothing if it cannot be shared.

        The workspace must be empty, and is left so. `setting` is what else the result depends on.
        """
        image = sandbox.image.id if sandbox.image else sandbox.pod.image_id if sandbox.pod else ""
        # Without a lockfile, versions change over time. So an install is reused only that day.
        parts = script, files, setting, image, time.time() // _DAY
        path = self._folder / hashlib.sha256(repr(parts).encode()).hexdigest()
        return await self._once(path, lambda: _install_alone(sandbox, script, files, timeout))

    async def _once(self, path: Path, install: Callable[[], Awaitable[bytes | None]]) -> bytes:
        shared = _installs.setdefault(path, _Install())
        async with shared.lock:
            with contextlib.suppress(OSError):
                return await asyncio.to_thread(path.read_bytes)
            if shared.has_failed:
                return b""  # or each that has waited would fail in turn
            if (packed := await install()) is None:
                shared.has_failed = True
            else:
                with contextlib.suppress(OSError):  # then each program installs for itself
                    await asyncio.to_thread(self._keep, path, packed)
            return packed or b""

    def _keep(self, path: Path, packed: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        room = _MAX_CACHE_BYTES - len(packed)
        kept = [(each.stat(), each) for each in self._folder.iterdir()]
        for status, each in sorted(kept, key=lambda pair: -pair[0].st_mtime):
            if (room := room - status.st_size) < 0 or status.st_mtime < time.time() - _DAY:
                each.unlink(missing_ok=True)
        write_durably(path, packed)


async def _install_alone(
    sandbox: Sandbox, script: str, files: Files, timeout: float
) -> bytes | None:
    """Returns the packed install: None if it failed, and empty if it is too large to share."""
    await sandbox.upload(files)
    packed = None
    if (await sandbox.run(["bash", "-c", script + _COMPRESS], timeout=timeout)).exit_code == 0:
        packed = b""
        with contextlib.suppress(ArchiveError):
            if (found := (await sandbox.snapshot())["packed"]).size <= MAX_BYTES:
                packed = await asyncio.to_thread(found.read, found.size)
    await empty_workspace(sandbox)
    return packed


async def empty_workspace(sandbox: Sandbox) -> None:
    # Our archive may have filled the disk. It is removed first, and the program is not blamed.
    await sandbox.run_system(["rm", "-f", "packed", "packed.gz"], 300)
    await sandbox.run_system(["bash", "-c", "chmod -R u+w .; find . -mindepth 1 -delete"], 300)
    sandbox.breach = ""
