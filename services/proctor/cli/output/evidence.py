"""Saves the evidence of browser tests, and the files that reproduce each failure."""

import re
from collections.abc import Mapping
from pathlib import Path

from proctor.cli import process
from proctor.client import AsyncClient
from proctor.errors import BadInput
from proctor.messages import named_attempts
from proctor.scratch import spool_folder
from proctor.v1.run_pb2 import RUN_MODE_TEST, Run
from proctor.v1.trial_pb2 import Evidence, TestReport
from proctor_supervisor import archive, snapshot

_REPRODUCE = """\
#!/bin/sh
# Repeats the failure. Add --headed to watch it.
cd "$(dirname "$0")" && exec proctor test script.yaml ../program "$@"
"""


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make the folder {folder}: {error.strerror}") from error


async def save_evidence(client: AsyncClient, run: Run, root: Path) -> None:
    async for trial in client.trials(run.id):
        trial_folder = root / f"trial-{trial.number}-{file_name(trial.agent)}"
        trial_folder = (
            root if run.spec.mode == RUN_MODE_TEST and run.trial_count == 1 else trial_folder
        )
        await _save_report(client, trial.tests, trial_folder)
        for name, attempt in named_attempts(trial):
            await _save_report(client, attempt.tests, trial_folder / name)


def file_name(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")[:60]


async def _save_report(client: AsyncClient, report: TestReport, root: Path) -> None:
    await _save(client, report.evidence, root / "front-page")
    for number, result in enumerate(report.results, start=1):
        folder = root / f"{number:02}-{file_name(result.name)}"
        await _save(client, result.evidence, folder)
        pictures = enumerate(result.pictures, start=1)
        digests = {f"picture-{n}.png": picture.screenshot_digest for n, picture in pictures}
        await _fetch(client, {**digests, "transcript.txt": result.transcript_digest}, folder)
    if any(result.evidence.script for result in report.results):
        await _save_program(client, report.workspace_digest, root / "program")


async def _save(client: AsyncClient, evidence: Evidence, folder: Path) -> None:
    if not evidence.ListFields():
        return
    console = "".join(f"{line}\n" for line in evidence.console)
    process.write_file(folder / "console.txt", console.encode())
    files = {"screenshot.png": evidence.screenshot_digest, "trace.zip": evidence.trace_digest}
    await _fetch(client, files, folder)
    if evidence.script:
        process.write_file(folder / "script.yaml", evidence.script.encode())
        process.write_file(folder / "reproduce.sh", _REPRODUCE.encode())
        (folder / "reproduce.sh").chmod(0o755)


async def _fetch(client: AsyncClient, digests: Mapping[str, str], folder: Path) -> None:
    for name, digest in digests.items():
        if digest:
            process.write_file(folder / name, await client.artifacts.get(digest))


async def _save_program(client: AsyncClient, digest: str, folder: Path) -> None:
    """Never writes into an existing folder, which may hold the user's files or an agent's links."""
    files = await client.artifacts.get_files(digest)
    try:
        if not folder.exists():
            folder.mkdir()
            archive.write_folder(files, folder)
            return
        there = spool_folder(folder, snapshot.SkipGenerated(files))
        if snapshot.counted(there, files) != snapshot.counted(files, files):
            process.print_stderr(f"{folder} holds another program, so the tested one was not saved")
    except (OSError, archive.ArchiveError) as error:
        process.print_stderr(f"cannot save the program in {folder}: {error}")
