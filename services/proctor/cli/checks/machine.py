"""Checks each prerequisite of a run, by using it as a run would."""

import asyncio
import shlex
import shutil
from dataclasses import dataclass

from proctor import changes, host, sandboxes
from proctor.cli.connection import connect
from proctor.display import output_tail
from proctor.errors import NotReady, ProctorError
from proctor.models import tokens
from proctor.sandboxes import node
from proctor.sandboxes.container.engine import Engine
from proctor.sandboxes.network import Sandboxes
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import Settings
from proctor_supervisor.archive import Entry


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


async def check_all(settings: Settings) -> list[Check]:
    sandboxes.backend(settings)  # an unknown backend is bad input, not a failed check
    checks = []
    for name, check in _CHECKS.items():
        try:
            checks.append(Check(name, True, await check(settings)))
        except ProctorError as error:
            is_repeat = any(each.detail == str(error) for each in checks)
            checks.append(Check(name, False, "needs the above" if is_repeat else str(error)))
    return checks


async def _store(settings: Settings) -> str:
    async with connect(None, ["scheduler"], settings) as client:
        await client.artifacts.put(b"")
    database = "PostgreSQL" if settings.database_url else ""
    locations = dict.fromkeys(
        location or str(settings.home) for location in (database, settings.artifacts_url)
    )
    return " and ".join(locations)


async def _git(settings: Settings) -> str:
    await asyncio.to_thread(changes.measure, {}, {"file": Entry(b"line\n")})
    return "counts lines"


async def _sandbox(settings: Settings) -> str:
    await Sandboxes(settings).check()
    return f"{settings.sandbox} starts"


async def _engine(settings: Settings) -> str:
    """Few benchmarks need an engine, so a machine without one has no problem."""
    if settings.sandbox == "container":
        return f"{shlex.join((await Engine.find(settings.containers.engine)).command)} answers"
    if not (found := [name for name in ("docker", "podman") if shutil.which(name)]):
        return "none; only tasks with their own image, and `--sandbox container`, need one"
    return f"found {' and '.join(found)}; try it with `proctor doctor --sandbox container`"


async def _node(settings: Settings) -> str:
    if (backend := sandboxes.backend(settings)).on_this_machine and not shutil.which("npm"):
        raise NotReady("npm is missing, and web apps need it. Run: sudo apt-get install nodejs npm")
    await backend.require_current_node()
    async with backend.start() as sandbox:
        return await node.check_inside(sandbox)


async def _registry(settings: Settings) -> str:
    await _node(settings)
    async with Sandboxes(settings).with_gateway() as (sandbox, proxy):
        egress = proxy.egress
        remedy = "Check the network, and `npm config get registry`."
        await _output(sandbox, "npm view is-number version --fetch-retries 0", remedy)
    return f"npm reaches it from a sandbox. Allowed: {', '.join(sorted(map(str, egress.allowed)))}"


async def _chromium(settings: Settings) -> str:
    program = await host.find_chromium(settings)
    return f"{await host.try_chromium(settings)}, {program}"


async def _tokens(settings: Settings) -> str:
    path = await tokens.require_vocabulary()
    return f"tiktoken's vocabulary is in {path.parent}"


async def _output(sandbox: Sandbox, command: str, remedy: str) -> str:
    execution = await sandbox.run(["bash", "-c", command], timeout=60)
    if execution.exit_code != 0:
        raise NotReady(
            f"`{command}` {execution.ending}: {output_tail(str(execution.stderr))}\n{remedy}"
        )
    return str(execution.stdout).strip()


_CHECKS = {
    "store": _store,
    "git": _git,
    "tokens": _tokens,
    "engine": _engine,
    "sandbox": _sandbox,
    "node": _node,
    "registry": _registry,
    "chromium": _chromium,
}
