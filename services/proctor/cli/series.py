"""Runs a folder of benchmarks, one after the other, and ranks the agents across them."""

import dataclasses
from collections.abc import Sequence
from typing import NoReturn

from proctor.cli import process
from proctor.cli.connection import connect, embedded_settings
from proctor.cli.follow import check_options, follow
from proctor.cli.options import RunOptions
from proctor.cli.output import dry_run, results
from proctor.cli.output.evidence import file_name
from proctor.cli.submission import Submission
from proctor.client.aio import AsyncClient
from proctor.errors import BadInput
from proctor.messages import as_json
from proctor.v1.reporter_pb2 import Report, Series
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED, Run, RunSpec
from proctor.v1.scheduler_pb2 import RunPlan


def execute(submissions: Sequence[Submission], run_options: RunOptions) -> NoReturn:
    check_options(run_options)
    if run_options.detach and run_options.budget:
        raise BadInput("the runs of a folder share --budget, which they cannot do with --detach")
    if run_options.baseline and not submissions[0].spec.baseline.report_digest:
        raise BadInput("for a folder, --baseline is the file that `--json` printed for that folder")

    for submission in submissions:
        submission.warn()

    async def command() -> int:
        services = {name for each in submissions for name in await each.services()}
        async with connect(run_options.server, services, embedded_settings(run_options)) as client:
            # Plan every run first, so that an error in any of them shows before money is spent.
            plans = [await _plan(client, submission) for submission in submissions]
            if run_options.dry_run:
                _print_plans(plans, run_options)
                return process.DONE
            if run_options.detach:
                runs = [await client.create_run(each.spec) for each in submissions]
                started = Series(reports=[Report(run=run) for run in runs])
                ids = "".join(f"{run.id}\n" for run in runs)
                print(as_json(started) if run_options.json else ids, end="")
                return process.DONE
            return await _run_all(client, [each.spec for each in submissions], run_options)

    process.execute(command())


async def _plan(client: AsyncClient, submission: Submission) -> RunPlan:
    await submission.inputs.upload(client.artifacts)
    try:
        return await client.plan_run(submission.spec)
    except BadInput as error:
        raise BadInput(f"{submission.spec.benchmark.name}: {error}") from error


def _print_plans(plans: Sequence[RunPlan], run_options: RunOptions) -> None:
    if run_options.json:
        print(f'{{"plans": [{", ".join(as_json(plan).rstrip() for plan in plans)}]}}')
    else:
        print(*map(dry_run.describe, plans), sep="\n")
        print(f"Estimated cost of all {len(plans)}: {dry_run.total_cost(plans)}")


async def _run_all(client: AsyncClient, specs: Sequence[RunSpec], run_options: RunOptions) -> int:
    runs: list[Run] = []
    statuses = set()
    for spec in specs:
        if run_options.budget:
            spec.budget_usd = run_options.budget - sum(run.spent_usd for run in runs)
        if runs and (
            runs[-1].state != RUN_STATE_COMPLETED or (run_options.budget and spec.budget_usd <= 0)
        ):
            process.print_stderr(
                f"stopped before {spec.benchmark.name}; the ranking omits it and any later ones"
            )
            statuses.add(process.INCOMPLETE)
            break
        runs.append(run := await follow(client, client.create_run(spec)))
        results.check_configured(run)
        if not run_options.json:
            await results.print_report(client, run.id, "text")
        folder = run_options.playwright_out_dir and run_options.playwright_out_dir / file_name(
            spec.benchmark.name
        )
        own = dataclasses.replace(run_options, playwright_out_dir=folder)
        statuses.add(await results.save_outputs_and_get_status(client, run, own))
    ids = [run.id for run in runs]
    ranking = await client.leaderboard(run_ids=ids, format="text", width=results.text_width())
    if run_options.json:
        reports = [await client.result(run_id) for run_id in ids]
        print(as_json(Series(reports=reports, leaderboard=ranking.leaderboard)), end="")
    else:
        print(f"\n{ranking.rendered}", end="")
    return min(statuses - {process.DONE}, default=process.DONE)
