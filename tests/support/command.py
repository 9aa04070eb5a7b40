import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import pytest

from tests.support import forked

ROOT = Path(__file__).parents[2]
TODOLIST = ROOT / "benchmarks/evolvability/todolist-easy"


def need(tool):
    found = shutil.which(tool, path=f"{ROOT}/.tools/bin:{os.environ['PATH']}")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")
    return found


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def marker():
    """A duration for `sleep` by which its process can be told from all others."""
    return f"600.{uuid.uuid4().int % 10**9}"


def sleeping(mark):
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if process.info["cmdline"] == ["sleep", mark]]


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if is_alive(process)]


class Started:
    """A command's process, whose standard error goes to `log`."""

    def __init__(self, process, log):
        self._process, self.log = process, log

    def __getattr__(self, name):
        return getattr(self._process, name)

    def wait_for(self, pattern):
        def said():
            ended = self.poll() is not None
            found = re.search(pattern, self.log.read_text())
            assert found or not ended, self.log.read_text()
            return found

        return eventually(said)

    def family(self):
        return psutil.Process(self.pid).children(recursive=True)


class Proctor:
    """A `cold` one starts a new Python for each command. Otherwise the fork server makes them."""

    def __init__(self, folder, cold=False):
        self.folder, self.cold = folder, cold or not forked.has_server()
        self.home = folder / "home"
        self.environment = {"PROCTOR_HOME": str(self.home)}
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.terminate()
        for process in self._started:
            process.communicate(timeout=30)

    def __call__(self, *arguments, status=0, **variables):
        with tempfile.TemporaryFile("w+") as errors:
            process = self._launch(arguments, errors, variables)
            try:
                output, _ = process.communicate()
            finally:
                process.kill()  # if the test was interrupted
            errors.seek(0)
            done = subprocess.CompletedProcess(arguments, process.returncode, output, errors.read())
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **variables):
        log = self.folder / f"process-{len(self._started)}.log"
        with log.open("w") as errors:
            process = Started(self._launch(arguments, errors, variables), log)
        self._started.append(process)
        return process

    def serve(self, *arguments, listen="127.0.0.1:0", **variables):
        server = self.start("serve", *arguments, "--listen", listen, **variables)
        server.address = server.wait_for(r'"address": "(.*?)"')[1]
        return server

    def _launch(self, arguments, errors, variables):
        environment = os.environ | self.environment | variables
        options = {"stderr": errors, "cwd": self.folder, "env": environment}
        if not self.cold:
            ignored = [name for name in self.environment | variables if name.startswith("PYTHON")]
            assert not ignored, f"a forked command would ignore {ignored}; mark the test `cold`"
            return forked.Forked([*map(str, arguments)], **options)
        options |= {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        return subprocess.Popen(self._argv(arguments), **options)

    def _argv(self, arguments):
        return [sys.executable, "-m", "proctor", *map(str, arguments)]
