"""Starts the process of a suite's Python. On a server, it is in a sandbox with no network."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator
from typing import Any

from proctor.models.documents import Json
from proctor.runner import hosts
from proctor.sandboxes.network import Sandboxes
from proctor.scratch import private_folder
from proctor.settings import Settings
from proctor_supervisor import archive, awake

TIMEOUT_SECONDS = 60


class SuiteCodeFailed(Exception):
    """The suite's code raised an exception, ended its process, or took too long."""

    def __init__(self, how: str, traceback: str = "") -> None:
        super().__init__(how)
        self.traceback = traceback


@contextlib.asynccontextmanager
async def start(
    files: archive.Files, settings: Settings, sandboxes: Sandboxes
) -> AsyncIterator[hosts.Host]:
    if settings.embedded:  # the code is the user's own, and may need the user's packages
        with private_folder() as folder:
            await asyncio.to_thread(archive.write_folder, files, folder)
            async with hosts.on_this_machine(sys.executable, "suite", folder) as host:
                yield host
    else:
        async with sandboxes.backend.start() as sandbox:
            await sandbox.upload(files)
            async with hosts.in_sandbox(sandbox, "suite") as host:
                yield host


async def ask(host: hosts.Host, do: str, **request: Any) -> Json:
    """Raises SuiteCodeFailed."""
    try:
        async with awake.timeout(TIMEOUT_SECONDS):
            response = await host.ask(do, **request)
    except TimeoutError:
        raise SuiteCodeFailed(f"took over {TIMEOUT_SECONDS:g} s") from None
    except hosts.HostEnded as ended:
        raise SuiteCodeFailed(str(ended), ended.output) from ended
    if "crash" in response:
        raise SuiteCodeFailed(f"raised {response['crash']}", str(response.get("traceback")))
    return response
