"""Prints a run's result, saves its files, and gives the exit status."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from proctor.cli import process
from proctor.cli.evidence import file_name, save_evidence
from proctor.client import AsyncClient
from proctor.display import printable
from proctor.errors import BadInput, NotReady
from proctor.settings import home_folder
from proctor.v1.reporter_pb2 import REPORT_FORMAT_HTML, REPORT_FORMAT_JSON, REPORT_FORMAT_TEXT
from proctor.v1.run_pb2 import (
    RUN_MODE_TEST,
    RUN_MODE_VALIDATE,
    RUN_STATE_COMPLETED,
    RUN_STATE_MISCONFIGURED,
    Run,
)
from proctor.v1.trial_pb2 import Summary


async def present(
    client: AsyncClient,
    run_id: str,
    json: bool,
    fail_under: float | None = None,
    evidence: Path | None = None,
) -> int:
    run = await client.get_run(run_id)
    if run.state == RUN_STATE_MISCONFIGURED:
        if json:
            print(await client.report(run.id, REPORT_FORMAT_JSON), end="")
        kept = f" Once that is mended, `proctor retry {run.id}` reuses what is paid for."
        raise NotReady(run.reason + kept * bool(run.spent_usd or run.finished_trial_count))
    if not json:
        print(file=sys.stderr, flush=True)
    wanted = REPORT_FORMAT_JSON if json else REPORT_FORMAT_TEXT
    print(await client.report(run.id, wanted, text_width()), end="", flush=True)
    page = home_folder() / "reports" / f"{file_name(run.id)}.html"
    try:
        process.write_file(page, (await client.report(run.id, REPORT_FORMAT_HTML)).encode())
        print(f"HTML report: {printable(str(page))}", file=sys.stderr if json else sys.stdout)
    except BadInput as error:
        process.complain(str(error))  # the result stands all the same
    if evidence:
        await save_evidence(client, run, evidence)
    return _exit_status(run, await client.summaries(run.id), fail_under)


def text_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 120


def _exit_status(run: Run, summaries: Sequence[Summary], fail_under: float | None) -> int:
    controls = [agent.name for agent in run.spec.agents if agent.control]
    below = [
        summary
        for summary in summaries
        if fail_under is not None and summary.HasField("mean_score")
        if summary.agent not in controls and round(summary.mean_score, 9) < fail_under
    ]
    for summary in below:
        process.complain(f"{summary.agent} scores {summary.mean_score:g}, under {fail_under:g}")
    if fail_under is not None and fail_under > run.max_score:
        process.complain(f"scores go up to {run.max_score:g}, so none can reach {fail_under:g}")
    is_a_test = run.spec.mode in (RUN_MODE_TEST, RUN_MODE_VALIDATE)
    if below or (is_a_test and any(each.failed for each in summaries)):
        return process.FAILED
    unscored = any(each.unscored or each.attempts.unscored for each in summaries)
    return process.INCOMPLETE if unscored or run.state != RUN_STATE_COMPLETED else process.DONE
