"""Puts a run together from the command line, starts it, and sees it through."""

import asyncio
import math
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from proctor import host
from proctor.cli import process, progress, results
from proctor.cli.connection import connect
from proctor.cli.inputs import Inputs
from proctor.client import AsyncClient
from proctor.errors import BadInput, NotReady
from proctor.messages import as_json
from proctor.settings import SERVICES, Settings
from proctor.v1.benchmark_pb2 import STAGE_BASE
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_MODE_TEST, Run, RunSpec


class Submission:
    def __init__(
        self, benchmark: str, server: str | None, sandbox: str | None, headed: bool
    ) -> None:
        if server and (sandbox or headed):
            option = "--sandbox" if sandbox else "--headed"
            raise BadInput(f"{option} is for embedded services; a server has its own settings")
        has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if headed and sys.platform == "linux" and not has_display:
            raise BadInput("--headed needs a display, and DISPLAY is not set")
        self._server = server
        self._settings = Settings(sandbox=sandbox or "local", headed=headed)
        self._inputs = Inputs()
        self._spec = RunSpec(benchmark=self._inputs.benchmark(benchmark, has_server=bool(server)))

    def evaluate(self, agents: Sequence[str]) -> None:
        self._spec.agents.extend(self._inputs.agents(agents))

    def take(self, program: Path) -> None:
        self._spec.agents.append(self._inputs.existing(program))

    def extend(
        self,
        extenders: Sequence[str],
        attempts: int | None,
        repeats: int,
        concurrency: int,
        timeout: float,
    ) -> None:
        spec = self._spec
        spec.extension.extenders.extend(self._inputs.agents(extenders))
        spec.extension.attempts = attempts or 0
        spec.repeats, spec.concurrency, spec.timeout_seconds = repeats, concurrency, timeout

    def test(self, port: int | None, at_once: int) -> None:
        self._spec.testing.port, self._spec.testing.max_concurrent_tests = port or 0, at_once

    def only_test(self, base_only: bool) -> None:
        self._spec.mode = RUN_MODE_TEST
        if base_only:
            self._spec.testing.stage = STAGE_BASE

    def execute(
        self,
        json: bool,
        evidence: Path | None,
        fail_under: float | None = None,
        detach: bool = False,
    ) -> NoReturn:
        if detach and not self._server:
            raise BadInput("--detach needs a server: start `proctor serve`, and pass --server")
        if detach and (evidence or fail_under is not None):
            raise BadInput("--detach leaves before --fail-under or --playwright-out-dir can apply")
        if fail_under is not None and math.isnan(fail_under):
            raise BadInput("--fail-under takes a number")
        if evidence:
            results.prepare_folder(evidence)

        async def command() -> int:
            loaded = self._inputs.loaded
            if not self._server and loaded and loaded.evolvability.test_plan.app.start:
                await host.find_chromium(self._settings)
                if "npm" in loaded.evolvability.test_plan.app.start and not shutil.which("npm"):
                    raise NotReady("npm is missing. Run: sudo apt-get install nodejs npm")
            async with connect(self._server, SERVICES, self._settings) as client:
                for data in self._inputs.uploads:
                    await client.artifacts.put(data)
                run = await self._start(client, follow=not detach)
                if detach:
                    print(as_json(Report(run=run)) if json else f"{run.id}\n", end="")
                    return process.DONE
                return await results.present(client, run.id, json, fail_under, evidence)

        process.execute(command())

    async def _start(self, client: AsyncClient, follow: bool) -> Run:
        creation = asyncio.create_task(client.create_run(self._spec))
        try:
            run = await asyncio.shield(creation)
            if follow:
                await progress.show(client, run.id)
        except asyncio.CancelledError:
            # Ctrl-C: stop the work, and go on to show what there is.
            if task := asyncio.current_task():
                task.uncancel()
            process.complain("stopping the run; press Ctrl-C again to quit at once")
            run = await client.cancel_run((await creation).id)
        return run
