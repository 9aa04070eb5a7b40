"""Puts a run together from the command line, and starts it."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from proctor import host, sandboxes
from proctor.cli import following, process
from proctor.cli.connection import connect, own_settings, services_for
from proctor.cli.options import Choices
from proctor.cli.output import dry_run
from proctor.client.inputs import Inputs
from proctor.display import printable
from proctor.errors import NotReady
from proctor.kinds import kind_named
from proctor.loader import agents as agent_files
from proctor.loader.encoding import decoding
from proctor.messages import as_json, describe_left_out
from proctor.models import tokens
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
            print(as_json(plan) if chosen.json else dry_run.describe(plan), end="")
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
        kind = kind_named(loaded.kind_name)
        outline = kind.commands().outline(loaded)
        agents = *self.spec.agents, *self.spec.extension.extenders
        if outline.app_start_command:
            await host.find_chromium(self._settings)
            if "npm" in outline.app_start_command and not shutil.which("npm"):
                raise NotReady("npm is missing. Run: sudo apt-get install nodejs npm")
        has_coding_agent = any(agent.HasField("bundled") for agent in agents)
        if outline.may_need_tester_model and has_coding_agent and not self._chosen.tester:
            process.complain(
                "with no --tester, an app with an interface of its own will be UNSCORED; "
                "`proctor retry latest --tester MODEL` can test it afterwards"
            )
        if outline.counts_tokens:
            await tokens.require_vocabulary()
        # The workers check Node too, but only once the run has begun.
        has_script = has_coding_agent or any(agent.HasField("script") for agent in agents)
        if outline.needs_node or (has_script and kind.tests_programs):
            await sandboxes.backend(self._settings).require_current_node()
        return services_for(kind.name)
