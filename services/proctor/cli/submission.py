"""Puts a run together from the command line, and starts it."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from proctor import host, sandboxes
from proctor.cli import following, planning, process
from proctor.cli.connection import connect, own_settings, services_for
from proctor.cli.options import Choices
from proctor.client.inputs import Inputs
from proctor.display import printable
from proctor.errors import NotReady
from proctor.loader import agents as agent_files
from proctor.loader.encoding import decoding
from proctor.messages import as_json, describe_left_out
from proctor.models import tokens
from proctor.v1.benchmark_pb2 import Benchmark, Test
from proctor.v1.run_pb2 import Extension, RunMode, RunSpec, TestOptions


@contextlib.contextmanager
def reading_files(encoding: str | None) -> Iterator[None]:
    """For files beside the benchmark, such as agent files. No report tells how those were read."""
    with decoding(encoding or "") as decoded:
        yield
    for note in decoded.guesses.values():
        process.complain(note)


class Submission:
    def __init__(
        self, benchmark: str, chosen: Choices, agents: Sequence[str] = (), mode: str = "evaluate"
    ) -> None:
        self._chosen, self._settings = chosen, own_settings(chosen)
        self.inputs = Inputs()
        with reading_files(chosen.encoding):
            self.spec = self._spec(benchmark, agents, mode)

    def _spec(self, benchmark: str, agents: Sequence[str], mode: str) -> RunSpec:
        chosen, inputs = self._chosen, self.inputs
        source = inputs.benchmark(
            benchmark, has_server=bool(chosen.server), encoding=chosen.encoding or ""
        )
        spec = RunSpec(
            benchmark=source,
            mode=RunMode.Value(f"RUN_MODE_{mode.upper()}"),
            agents=inputs.agents(agents),
            extension=Extension(
                extenders=inputs.agents(chosen.extenders or []), attempts=chosen.attempts or 0
            ),
            testing=TestOptions(
                tester=agent_files.model(chosen.tester) if chosen.tester else None,
                port=chosen.port or 0,
                max_concurrent_tests=chosen.max_concurrent_tests,
            ),
            judge=agent_files.model(chosen.judge) if chosen.judge else None,
            left_out=inputs.left_out,
            tags=map(printable, chosen.tags or []),
            self_report=chosen.self_report,
            notes=printable(chosen.notes or ""),
            repeats=chosen.repeat,
            concurrency=chosen.concurrency or 0,
            timeout_seconds=chosen.timeout or 0,
            budget_usd=chosen.budget or 0,
            prices=agent_files.prices(chosen.prices) if chosen.prices else None,
        )
        if chosen.baseline is not None:
            spec.baseline.CopyFrom(inputs.results(chosen.baseline, source.name))
        return spec

    def take(self, program: Path) -> None:
        self.spec.agents.append(self.inputs.existing(program))
        self.spec.left_out[:] = self.inputs.left_out

    def execute(self) -> NoReturn:
        chosen = self._chosen
        following.check(chosen)
        self.warn()

        async def command() -> int:
            async with connect(chosen.server, await self.services(), self._settings) as client:
                await self.inputs.upload(client.artifacts)
                if not chosen.dry_run:
                    return await following.see_through(client, client.create_run(self.spec), chosen)
                plan = await client.plan_run(self.spec)
            print(as_json(plan) if chosen.json else planning.describe(plan), end="")
            return process.DONE

        process.execute(command())

    def warn(self) -> None:
        """The report repeats these, but by then the run is paid for."""
        for warning in self.inputs.loaded.warnings if self.inputs.loaded else []:
            process.complain(warning)
        if self.spec.left_out:
            process.complain(describe_left_out(self.spec.left_out))

    async def services(self) -> list[str]:
        """Those to host if there is no server. Raises NotReady if they lack a program."""
        loaded = self.inputs.loaded
        if self._chosen.server or self._chosen.dry_run or not loaded:
            return ["scheduler"]
        if start := loaded.evolvability.test_plan.app.start:
            await host.find_chromium(self._settings)
            if "npm" in start and not shutil.which("npm"):
                raise NotReady("npm is missing. Run: sudo apt-get install nodejs npm")
            self._warn_of_no_tester(loaded.evolvability.test_plan.tests)
        if loaded.HasField("rubric"):
            await tokens.require_vocabulary()
        if self._needs_current_node(loaded):
            await sandboxes.backend(self._settings).require_current_node()
        return services_for(str(loaded.WhichOneof("kind")))

    def _needs_current_node(self, benchmark: Benchmark) -> bool:
        """The workers see to it too, but only once the run has begun."""
        agents = *self.spec.agents, *self.spec.extension.extenders
        is_live = any(each.WhichOneof("kind") in ("script", "bundled") for each in agents)
        is_javascript = benchmark.rubric.language in ("javascript", "typescript")
        return is_javascript or (is_live and not benchmark.HasField("suite"))

    def _warn_of_no_tester(self, tests: Sequence[Test]) -> None:
        agents = *self.spec.agents, *self.spec.extension.extenders
        if self._chosen.tester or not any(each.HasField("bundled") for each in agents):
            return
        if any(test.HasField("browser") and not test.browser.exact for test in tests):
            process.complain(
                "with no --tester, an app with an interface of its own will be UNSCORED; "
                "`proctor retry latest --tester MODEL` can test it afterwards"
            )
