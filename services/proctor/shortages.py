"""What this machine can run out of: open files above all, and memory, ports, threads and DNS."""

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
_WORDS = re.compile(
    r"\b(EMFILE|ENFILE|ENOMEM|ENOBUFS|EADDRNOTAVAIL|EAI_AGAIN)\b|too many open files|"
    r"cannot allocate memory|no buffer space available|can(no|')t assign requested address|"
    r"can't start new thread|fork: (retry: )?resource temporarily unavailable|"
    r"temporary failure in name resolution|name or service not known|could not resolve host",
    re.I,
)
# Children inherit the limit, and some close every number up to it. macOS may take only the second.
_WANTED_FILES = 65_536, 10_240
_FEW_FILES = 4096
_SPARE_FILES = 64  # for the store, gRPC and whatever else does not ask for room
_FILES_PER_SANDBOX = 10  # its pipes and channel, and a connection or two through the gateway
_LEAST_SANDBOXES = 3  # for a program, its browser and its checker
_LEAST_FILES_FOR_CALLS = 8


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED_FILES:
        with contextlib.suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            return resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
    return None


def files_are_few() -> bool:
    return _file_limit() < _FEW_FILES


class _Room:
    """Calls and sandboxes have half each, since a sandbox may be waiting for a call."""

    def __init__(self) -> None:
        half = (_file_limit() - len(os.listdir("/dev/fd")) - _SPARE_FILES) // 2  # noqa: PTH208
        self.sandboxes = asyncio.Semaphore(max(_LEAST_SANDBOXES, half // _FILES_PER_SANDBOX))
        self.files = asyncio.Semaphore(max(_LEAST_FILES_FOR_CALLS, half))
        self.turn = asyncio.Lock()


_rooms = weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Room]()


@contextlib.asynccontextmanager
async def room_for_call(files: int = 1) -> AsyncIterator[None]:
    """Waits, in turn, until so many more files can be open, and keeps them free for the block."""
    room = _room()
    with contextlib.ExitStack() as taken:
        async with room.turn:
            for _ in range(files):
                await room.files.acquire()
                taken.callback(room.files.release)
        yield


def room_for_sandbox() -> contextlib.AbstractAsyncContextManager[None]:
    return _room().sandboxes


def is_shortage(error: BaseException) -> bool:
    """A library wraps the system's error in one of its own, or in a group."""
    errors = [error]
    for each in errors:
        is_by_number = isinstance(each, OSError) and each.errno in _ERRNOS
        if is_by_number or isinstance(each, MemoryError | socket.gaierror) or named_in(str(each)):
            return True
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        errors += [e for e in (each.__cause__, each.__context__, *members) if e and e not in errors]
    return False


def named_in(output: str) -> bool:
    return bool(_WORDS.search(output))


def _file_limit() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _WANTED_FILES[0] if soft == resource.RLIM_INFINITY else soft


def _room() -> _Room:
    if (loop := asyncio.get_running_loop()) not in _rooms:
        _rooms[loop] = _Room()
    return _rooms[loop]
