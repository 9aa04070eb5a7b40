"""Builds a run's spec from the command line, and starts the run."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from proctor import host, sandboxes
from proctor.cli import process
from proctor.cli.connection import connect, embedded_settings, services_for
from proctor.cli.follow import check_options, follow_and_report
from proctor.cli.options import RunOptions
from proctor.cli.output import dry_run
from proctor.cli.reading import reading_files
from proctor.client.challenges import Challenges
from proctor.client.inputs import Inputs
from proctor.display import printable
from proctor.errors import NotReady
from proctor.kinds import kind_named
from proctor.labels import parse_labels, with_git_labels
from proctor.loader import agents as agent_files
from proctor.messages import as_json, describe_left_out
from proctor.models import tokens
from proctor.v1.run_pb2 import Extension, RunMode, RunSpec, TestOptions


class Submission:
    def __init__(
        self,
        benchmark: str,
        run_options: RunOptions,
        agents: Sequence[str] = (),
        mode: str = "evaluate",
    ) -> None:
        self._chosen, self._settings = run_options, embedded_settings(run_options)
        self.inputs = Inputs()
        with reading_files(run_options.encoding):
            self.spec = self._spec(benchmark, agents, mode)

    def _spec(self, benchmark: str, agents: Sequence[str], mode: str) -> RunSpec:
        run_options, inputs = self._chosen, self.inputs
        source = inputs.benchmark(
            benchmark, has_server=bool(run_options.server), encoding=run_options.encoding or ""
        )
        spec = RunSpec(
            benchmark=source,
            mode=RunMode.Value(f"RUN_MODE_{mode.upper()}"),
            agents=inputs.agents(agents),
            extension=Extension(
                extenders=inputs.agents(run_options.extenders or []),
                attempts=run_options.attempts or 0,
            ),
            testing=TestOptions(
                tester=agent_files.model(run_options.tester) if run_options.tester else None,
                port=run_options.port or 0,
                max_concurrent_tests=run_options.max_concurrent_tests,
                keep_going=run_options.keep_going,
            ),
            judge=agent_files.model(run_options.judge) if run_options.judge else None,
            user=agent_files.model(run_options.user) if run_options.user else None,
            left_out=inputs.left_out,
            tags=map(printable, run_options.tags or []),
            tasks=map(printable, run_options.tasks or []),
            skipped_tasks=map(printable, run_options.skipped_tasks or []),
            skip_unsupported=run_options.skip_unsupported,
            reward=printable(run_options.reward or ""),
            self_report=run_options.self_report,
            notes=printable(run_options.notes or ""),
            labels=with_git_labels(parse_labels(run_options.labels or [])),
            repeats=run_options.repeat or 0,
            concurrency=run_options.concurrency or 0,
            timeout_seconds=run_options.timeout or 0,
            budget_usd=run_options.budget or 0,
            prices=agent_files.prices(run_options.prices) if run_options.prices else None,
        )
        if run_options.baseline is not None:
            spec.baseline.CopyFrom(inputs.results(run_options.baseline, source.name))
        return spec

    def add_programs(self, programs: Sequence[Path], hidden: Challenges | None = None) -> None:
        """The first of several is the control. Namesakes go by their paths."""
        names = [program.resolve().name for program in programs]
        for program, name in zip(programs, names, strict=True):
            agent = self.inputs.existing(program, hidden)
            agent.name = printable(str(program)) if names.count(name) > 1 else agent.name
            agent.control = bool(programs[1:]) and not self.spec.agents
            self.spec.agents.append(agent)
        self.spec.left_out[:] = self.inputs.left_out

    def execute(self) -> NoReturn:
        run_options = self._chosen
        check_options(run_options)
        self.warn()

        async def command() -> int:
            services = await self.services()
            self.inputs.loaded = None  # the scheduler loads its own copy
            async with connect(run_options.server, services, self._settings) as client:
                await self.inputs.upload(client.artifacts)
                if not run_options.dry_run:
                    return await follow_and_report(
                        client, client.create_run(self.spec), run_options
                    )
                plan = await client.plan_run(self.spec)
            print(as_json(plan) if run_options.json else dry_run.describe(plan), end="")
            return process.DONE

        process.execute(command())

    def warn(self) -> None:
        """Prints warnings up front. The report has them too, but only after money is spent."""
        for warning in self.inputs.loaded.warnings if self.inputs.loaded else []:
            process.print_stderr(warning)
        if self.spec.left_out:
            process.print_stderr(describe_left_out(self.spec.left_out))

    async def services(self) -> list[str]:
        """Lists the services to embed. Raises NotReady if a required program is missing."""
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
            process.print_stderr(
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
