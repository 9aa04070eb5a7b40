"""The processes that carry the steps. Only the sandboxes and the provider are not Proctor's own."""

import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import psutil
import psycopg

from tests.support.command import ROOT, Started
from tests.support.storage import postgres_server
from tests.support.web import free_port

RUNNERS = 4


class Cluster(contextlib.ExitStack):
    def start(self, steps):
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.processes = defaultdict(list, {"The watcher": [psutil.Process()]})
        postgres = self.enter_context(postgres_server(durable=True))
        self.processes["PostgreSQL"].append(psutil.Process(postgres.pid))
        url = postgres.new_database()
        self.database = self.enter_context(psycopg.connect(url, autocommit=True))
        self._provider = self._start("The provider", "tests.perf.thousand_provider")
        self.schedulers = [f"127.0.0.1:{free_port()}" for _ in range(2)]
        runners, scorer = [f"127.0.0.1:{free_port()}" for _ in range(RUNNERS)], free_port()
        variables = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{_ask(self._provider, '')[0]}/v1",
            "OPENAI_API_KEY": "none",
            "PROCTOR_HOME": str(self._folder / "home"),
            "PROCTOR_DATABASE_URL": url,
            "PROCTOR_RUNNER": ",".join(runners),
            "PROCTOR_RUNNER_CAPACITY": str(math.ceil(steps / RUNNERS)),
            "PROCTOR_SCORER": f"127.0.0.1:{scorer}",
            **dict.fromkeys(("PROCTOR_TESTER", "PROCTOR_REPORTER"), f"unix:{self._folder}/absent"),
        }
        self._nodes, self._servers = [], []

        def serve(part, module, service, address, *options, **more):
            argv = module, "serve", service, "--listen", address, *options
            self._servers.append(self._start(part, *argv, **variables, **more))

        names = "The run's scheduler", "The other scheduler"
        for name, address in zip(names, self.schedulers, strict=True):
            serve(name, "proctor", "scheduler", address)
        scheduler = "--scheduler", self.schedulers[0]
        serve("The scorer", "proctor", "scorer", variables["PROCTOR_SCORER"], *scheduler)
        for number, address in enumerate(runners):
            socket = str(self._folder / f"node-{number}")
            self._nodes.append(self._start("Simulated nodes", "tests.perf.thousand_node", socket))
            _ask(self._nodes[-1], 0)
            options = "--sandbox", "simulated", "--scheduler", self.schedulers[number % 2]
            serve("Runners", "tests.perf.thousand_runner", "runner", address, *options, NODE=socket)
        for server in self._servers:
            server.wait_for('"serving"')

    def pace(self, interval):
        """Returns how many agents are at work, and the seconds of their calls since last time."""
        counts, seconds = zip(*(_ask(node, interval) for node in self._nodes), strict=True)
        return sum(counts), [each for of_node in seconds for each in of_node]

    def served(self):
        return _ask(self._provider, "")[1]

    def cpu_seconds(self):
        """By part, for each of its processes. PostgreSQL's count as one."""
        return self._measure(lambda process: sum(process.cpu_times()[:4]))

    def memory_mib(self):
        """Shared pages are divided among the processes that share them."""
        return self._measure(lambda process: process.memory_full_info().pss / 2**20)

    def logs(self):
        return "".join(path.read_text() for path in sorted(self._folder.glob("*.log")))

    def _measure(self, figure):
        found = {part: list(map(figure, own)) for part, own in self.processes.items()}
        for child in self.processes["PostgreSQL"][0].children():
            with contextlib.suppress(psutil.NoSuchProcess):
                found["PostgreSQL"][0] += figure(child)
        return found

    def _start(self, part, *arguments, **variables):
        kept = {name: text for name, text in os.environ.items() if not name.startswith("PROCTOR_")}
        log = self._folder / f"{part} {len(self.processes[part])}.log"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with log.open("w") as errors:
            argv = [sys.executable, "-m", *arguments]
            process = subprocess.Popen(argv, stderr=errors, cwd=ROOT, env=kept | variables, **pipes)
        self.enter_context(process)
        self.callback(process.terminate)
        self.processes[part].append(psutil.Process(process.pid))
        return Started(process, log)


def _ask(process, line):
    print(line, file=process.stdin, flush=True)
    answer = process.stdout.readline()
    assert answer, process.log.read_text()
    return json.loads(answer)
