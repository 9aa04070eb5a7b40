"""Installs a program's dependencies before an agent starts, and keeps that out of its work."""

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
from proctor.v1.benchmark_pb2 import App
from proctor_supervisor import snapshot
from proctor_supervisor.archive import ArchiveError, Files, canonical


class SandboxSpoilt(ProctorError):
    """The install has left the sandbox unfit for an agent, for example with a full disk."""


@dataclass(frozen=True)
class Preinstall:
    before: Files
    installed: Files  # the program as the install left it
    problems: list[str] = field(default_factory=list)

    def agents_work(self, after: Files) -> Files:
        """Returns `after` without what the install made, since the tests' install makes it anew.

        That includes a generated file that the agent has generated again, but not a lockfile.
        """
        before, installed, work = self.before, self.installed, dict(after)
        lockfiles = snapshot.lockfiles(after, before)
        for path in _differences(before, installed):
            is_as_installed = after.get(path) == installed.get(path)
            if is_as_installed and path in before:
                work[path] = before[path]
            elif path not in before and (is_as_installed or path not in lockfiles):
                work.pop(path, None)
        return canonical(work)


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
        await sandbox.upload({p: files[p] for p in _differences(files, installed) if p in files})
    except (ArchiveError, OutOfDisk, OutOfMemory, Unwritable) as error:
        raise SandboxSpoilt(str(error)) from error
    return Preinstall(files, installed, [*filter(None, problems)])


async def _run(step: Step, sandbox: Sandbox, timeout: float) -> str:
    argv = ["bash", "-c", f"exec 2>&1\n{step.command}"]
    done = await sandbox.run(argv, folder=step.folder, timeout=timeout)
    failure = with_cause(f"`{step.command}` {done.ending}", output_tail(str(done.stdout)))
    if done.breach or sandbox.loss:
        raise SandboxSpoilt(failure)
    return "" if done.exit_code == 0 else printable(failure)


def _differences(before: Files, after: Files) -> list[str]:
    return [path for path in before | after if before.get(path) != after.get(path)]
