"""The code of each release, taken from git and run on today's dependencies."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.command import ROOT, Proctor

RELEASES = [
    "78e7ea8",
]
PROGRAMS = Path(__file__).with_name("programs")


class Version:
    def __init__(self, tree):
        self.tree = tree
        self.variables = {
            "PYTHONPATH": f"{tree}/services:{tree}/sandbox",
            "PYTHONDONTWRITEBYTECODE": "",  # or each process would compile a release again
        }

    def blocks(self, language, pages="docs/*.md"):
        text = "".join(page.read_text() for page in sorted(self.tree.glob(pages)))
        return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)

    def commands(self):
        """The examples in its docs and in its `--help`, less what is for the shell."""
        files = ["README.md", "docs/*.md", "services/proctor/cli/**/*.py"]
        text = "".join(file.read_text() for each in files for file in sorted(self.tree.glob(each)))
        lines = re.findall(r"^ *proctor ([a-z-].*)", text.replace("\\\n", ""), re.M)
        return sorted({re.split(r" +[>&|#]", line)[0] for line in lines})


TODAY = Version(ROOT)


def unpack(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return Version(folder)


class Installed(Proctor):
    """One version's command and Python package, with a folder and a home of their own."""

    def __init__(self, version, folder):
        super().__init__(folder, cold=True)
        self.environment |= version.variables
        self.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        # Today's code is installed too, and would pass every test against itself.
        where = "import proctor as a, proctor_supervisor as b; print(a.__file__, b.__file__)"
        assert self.python("-c", where).split() == [
            f"{version.tree}/services/proctor/__init__.py",
            f"{version.tree}/sandbox/proctor_supervisor/__init__.py",
        ]

    def python(self, *arguments):
        return self._output(sys.executable, *arguments)

    def bash(self, script):
        return self._output("bash", "-ec", script)

    @contextlib.contextmanager
    def commands(self):
        """Yields a function that runs a command, and returns its exit status and its output."""
        argv, pipe = [sys.executable, PROGRAMS / "commands.py"], subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, **self._options()) as process:

            def run(*arguments):
                print(json.dumps(arguments), file=process.stdin, flush=True)
                status, output, errors = json.loads(process.stdout.readline())
                assert status != 2, f"{arguments}: {errors}"
                return status, output

            yield run

    def _output(self, *argv):
        return subprocess.check_output(argv, **self._options())

    def _options(self):
        return {"cwd": self.folder, "env": os.environ | self.environment, "text": True}


def leaves(document, path=()):
    """Each value in a JSON document, by its path."""
    if not isinstance(document, dict | list):
        return {path: document}
    parts = document.items() if isinstance(document, dict) else enumerate(document)
    if path[-1:] == ("benchmarks",) and all(isinstance(each, dict) for each in document):
        # The list is sorted by name, so a new benchmark moves those that follow it.
        parts = ((each["name"], each) for each in document)
    found = {path: type(document)}  # an empty list is a field too
    for key, part in parts:
        found |= leaves(part, (*path, key))
    return found


def lost(then, now):
    """The values that are gone or have changed. Later versions may add fields."""
    now = leaves(now)
    found = {path: (value, now.get(path, "is gone")) for path, value in leaves(then).items()}
    return {path: (old, new) for path, (old, new) in found.items() if old != new}
