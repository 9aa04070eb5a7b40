"""Checks a local sandbox's limits by polling, because an ordinary user cannot create a cgroup."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_BYTES_PER_FILE = 1024  # the kernel's overhead, even for an empty file
SPARE_PROCESSES = 256  # so that polling reports a fork loop before `fork` starts to fail


class Limits(NamedTuple):
    memory_mib: int
    disk_mib: int
    processes: int  # threads count too
    folders: tuple[str, ...]

    @property
    def launcher(self) -> list[str]:
        """A prefix for each command. It sets a hard limit, because a fork loop outruns polling."""
        limit = self.processes + SPARE_PROCESSES
        return ["/usr/bin/prlimit", f"--nproc={limit}", "--core=0", "--"]

    def breach(self) -> str:
        pids = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]  # noqa: PTH208
        stats = [text.rpartition(b")")[2].split() for text in _read_proc(pids, "stat")]
        if sum(int(stat[17]) for stat in stats if stat) > self.processes:
            return f"started over {self.processes:,} processes and threads"
        # The quick sum counts shared pages many times, so the slow, exact sum must confirm it.
        resident, limit = sum(int(stat[21]) for stat in stats if stat), self.memory_mib << 20
        if resident * _PAGE_BYTES > limit and _own_memory(pids) > limit:
            return f"ran out of memory, at {self.memory_mib:,} MiB"
        if sum(map(_used_bytes, self.folders)) > self.disk_mib << 20:
            return f"filled its disk, of {self.disk_mib:,} MiB"
        return ""


def _read_proc(pids: list[str], name: str) -> Iterator[bytes]:
    for pid in pids:
        with contextlib.suppress(OSError):  # the process has just ended
            yield Path("/proc", pid, name).read_bytes()


def _own_memory(pids: list[str]) -> int:
    def kib(pid: str) -> int:
        # A process can hide its exact figure (smaps_rollup), but not the rough one (status).
        texts = b"".join(_read_proc([pid], "smaps_rollup")) or b"".join(_read_proc([pid], "status"))
        return sum(map(int, re.findall(rb"^(?:Pss_|Rss)(?:Anon|Shmem):\s+(\d+)", texts, re.M)))

    return sum(map(kib, pids)) << 10


def _used_bytes(folder: str) -> int:
    disk = os.statvfs(folder)
    files = disk.f_files - disk.f_ffree
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize + files * _BYTES_PER_FILE
