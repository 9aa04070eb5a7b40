"""Prints a run's result, saves its files, and gives the exit status."""

import shutil
import sys
from pathlib import Path

from proctor.cli import process
from proctor.cli.options import RunOptions
from proctor.cli.output.evidence import file_name, save_evidence
from proctor.client import AsyncClient
from proctor.client.aio import FormatName
from proctor.display import printable
from proctor.errors import BadInput, NotReady
from proctor.messages import outcome_name
from proctor.settings import home_folder, report_path
from proctor.specs import has_scores
from proctor.v1.reporter_pb2 import (
    Report,
)
from proctor.v1.run_pb2 import (
    RUN_STATE_COMPLETED,
    RUN_STATE_MISCONFIGURED,
    Run,
)
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_UNSCORED

_MAX_TRIALS_SAVED = 2000  # a larger HTML report is slow, so it is made only on request


async def print_result(client: AsyncClient, run: Run, run_options: RunOptions) -> int:
    if run_options.json:
        await print_report(client, run.id, "json")
    check_configured(run)
    if not run_options.json:
        print(file=sys.stderr, flush=True)
        await print_report(client, run.id, "text")
    return await save_outputs_and_get_status(client, run, run_options)


def check_configured(run: Run) -> None:
    if run.state == RUN_STATE_MISCONFIGURED:
        kept = f"\nFix this, then run `proctor retry {run.id}`. Finished steps are not repeated."
        never_began = any(check.outcome == OUTCOME_FAILED for check in run.preflight)
        has_work = (run.spent_usd or run.finished_trial_count) and not never_began
        raise NotReady(run.reason + kept if has_work else run.reason)


async def print_report(client: AsyncClient, run_id: str, format: FormatName) -> None:
    sys.stdout.flush()
    async for chunk in client.report_chunks(run_id, format, text_width()):
        sys.stdout.buffer.write(chunk)
    sys.stdout.flush()


async def save_outputs_and_get_status(
    client: AsyncClient, run: Run, run_options: RunOptions
) -> int:
    where = f"proctor report {run.id} -o report.html"
    try:
        if run.trial_count <= _MAX_TRIALS_SAVED:
            process.write_file(
                html_report_path(run.id), (await client.report(run.id, "html")).encode()
            )
            where = printable(str(html_report_path(run.id)))
        print(f"HTML report: {where}", file=sys.stderr if run_options.json else sys.stdout)
    except BadInput as error:
        process.print_stderr(str(error))  # a failure to save does not change the result
    if run_options.playwright_out_dir:
        await save_evidence(client, run, run_options.playwright_out_dir)
    return _exit_status(await client.result(run.id, with_trials=False), run_options.fail_under)


def html_report_path(run_id: str) -> Path:
    return report_path(home_folder(), file_name(run_id))


def text_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 120


def _exit_status(report: Report, fail_under: float | None) -> int:
    run, summaries, gate = report.run, report.summaries, report.gate
    for reason in gate.reasons:
        process.print_stderr(f"the gate is {outcome_name(gate.outcome)}: {reason}")
    controls = [agent.name for agent in run.spec.agents if agent.control]
    below = [
        summary
        for summary in summaries
        if fail_under is not None and summary.HasField("mean_score")
        if summary.agent not in controls and round(summary.mean_score, 9) < fail_under
    ]
    for summary in below:
        process.print_stderr(f"{summary.agent} scores {summary.mean_score:g}, under {fail_under:g}")
    if fail_under is not None and fail_under > run.max_score:
        process.print_stderr(f"scores go up to {run.max_score:g}, so none can reach {fail_under:g}")
    is_a_test = not has_scores(run.spec)
    if (
        below
        or gate.outcome == OUTCOME_FAILED
        or (is_a_test and any(each.failed for each in summaries))
    ):
        return process.FAILED
    unscored = any(each.unscored or each.attempts.unscored for each in summaries)
    unscored |= gate.outcome == OUTCOME_UNSCORED
    return process.INCOMPLETE if unscored or run.state != RUN_STATE_COMPLETED else process.DONE
