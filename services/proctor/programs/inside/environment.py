"""Manages a sandbox's virtual environment: environment.py create|repair|unpack FOLDER [ARCHIVE]

The environment sees the packages of the Python that made it, so whatever ran without it still runs.
"""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

_SCRIPT = """\
#!{python}
import sys
from {module} import {name}
sys.exit({function}())
"""
# The interpreter, and the files beside it that tell it where its standard library is.
_INTERPRETER = re.compile(r"python[\d.]*(\._pth)?|pyvenv\.cfg|pybuilddir\.txt")
ORIGIN = "origin"  # in an archive, the file that names the Python of its scripts


def create(folder: Path) -> None:
    """Prints what a shared install depends on, and whether there is a pip."""
    shutil.rmtree(folder, ignore_errors=True)
    _link_interpreter(folder)
    inherited = site.getsitepackages() if sys.prefix != sys.base_prefix else []
    scripts = _console_scripts(sys.path)
    if "pip" not in scripts:
        inherited.append(_unpack_pip(folder / "bundled"))
        scripts.update(_console_scripts(inherited[-1:]))
    for packages in folder.glob("lib/*/site-packages"):
        (packages / "inherited.pth").write_text("\n".join(inherited))
    # pip writes no script for a package that the system has, and the system's own script would
    # not see this environment.
    for name, target in scripts.items():
        module, _, function = target.split("[")[0].replace(" ", "").partition(":")
        path = folder / "bin" / name
        if not os.path.lexists(path):
            words = {"module": module, "name": function.split(".")[0], "function": function}
            path.write_text(_SCRIPT.format(python=folder / "bin/python", **words))
            path.chmod(0o755)
    system = [sys.version, sys.base_prefix, platform.machine(), *platform.libc_ver()]
    print(json.dumps({"system": system, "has_pip": "pip" in scripts}))


def repair(folder: Path) -> None:
    """Restores the interpreter, and removes and names what would replace a system command."""
    if (folder / "pyvenv.cfg").exists():
        (folder / "pyvenv.cfg").unlink()
    for path in (folder / "bin").iterdir() if (folder / "bin").exists() else ():
        hidden = shutil.which(path.name)
        if _INTERPRETER.fullmatch(path.name) or (hidden and not _is_python_script(hidden)):
            path.unlink()
            print(path.name)
    _link_interpreter(folder)


def unpack(folder: Path, archive: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", str(folder)], check=True)
    old, new = (folder / ORIGIN).read_bytes().strip(), bytes(folder.absolute() / "bin/python")
    (folder / ORIGIN).unlink()
    for path in folder.glob("bin/*") if old != new else ():
        if path.is_file() and not path.is_symlink() and path.read_bytes().startswith(b"#!"):
            path.write_bytes(path.read_bytes().replace(old, new, 1))


def _link_interpreter(folder: Path) -> None:
    venv.create(folder, system_site_packages=True, symlinks=True)


def _console_scripts(folders: list[str]) -> dict[str, str]:
    from importlib import metadata  # late, since it is slow and only `create` needs it

    packages = reversed(list(metadata.distributions(path=folders)))
    points = (point for package in packages for point in package.entry_points)
    return {point.name: point.value for point in points if point.group == "console_scripts"}


def _unpack_pip(folder: Path) -> str:
    """Unpacks the wheel that ensurepip would take several seconds to install."""
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip/_bundled")
    for wheels in (bundled, Path("/usr/share/python-wheels")):
        for wheel in sorted(wheels.glob("pip-*.whl"))[-1:]:
            shutil.unpack_archive(wheel, folder, "zip")
            return str(folder)
    return str(folder)


def _is_python_script(path: str) -> bool:
    with Path(path).open("rb") as file:
        return re.match(rb"#!.*python", file.readline(200)) is not None


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
