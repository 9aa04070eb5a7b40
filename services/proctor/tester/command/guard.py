"""Protects a command test that runs in the program's sandbox from the program."""

import re
from collections.abc import Iterable
from pathlib import Path

from proctor.programs.virtualenv import Virtualenv
from proctor.sandboxes.sandbox import Sandbox
from proctor_supervisor.archive import Entry, Files

_CODE = Path(__file__).parents[1] / "inside" / "guard"
_PACKAGE = "proctor_guard"
_LOADER = f"""import sys
if sys.version_info >= (3, 8):
    import {_PACKAGE}
    {_PACKAGE}.install()
"""
# Files in the home folder that make a tool run code, and the commands that write them.
_SETTINGS_FILES = {
    ".npmrc": "npm (config|set)",
    ".yarnrc": "yarn config",
    ".yarnrc.yml": "yarn config",
    ".node_modules": "",
    ".node_libraries": "",
    **dict.fromkeys(
        (".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshenv"), "nvm|rustup"
    ),
    **dict.fromkeys((".gitconfig", ".config/git/config"), "git config"),
    **dict.fromkeys((".curlrc", ".config/curlrc", ".wgetrc", ".jq", ".sqliterc", ".rspec"), ""),
}


class Guard:
    def __init__(
        self, sandbox: Sandbox, scripts: Iterable[str], virtualenv: Virtualenv | None
    ) -> None:
        """`scripts` are the benchmark's shell scripts and install command. The settings files that
        they write are kept."""
        self._sandbox, self._scripts = sandbox, "\n".join(scripts)
        self._virtualenv = virtualenv
        self._preparation: list[str] = []
        self.environment: dict[str, str] = {}

    async def share(self) -> None:
        folder = await self._sandbox.share("guard", self._files())
        self.environment = {
            "PROCTOR_WORKSPACE": str(self._sandbox.workspace),
            "PYTHONPATH": str(folder),  # for a virtual environment that the command itself makes
            "NODE_OPTIONS": f'--require "{folder / _PACKAGE / "node.cjs"}"',
        }
        planted = [
            name
            for name, writer in _SETTINGS_FILES.items()
            if name not in self._scripts and not (writer and re.search(writer, self._scripts))
        ]
        script, root = folder / _PACKAGE / "prepare.py", self._sandbox.workspace.parent
        self._preparation = [self._sandbox.python, "-I", "-S", str(script), str(root)]
        if not self._sandbox.image:  # an image has settings of its own
            self._preparation += planted

    async def prepare(self) -> bool:
        """Removes what the install or an earlier test has planted. Returns whether that worked."""
        if self._virtualenv and not await self._virtualenv.repair():
            return False
        return (await self._sandbox.run_system(self._preparation, 120)).exit_code == 0

    def _files(self) -> Files:
        code = {path.name: path.read_bytes() for path in _CODE.iterdir() if path.is_file()}
        code["scripts"] = self._scripts.encode()
        files = {f"{_PACKAGE}/{name}": Entry(data) for name, data in code.items()}
        return files | {"sitecustomize.py": Entry(_LOADER.encode())}
