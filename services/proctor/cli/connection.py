"""Connects to the services, on a server or embedded in this process."""

import contextlib
import os
import re
import sys
from collections.abc import AsyncIterator, Collection

from proctor import host
from proctor.cli.options import RunOptions
from proctor.cli.process import after_imports
from proctor.client import AsyncClient
from proctor.errors import BadInput
from proctor.kinds import kind_named
from proctor.rpc.channels import open_channel
from proctor.settings import SERVICES, Settings

REPORT_SERVICES = "scheduler", "reporter"


@contextlib.asynccontextmanager
async def connect(
    server: str | None, services: Collection[str], settings: Settings | None = None
) -> AsyncIterator[AsyncClient]:
    """Yields a client. If there is no server, `services` are hosted in this process."""
    settings = settings or Settings()
    async with contextlib.AsyncExitStack() as stack:
        if server:
            address = checked_address(server, "--server")
        else:
            address = await stack.enter_async_context(host.embedded(settings, services))
        channel = open_channel(address, settings.token if server else "", settings.tls)
        await stack.enter_async_context(channel)
        after_imports()
        name = f"the server at {server}" if server else "the embedded services"
        yield AsyncClient(channel, name=name, patience=settings.grace_seconds)


def checked_address(address: str, option: str) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address)
    if not (address.startswith("unix:") or (found and int(found[1]) < 65_536)):
        raise BadInput(f"{option} takes HOST:PORT, not '{address}'")
    return address


def host_and_port(address: str, option: str) -> tuple[str, int]:
    name, _, port = checked_address(address, option).rpartition(":")
    if address.startswith("unix:"):
        raise BadInput(f"{option} takes HOST:PORT, not '{address}'")
    return name.strip("[]"), int(port)


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def embedded_settings(run_options: RunOptions) -> Settings:
    server, sandbox, headed = run_options.server, run_options.sandbox, run_options.headed
    if server and (sandbox or headed):
        option = "--sandbox" if sandbox else "--headed"
        raise BadInput(f"{option} is for embedded services; a server has its own settings")
    if headed and not has_display():
        raise BadInput("--headed needs a display, and DISPLAY is not set")
    return Settings(sandbox=sandbox or "local", headed=headed)


def services_for(kind: str) -> list[str]:
    """Leaves out the tester service where possible, because that service needs a sandbox."""
    return [name for name in SERVICES if name != "tester" or kind_named(kind).tests_programs]
