"""Runs a folder of benchmarks, one after the other, and ranks the agents over all."""

import dataclasses
from collections.abc import Sequence
from typing import NoReturn

from proctor.cli import following, process
from proctor.cli.connection import connect, own_settings
from proctor.cli.options import Choices
from proctor.cli.output import dry_run, results
from proctor.cli.output.evidence import file_name
from proctor.cli.submission import Submission
from proctor.client.aio import AsyncClient
from proctor.errors import BadInput
from proctor.messages import as_json
from proctor.v1.reporter_pb2 import Report, Series
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED, Run, RunSpec
from proctor.v1.scheduler_pb2 import RunPlan


def execute(submissions: Sequence[Submission], chosen: Choices) -> NoReturn:
    following.check(chosen)
    if chosen.detach and chosen.budget:
        raise BadInput("the runs of a folder share --budget, which they cannot do with --detach")
    if chosen.baseline and not submissions[0].spec.baseline.report_digest:
        raise BadInput("for a folder, --baseline is the file that `--json` printed for that folder")

    for submission in submissions:
        submission.warn()

    async def command() -> int:
        services = {name for each in submissions for name in await each.services()}
        async with connect(chosen.server, services, own_settings(chosen)) as client:
            # Whatever is wrong with the last one must show before the first has cost anything.
            plans = [await _plan(client, submission) for submission in submissions]
            if chosen.dry_run:
                _print_plans(plans, chosen)
                return process.DONE
            if chosen.detach:
                runs = [await client.create_run(each.spec) for each in submissions]
                started = Series(reports=[Report(run=run) for run in runs])
                ids = "".join(f"{run.id}\n" for run in runs)
                print(as_json(started) if chosen.json else ids, end="")
                return process.DONE
            return await _run_all(client, [each.spec for each in submissions], chosen)

    process.execute(command())


async def _plan(client: AsyncClient, submission: Submission) -> RunPlan:
    await submission.inputs.upload(client.artifacts)
    try:
        return await client.plan_run(submission.spec)
    except BadInput as error:
        raise BadInput(f"{submission.spec.benchmark.name}: {error}") from error


def _print_plans(plans: Sequence[RunPlan], chosen: Choices) -> None:
    if chosen.json:
        print(f'{{"plans": [{", ".join(as_json(plan).rstrip() for plan in plans)}]}}')
    else:
        print(*map(dry_run.describe, plans), sep="\n")
        print(f"Estimated cost of all {len(plans)}: {dry_run.total_cost(plans)}")


async def _run_all(client: AsyncClient, specs: Sequence[RunSpec], chosen: Choices) -> int:
    runs: list[Run] = []
    statuses = set()
    for spec in specs:
        if chosen.budget:
            spec.budget_usd = chosen.budget - sum(run.spent_usd for run in runs)
        if runs and (
            runs[-1].state != RUN_STATE_COMPLETED or (chosen.budget and spec.budget_usd <= 0)
        ):
            process.complain(f"stopped before {spec.benchmark.name}; the ranking lacks the rest")
            statuses.add(process.INCOMPLETE)
            break
        runs.append(run := await following.follow(client, client.create_run(spec)))
        results.check_configured(run)
        if not chosen.json:
            await results.print_report(client, run.id, "text")
        folder = chosen.playwright_out_dir and chosen.playwright_out_dir / file_name(
            spec.benchmark.name
        )
        own = dataclasses.replace(chosen, playwright_out_dir=folder)
        statuses.add(await results.conclude(client, run, own))
    ids = [run.id for run in runs]
    ranking = await client.leaderboard(run_ids=ids, format="text", width=results.text_width())
    if chosen.json:
        reports = [await client.result(run_id) for run_id in ids]
        print(as_json(Series(reports=reports, leaderboard=ranking.leaderboard)), end="")
    else:
        print(f"\n{ranking.rendered}", end="")
    return min(statuses - {process.DONE}, default=process.DONE)
