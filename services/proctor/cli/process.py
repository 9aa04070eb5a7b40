"""Exit statuses, signal handling, and writing to files and standard error."""

import functools
import gc
import os
import signal
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, NoReturn

from proctor.display import printable
from proctor.errors import BadInput

DONE, FAILED, BAD_INPUT, INCOMPLETE = range(4)


def print_stderr(message: str) -> None:
    print(f"proctor: {printable(message)}", file=sys.stderr)


@functools.cache
def after_imports() -> None:
    """What they made stays, and searching it for garbage would stall calls that are being timed."""
    gc.freeze()
    gc.set_threshold(50_000)


def execute(command: Coroutine[Any, Any, int]) -> NoReturn:
    """Runs a command, and exits with its status. A signal cancels it; a second Ctrl-C quits."""
    import asyncio

    async def supervised() -> int:
        task = asyncio.create_task(command)
        interrupted = False

        def interrupt(number: int) -> None:
            nonlocal interrupted
            if not interrupted:
                task.cancel()
            elif number == signal.SIGINT:
                os._exit(INCOMPLETE)  # sandboxes and browsers end with this process
            interrupted = True

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # nohup, for one, ignores SIGHUP
                asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
        try:
            return await task
        except asyncio.CancelledError:
            return INCOMPLETE

    sys.exit(asyncio.run(supervised()))


def write_file(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error
