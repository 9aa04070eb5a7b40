"""Sees a new run through to its result."""

import asyncio
import contextlib
import math
import sys
from collections.abc import Coroutine
from typing import Any

from proctor.cli import process
from proctor.cli.options import Choices
from proctor.cli.output import progress, results
from proctor.cli.output.evidence import prepare_folder
from proctor.client import AsyncClient
from proctor.errors import BadInput
from proctor.messages import as_json
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import Run


def check(chosen: Choices) -> None:
    if chosen.detach and not chosen.server:
        raise BadInput("--detach needs a server: start `proctor serve`, and pass --server")
    if chosen.detach and (chosen.playwright_out_dir or chosen.fail_under is not None):
        raise BadInput("--detach leaves before --fail-under or --playwright-out-dir can apply")
    if chosen.fail_under is not None and math.isnan(chosen.fail_under):
        raise BadInput("--fail-under takes a number")
    if chosen.playwright_out_dir and not chosen.dry_run:
        prepare_folder(chosen.playwright_out_dir)


async def see_through(client: AsyncClient, start: Coroutine[Any, Any, Run], chosen: Choices) -> int:
    if chosen.detach:
        run = await start
        print(as_json(Report(run=run)) if chosen.json else f"{run.id}\n", end="")
        return process.DONE
    return await results.present(client, await follow(client, start), chosen)


async def follow(client: AsyncClient, start: Coroutine[Any, Any, Run]) -> Run:
    """Returns the run once it has ended."""
    creation = asyncio.create_task(start)
    with contextlib.redirect_stdout(sys.stderr):  # a Python agent may print
        try:
            return await progress.show(client, await asyncio.shield(creation))
        except asyncio.CancelledError:
            # Ctrl-C: stop the work, and go on to show what there is.
            if task := asyncio.current_task():
                task.uncancel()
            process.complain("stopping the run; press Ctrl-C again to quit at once")
            return await client.cancel_run((await creation).id)
