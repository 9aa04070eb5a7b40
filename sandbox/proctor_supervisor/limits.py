"""Watches a sandbox that has namespaces but no cgroup, since an ordinary user can make none."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_BYTES_PER_FILE = 1024  # what the kernel holds even for an empty one
_SPARE_PROCESSES = 256  # so that the watch, and not an error of `fork`, is what ends a fork loop


class Limits(NamedTuple):
    memory_mib: int
    disk_mib: int
    processes: int  # threads count too
    folders: tuple[str, ...]

    @property
    def launcher(self) -> list[str]:
        """Goes before each command. A fork loop is quicker than any watch."""
        most = self.processes + _SPARE_PROCESSES
        return ["/usr/bin/prlimit", f"--nproc={most}", "--core=0", "--"]

    def breach(self) -> str:
        pids = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]  # noqa: PTH208
        stats = [text.rpartition(b")")[2].split() for text in _each(pids, "stat")]
        if sum(int(stat[17]) for stat in stats if stat) > self.processes:
            return f"started over {self.processes:,} processes and threads"
        # The quick sum counts shared pages many times, so the slow one has the last word.
        resident, most = sum(int(stat[21]) for stat in stats if stat), self.memory_mib << 20
        if resident * _PAGE_BYTES > most and _own_memory(pids) > most:
            return f"ran out of memory, at {self.memory_mib:,} MiB"
        if sum(map(_used_bytes, self.folders)) > self.disk_mib << 20:
            return f"filled its disk, of {self.disk_mib:,} MiB"
        return ""


def _each(pids: list[str], name: str) -> Iterator[bytes]:
    for pid in pids:
        with contextlib.suppress(OSError):  # it has just ended
            yield Path("/proc", pid, name).read_bytes()


def _own_memory(pids: list[str]) -> int:
    def kib(pid: str) -> int:
        # A process can close the exact figure to us, but not the rough one.
        texts = b"".join(_each([pid], "smaps_rollup")) or b"".join(_each([pid], "status"))
        return sum(map(int, re.findall(rb"^(?:Pss_|Rss)(?:Anon|Shmem):\s+(\d+)", texts, re.M)))

    return sum(map(kib, pids)) << 10


def _used_bytes(folder: str) -> int:
    disk = os.statvfs(folder)
    files = disk.f_files - disk.f_ffree
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize + files * _BYTES_PER_FILE
