"""Installs a program's dependencies before an agent starts, and keeps that out of its work."""

import asyncio
import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from proctor.display import output_tail, printable, with_cause
from proctor.errors import ProctorError
from proctor.programs.cache import InstallCache
from proctor.programs.installer import Installer
from proctor.programs.project import SeveralProjects
from proctor.programs.steps import Step
from proctor.programs.virtualenv import Virtualenv
from proctor.rpc.steps import progress
from proctor.sandboxes.sandbox import OutOfDisk, OutOfMemory, Sandbox, Unwritable
from proctor.scratch import spool_files
from proctor.v1.benchmark_pb2 import App
from proctor_supervisor import snapshot
from proctor_supervisor.archive import ArchiveError, Entry, Files, Kind, canonical, differences

_MARK = b"\n \t \t \t\t \n"  # only whitespace, so that the install can still read the file


class SandboxSpoilt(ProctorError):
    """The install has left the sandbox unfit for an agent, for example with a full disk."""


@dataclass(frozen=True)
class Preinstall:
    before: Files
    installed: Files  # the program as the install left it
    problems: list[str] = field(default_factory=list)
    steps: Sequence[Step] = ()
    timeout: float = 0

    async def agents_work(self, sandbox: Sandbox) -> Files:
        """Takes a snapshot without what the install made, since the tests' install does so anew."""
        work = await sandbox.snapshot()
        edited = await asyncio.to_thread(self._undo_install, work)
        for path in await self._overwritten(edited, sandbox):
            del work[path]
        return canonical(work)

    def _undo_install(self, work: Files) -> Files:
        """Changes `work` in place. Returns the install's new files that the agent has edited."""
        before, installed = self.before, self.installed
        lockfiles, edited = snapshot.lockfiles(work, before), Files()
        for path in differences(before, installed):
            if work.get(path) == installed.get(path):
                work.pop(path, None)
                work |= {path: before[path]} if path in before else {}
            elif path in work and path not in before and path not in lockfiles:
                edited[path] = work[path]
        return edited

    async def _overwritten(self, edited: Files, sandbox: Sandbox) -> list[str]:
        """Tells a file that the agent has built again from one that the install only creates if
        it is missing, such as a copy of example settings. An edit to that is the agent's work."""
        marked = await asyncio.to_thread(
            spool_files,
            (
                (path, entry.kind, itertools.chain(entry.chunks(), [_MARK]))
                for path, entry in edited.items()
                if entry.kind in (Kind.FILE, Kind.EXECUTABLE)
            ),
        )
        with contextlib.suppress(ArchiveError, SandboxSpoilt, OutOfDisk, OutOfMemory, Unwritable):
            if marked:
                await sandbox.upload(marked)
                for step in self.steps:
                    await _run(step, sandbox, self.timeout)
                now = await sandbox.snapshot()
                unmarked = (path for path in marked if not now.get(path, Entry()).contains(_MARK))
                return await asyncio.to_thread(list, unmarked)
        return []


async def preinstall(
    app: App, files: Files, sandbox: Sandbox, virtualenv: Virtualenv | None, cache: InstallCache
) -> Preinstall:
    """Uploads and installs the program. An install that fails is the agent's to mend or ignore."""
    try:
        installer = Installer(app, files, sandbox, virtualenv)
    except SeveralProjects as error:
        await sandbox.upload(files)
        return Preinstall(files, files, [str(error)])
    if installer.steps:
        progress("installing")
    try:
        steps = await installer.upload(cache)
        if not (files and installer.steps):
            return Preinstall(files, files)
        problems = [await _run(step, sandbox, app.install_timeout_seconds) for step in steps]
        installed = await sandbox.snapshot()
        # The agent must edit the program's own text, and not what the install has made of it.
        changed = await asyncio.to_thread(differences, files, installed)
        await sandbox.upload({path: files[path] for path in changed if path in files})
    except (ArchiveError, OutOfDisk, OutOfMemory, Unwritable) as error:
        raise SandboxSpoilt(str(error)) from error
    timeout = app.install_timeout_seconds
    return Preinstall(files, installed, [*filter(None, problems)], installer.steps, timeout)


async def _run(step: Step, sandbox: Sandbox, timeout: float) -> str:
    argv = ["bash", "-c", f"exec 2>&1\n{step.command}"]
    done = await sandbox.run(argv, folder=step.folder, timeout=timeout)
    failure = with_cause(f"`{step.command}` {done.ending}", output_tail(str(done.stdout)))
    if done.breach or sandbox.loss:
        raise SandboxSpoilt(failure)
    return "" if done.exit_code == 0 else printable(failure)
