import asyncio
import contextlib
import gc
import os
from pathlib import Path


@contextlib.asynccontextmanager
async def no_temporary_file_left_open():
    """Garbage collection is off meanwhile, since disk space must not wait for it."""
    already_open = _open_temporary_files()
    gc.disable()
    try:
        yield
        for _ in range(200):  # the last step may still be ending
            if not (left_open := _open_temporary_files() - already_open):
                break
            await asyncio.sleep(0.05)
    finally:
        gc.enable()
    assert not left_open


def _open_temporary_files():
    targets = (os.path.realpath(each) for each in Path("/proc/self/fd").iterdir())
    return {each for each in targets if each.endswith("(deleted)")}
