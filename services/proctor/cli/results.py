"""Prints a run's result, saves its files, and gives the exit status."""

import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from proctor.cli import process
from proctor.client import AsyncClient
from proctor.display import printable
from proctor.errors import BadInput, NotReady
from proctor.settings import home_folder
from proctor.v1.reporter_pb2 import REPORT_FORMAT_HTML, REPORT_FORMAT_JSON, REPORT_FORMAT_TEXT
from proctor.v1.run_pb2 import RUN_MODE_TEST, RUN_STATE_COMPLETED, RUN_STATE_MISCONFIGURED, Run
from proctor.v1.trial_pb2 import Attempt, Evidence, Summary, Trial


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
    page = home_folder() / "reports" / f"{_file_name(run.id)}.html"
    try:
        process.write_file(page, (await client.report(run.id, REPORT_FORMAT_HTML)).encode())
        print(f"HTML report: {printable(str(page))}", file=sys.stderr if json else sys.stdout)
    except BadInput as error:
        process.complain(str(error))  # the result stands all the same
    if evidence:
        async for trial in client.trials(run.id):
            await _save_evidence(client, run, trial, evidence)
    return _exit_status(run, await client.summaries(run.id), fail_under)


def text_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 120


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make the folder {folder}: {error.strerror}") from error


def _exit_status(run: Run, summaries: Sequence[Summary], fail_under: float | None) -> int:
    below = [
        summary
        for summary in summaries
        if fail_under is not None and summary.HasField("mean_score")
        if round(summary.mean_score, 9) < fail_under
    ]
    for summary in below:
        process.complain(f"{summary.agent} scores {summary.mean_score:g}, under {fail_under:g}")
    if fail_under is not None and fail_under > run.max_score:
        process.complain(f"scores go up to {run.max_score:g}, so none can reach {fail_under:g}")
    if below or (run.spec.mode == RUN_MODE_TEST and any(each.failed for each in summaries)):
        return process.FAILED
    unscored = any(each.unscored or each.attempts.unscored for each in summaries)
    return process.INCOMPLETE if unscored or run.state != RUN_STATE_COMPLETED else process.DONE


async def _save_evidence(client: AsyncClient, run: Run, trial: Trial, top: Path) -> None:
    if run.spec.mode != RUN_MODE_TEST:
        top /= f"trial-{trial.number}-{_file_name(trial.agent)}"
    parts: dict[Path, Trial | Attempt] = {top: trial}
    parts |= {top / f"attempt-{n}": attempt for n, attempt in enumerate(trial.attempts, start=1)}
    for folder, part in parts.items():
        await _save(client, part.tests.evidence, folder / "front-page")
        for number, result in enumerate(part.tests.results, start=1):
            await _save(client, result.evidence, folder / f"{number:02}-{_file_name(result.name)}")


async def _save(client: AsyncClient, evidence: Evidence, folder: Path) -> None:
    if not evidence.ListFields():
        return
    console = "".join(f"{line}\n" for line in evidence.console)
    process.write_file(folder / "console.txt", console.encode())
    files = {"screenshot.png": evidence.screenshot_digest, "trace.zip": evidence.trace_digest}
    for name, digest in files.items():
        if digest:
            process.write_file(folder / name, await client.artifacts.get(digest))


def _file_name(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")[:60]
