"""Starts a run, follows its progress, and prints its result."""

import asyncio
import contextlib
import math
import sys
from collections.abc import Coroutine
from typing import Any

from proctor.cli import process
from proctor.cli.options import RunOptions
from proctor.cli.output import progress, results
from proctor.cli.output.evidence import prepare_folder
from proctor.client import AsyncClient
from proctor.errors import BadInput
from proctor.messages import as_json
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import Run


def check_options(run_options: RunOptions) -> None:
    if run_options.detach and not run_options.server:
        raise BadInput("--detach needs a server: start `proctor serve`, and pass --server")
    if run_options.detach and (
        run_options.playwright_out_dir or run_options.fail_under is not None
    ):
        raise BadInput(
            "--detach does not wait for the result, so it does not go with --fail-under or "
            "--playwright-out-dir"
        )
    if run_options.fail_under is not None and math.isnan(run_options.fail_under):
        raise BadInput("--fail-under takes a number")
    if run_options.playwright_out_dir and not run_options.dry_run:
        prepare_folder(run_options.playwright_out_dir)


async def follow_and_report(
    client: AsyncClient, start: Coroutine[Any, Any, Run], run_options: RunOptions
) -> int:
    if run_options.detach:
        run = await start
        print(as_json(Report(run=run)) if run_options.json else f"{run.id}\n", end="")
        return process.DONE
    return await results.print_result(client, await follow(client, start), run_options)


async def follow(client: AsyncClient, start: Coroutine[Any, Any, Run]) -> Run:
    """Returns the run once it has ended."""
    creation = asyncio.create_task(start)
    with contextlib.redirect_stdout(sys.stderr):  # a Python agent may print
        try:
            return await progress.show(client, await asyncio.shield(creation))
        except asyncio.CancelledError:
            # On Ctrl-C, cancel the run, but still show its partial results.
            if task := asyncio.current_task():
                task.uncancel()
            process.print_stderr("stopping the run; press Ctrl-C again to quit at once")
            return await client.cancel_run((await creation).id)
