"""A Python virtual environment outside the workspace, which comes first on a sandbox's PATH."""

import json
import shlex
from pathlib import Path, PurePosixPath

from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor_supervisor.archive import Entry

_SCRIPT = Path(__file__).with_name("inside") / "environment.py"


class Virtualenv:
    def __init__(self, sandbox: Sandbox, script: PurePosixPath) -> None:
        self._sandbox, self._script = sandbox, script
        self.folder = sandbox.workspace.parent / "home/.proctor/venv"
        self.system: list[str] = []  # describes the Python that it is made from
        self.has_pip = False
        self.removed: set[str] = set()  # the commands that repairs have taken out

    @classmethod
    async def activate(cls, sandbox: Sandbox) -> "Virtualenv | None":
        """Returns None if the sandbox has no Python that can make one."""
        shared = await sandbox.share("virtualenv", {_SCRIPT.name: Entry(_SCRIPT.read_bytes())})
        made = cls(sandbox, shared / _SCRIPT.name)
        if not await made.create():
            return None
        path = f"{made.folder}/bin:{sandbox.search_path}"
        sandbox.environment |= {"PATH": path, "VIRTUAL_ENV": str(made.folder)}
        # Codex runs its commands in a login shell, where /etc/profile resets PATH.
        line = f"PATH={shlex.quote(path)}"
        await sandbox.run(["bash", "-c", 'printf "\\n%s\\n" "$0" >>~/.profile', line], timeout=60)
        return made

    async def create(self) -> bool:
        """Makes it anew, with no packages of its own."""
        if (done := await self._run("create", str(self.folder))).exit_code == 0:
            facts = json.loads(str(done.stdout).splitlines()[-1])
            self.system, self.has_pip = facts["system"], facts["has_pip"]
        return done.exit_code == 0

    async def repair(self) -> bool:
        """Undoes what a program has done to the commands that a checker relies on."""
        if not self._sandbox.isolated:  # then it can change the machine's commands as well
            return True
        done = await self._run("repair", str(self.folder))
        self.removed.update(str(done.stdout).splitlines())
        return done.exit_code == 0

    async def unpack(self, archive: PurePosixPath, into: PurePosixPath) -> bool:
        return (await self._run("unpack", str(into), str(archive))).exit_code == 0

    async def _run(self, *arguments: str) -> Execution:
        return await self._sandbox.run_system(["python3", "-I", str(self._script), *arguments], 300)
