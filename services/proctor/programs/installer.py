"""Puts a program into its sandbox, with the dependencies that it can share with others."""

import asyncio

from proctor.programs import npm, pip
from proctor.programs.cache import InstallCache, empty_workspace
from proctor.programs.files import under
from proctor.programs.project import program_folder
from proctor.programs.steps import Step, build_variables, install_steps
from proctor.programs.virtualenv import Virtualenv
from proctor.sandboxes.sandbox import Sandbox
from proctor.v1.benchmark_pb2 import App
from proctor_supervisor.archive import Entry, Files

_REGISTRIES = "npm_config_registry", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"


class Installer:
    def __init__(
        self, app: App, files: Files, sandbox: Sandbox, virtualenv: Virtualenv | None
    ) -> None:
        """Raises SeveralProjects."""
        self._files, self._sandbox, self._virtualenv = files, sandbox, virtualenv
        self._timeout = app.install_timeout_seconds
        self.folder = program_folder(app, files)
        self.steps = install_steps(app, files, self.folder)
        self.copied: list[Step] = []  # the steps that a shared install has replaced

    async def upload(self, cache: InstallCache) -> list[Step]:
        """Fills the empty workspace, and returns the steps that are left to run."""
        # Both come before the upload, since no code of the program may run before either.
        command = self.steps[0].command if self.steps else ""
        project = under(self._files, self.folder)
        shared = await asyncio.to_thread(npm.shared_install, command, project)
        modules = await self._packed(cache, command + npm.PACK, shared.manifests) if shared else b""
        packages = pip.shared_packages(((s.command, s.folder) for s in self.steps), self._files)
        installed = await self._python_packages(cache, packages)
        if self._virtualenv:
            self._sandbox.environment |= build_variables(project)
        await self._sandbox.upload(self._files)
        if not (await self._unpack_python(installed, packages) and await self._unpack_npm(modules)):
            return await self.start_again()
        self.copied = self.steps[:1] if shared and shared.is_complete and modules else []
        return self.steps[len(self.copied) :]

    async def start_again(self) -> list[Step]:
        """Removes a partial install, which could break the next one. Returns every step."""
        await empty_workspace(self._sandbox)
        if self._virtualenv:
            await self._virtualenv.create()
        await self._sandbox.upload(self._files)
        return self.steps

    async def _python_packages(self, cache: InstallCache, packages: pip.Packages) -> bytes:
        if not (self._virtualenv and self._virtualenv.has_pip and packages.requirements):
            return b""
        if packages.virtualenv and not self._files:
            return b""  # an agent that starts from nothing expects an empty folder
        script = packages.pack_script(in_image=bool(self._sandbox.image))
        return await self._packed(cache, script, packages.files, *self._virtualenv.system)

    async def _packed(self, cache: InstallCache, script: str, files: Files, *system: str) -> bytes:
        names = _REGISTRIES if system else _REGISTRIES[:1]
        setting = [*map(self._sandbox.environment.get, names), *system]
        return await cache.packed(self._sandbox, script, files, setting, self._timeout)

    async def _unpack_python(self, packed: bytes, packages: pip.Packages) -> bool:
        if not (packed and self._virtualenv):
            return True
        shared = await self._sandbox.share("packages", {"packed": Entry(packed)})
        own = packages.virtualenv and self._sandbox.workspace / packages.virtualenv
        return await self._virtualenv.unpack(shared / "packed", own or self._virtualenv.folder)

    async def _unpack_npm(self, packed: bytes) -> bool:
        if not packed:
            return True
        shared = await self._sandbox.share("dependencies", {"packed": Entry(packed)})
        argv = ["bash", "-c", npm.UNPACK, str(shared / "packed")]
        done = await self._sandbox.run(argv, folder=self.folder, timeout=self._timeout)
        return done.exit_code == 0
