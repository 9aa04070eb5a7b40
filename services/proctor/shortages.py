"""Detects shortages of open files, memory, ports, threads and DNS, and rations open files."""

import asyncio
import contextlib
import errno
import os
import re
import resource
import socket
import weakref
from collections.abc import AsyncIterator

_ERRNOS = errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.EADDRNOTAVAIL, errno.ENOSPC
_SHORTAGE_TEXT = re.compile(
    r"\b(EMFILE|ENFILE|ENOMEM|ENOBUFS|EADDRNOTAVAIL|EAI_AGAIN)\b|too many open files|"
    r"cannot allocate memory|no buffer space available|can(no|')t assign requested address|"
    r"can't start new thread|fork: (retry: )?resource temporarily unavailable|"
    r"temporary failure in name resolution|name or service not known|could not resolve host",
    re.I,
)
# Child processes inherit the limit, and some close every descriptor up to it, so it must not be
# huge. macOS may accept only the second value.
_WANTED_FILES = 65_536, 10_240
_FEW_FILES = 4096
_SPARE_FILES = 64  # for the store, gRPC and other code that reserves no files
_FILES_PER_SANDBOX = 10  # its pipes and channel, and a connection or two through the gateway
_MIN_SANDBOXES = 3  # for a program, its browser and its checker
_MIN_FILES_FOR_CALLS = 8


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED_FILES:
        with contextlib.suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            return resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
    return None


def file_limit_is_low() -> bool:
    return _file_limit() < _FEW_FILES


class _FileAllowance:
    """Gives calls and sandboxes half of the files each, since a sandbox may wait for a call."""

    def __init__(self) -> None:
        half = (_file_limit() - len(os.listdir("/dev/fd")) - _SPARE_FILES) // 2  # noqa: PTH208
        self.sandboxes = asyncio.Semaphore(max(_MIN_SANDBOXES, half // _FILES_PER_SANDBOX))
        self.files = asyncio.Semaphore(max(_MIN_FILES_FOR_CALLS, half))
        self.queue = asyncio.Lock()


_allowances = weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _FileAllowance]()


@contextlib.asynccontextmanager
async def reserve_call_files(files: int = 1) -> AsyncIterator[None]:
    """Waits in line until `files` more files can be opened, and reserves them for the block."""
    allowance = _allowance()
    with contextlib.ExitStack() as taken:
        async with allowance.queue:
            for _ in range(files):
                await allowance.files.acquire()
                taken.callback(allowance.files.release)
        yield


def reserve_sandbox_files() -> contextlib.AbstractAsyncContextManager[None]:
    return _allowance().sandboxes


def is_shortage(error: BaseException) -> bool:
    """Also checks causes and group members, because libraries wrap the system's errors."""
    errors = [error]
    for each in errors:
        has_errno = isinstance(each, OSError) and each.errno in _ERRNOS
        if (
            has_errno
            or isinstance(each, MemoryError | socket.gaierror)
            or is_shortage_text(str(each))
        ):
            return True
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        errors += [e for e in (each.__cause__, each.__context__, *members) if e and e not in errors]
    return False


def is_shortage_text(output: str) -> bool:
    return bool(_SHORTAGE_TEXT.search(output))


def _file_limit() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _WANTED_FILES[0] if soft == resource.RLIM_INFINITY else soft


def _allowance() -> _FileAllowance:
    if (loop := asyncio.get_running_loop()) not in _allowances:
        _allowances[loop] = _FileAllowance()
    return _allowances[loop]
