"""Puts a run together from the command line, and starts it."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from proctor import host
from proctor.cli import process
from proctor.cli.connection import connect, own_settings, services_for
from proctor.cli.following import Ending, see_through
from proctor.cli.inputs import Inputs
from proctor.display import printable
from proctor.errors import NotReady
from proctor.loader import agents as agent_files
from proctor.v1.benchmark_pb2 import STAGE_BASE, Benchmark
from proctor.v1.run_pb2 import RunMode, RunSpec


class Submission:
    def __init__(
        self, benchmark: str, server: str | None, sandbox: str | None, headed: bool
    ) -> None:
        self._server, self._settings = server, own_settings(server, sandbox, headed)
        self._inputs = Inputs()
        self._spec = RunSpec(benchmark=self._inputs.benchmark(benchmark, has_server=bool(server)))

    def evaluate(self, agents: Sequence[str], judge: str | None, tags: Sequence[str]) -> None:
        self._spec.agents.extend(self._inputs.agents(agents))
        self._spec.tags.extend(map(printable, tags))
        if judge:
            self._spec.judge.CopyFrom(agent_files.model(judge))

    def take(self, program: Path) -> None:
        self._spec.agents.append(self._inputs.existing(program))

    def paste(self, responses: Sequence[Path], system_prompt: Path | None) -> None:
        self._spec.agents.extend(self._inputs.pasted(path, system_prompt) for path in responses)

    def annotate(self, self_report: bool, notes: str | None) -> None:
        self._spec.self_report, self._spec.notes = self_report, printable(notes or "")

    def extend(self, extenders: Sequence[str], attempts: int | None) -> None:
        self._spec.extension.extenders.extend(self._inputs.agents(extenders))
        self._spec.extension.attempts = attempts or 0

    def limit(
        self,
        repeats: int,
        concurrency: int | None,
        timeout: float | None,
        budget: float | None,
        prices: Path | None,
    ) -> None:
        limits = RunSpec(
            repeats=repeats,
            concurrency=concurrency or 0,
            timeout_seconds=timeout or 0,
            budget_usd=budget or 0,
            prices=agent_files.prices(prices) if prices else None,
        )
        self._spec.MergeFrom(limits)

    @property
    def loaded(self) -> Benchmark | None:
        return self._inputs.loaded

    def set_mode(self, mode: str) -> None:
        self._spec.mode = RunMode.Value(f"RUN_MODE_{mode.upper()}")

    def test(self, tester: str | None, port: int | None, at_once: int) -> None:
        if tester:
            self._spec.testing.tester.CopyFrom(agent_files.model(tester))
        self._spec.testing.port, self._spec.testing.max_concurrent_tests = port or 0, at_once

    def only_test(self, base_only: bool) -> None:
        self.set_mode("test")
        if base_only:
            self._spec.testing.stage = STAGE_BASE

    def execute(
        self,
        json: bool,
        evidence: Path | None,
        fail_under: float | None = None,
        detach: bool = False,
    ) -> NoReturn:
        ending = Ending(json, fail_under, evidence, detach)
        ending.check(self._server)

        async def command() -> int:
            loaded = self._inputs.loaded
            if not self._server and loaded and (start := loaded.evolvability.test_plan.app.start):
                await host.find_chromium(self._settings)
                if "npm" in start and not shutil.which("npm"):
                    raise NotReady("npm is missing. Run: sudo apt-get install nodejs npm")
                self._warn_of_no_tester()
            kind = str(loaded and loaded.WhichOneof("kind"))
            async with connect(self._server, services_for(kind), self._settings) as client:
                await self._inputs.upload(client)
                return await see_through(client, client.create_run(self._spec), ending)

        process.execute(command())

    def _warn_of_no_tester(self) -> None:
        spec, tests = self._spec, self.loaded.evolvability.test_plan.tests if self.loaded else []
        agents = *spec.agents, *spec.extension.extenders
        if spec.testing.HasField("tester") or not any(each.HasField("bundled") for each in agents):
            return
        if any(test.HasField("browser") and not test.browser.exact for test in tests):
            process.complain(
                "with no --tester, an app with an interface of its own will be UNSCORED; "
                "`proctor retry latest --tester MODEL` can test it afterwards"
            )
