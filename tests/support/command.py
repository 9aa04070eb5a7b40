import json
import os
import re
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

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


class Started(subprocess.Popen):
    def __init__(self, argv, log, **options):
        self.log = log
        with log.open("w") as errors:
            super().__init__(argv, stdout=subprocess.PIPE, stderr=errors, text=True, **options)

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
    def __init__(self, folder):
        self.folder = folder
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
        done = subprocess.run(
            self._argv(arguments),
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=os.environ | self.environment | variables,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **variables):
        log = self.folder / f"process-{len(self._started)}.log"
        process = Started(
            self._argv(arguments),
            log,
            cwd=self.folder,
            env=os.environ | self.environment | variables,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def serve(self, *arguments, listen="127.0.0.1:0", **variables):
        server = self.start("serve", *arguments, "--listen", listen, **variables)
        server.address = server.wait_for(r'"address": "(.*?)"')[1]
        return server

    def _argv(self, arguments):
        return [sys.executable, "-m", "proctor", *map(str, arguments)]
