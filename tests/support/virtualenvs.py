"""Virtualenvs of other people's packages. They are made once, and kept in `.tools`."""

import fcntl
import hashlib
import subprocess
import sys

from tests.support.command import ROOT, need

_HARBOR = "harbor==0.26.0"


def python_with(name):
    """Returns the interpreter of a virtualenv that has `tests/frameworks/requirements/NAME.txt`."""
    requirements = ROOT / f"tests/frameworks/requirements/{name}.txt"
    return _made(name, requirements.read_text(), "-r", requirements) / "bin/python"


def validate_atif(files):
    """Runs Harbor's own validator, which needs only Pydantic, and returns what it complains of."""
    # The rest of Harbor needs Python 3.12.
    options = "--no-deps", "--python-version", "3.12"
    (packages,) = _made("harbor", _HARBOR, *options, _HARBOR).glob("lib/*/site-packages")
    program = (
        "import sys; sys.path.append(sys.argv[1])\n"
        "from harbor.utils.trajectory_validator import TrajectoryValidator\n"
        "for file in sys.argv[2:]:\n"
        "    if not (validator := TrajectoryValidator()).validate(file):\n"
        "        print(file, validator.get_errors())"
    )
    assert files
    return subprocess.check_output([sys.executable, "-c", program, packages, *files], text=True)


def _made(name, pins, *install):
    folder = ROOT / ".tools/virtualenvs" / f"{name}-{hashlib.sha256(pins.encode()).hexdigest()[:8]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            uv = need("uv")
            subprocess.run(
                [uv, "venv", "-q", "--clear", "--python", sys.executable, folder], check=True
            )
            subprocess.run([uv, "pip", "install", "-q", "--python", folder, *install], check=True)
            (folder / "ready").touch()
    return folder
