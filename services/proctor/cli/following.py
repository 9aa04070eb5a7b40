"""Sees a new run through to its result."""

import asyncio
import contextlib
import math
import sys
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proctor.cli import process, progress, results
from proctor.cli.evidence import prepare_folder
from proctor.client import AsyncClient
from proctor.errors import BadInput
from proctor.messages import as_json
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import Run


@dataclass(frozen=True)
class Ending:
    json: bool
    fail_under: float | None = None
    evidence: Path | None = None
    detach: bool = False

    def check(self, server: str | None) -> None:
        if self.detach and not server:
            raise BadInput("--detach needs a server: start `proctor serve`, and pass --server")
        if self.detach and (self.evidence or self.fail_under is not None):
            raise BadInput("--detach leaves before --fail-under or --playwright-out-dir can apply")
        if self.fail_under is not None and math.isnan(self.fail_under):
            raise BadInput("--fail-under takes a number")
        if self.evidence:
            prepare_folder(self.evidence)


async def see_through(client: AsyncClient, start: Coroutine[Any, Any, Run], ending: Ending) -> int:
    creation = asyncio.create_task(start)
    with contextlib.redirect_stdout(sys.stderr):  # a Python agent may print
        try:
            run = await asyncio.shield(creation)
            if not ending.detach:
                await progress.show(client, run.id)
        except asyncio.CancelledError:
            # Ctrl-C: stop the work, and go on to show what there is.
            if task := asyncio.current_task():
                task.uncancel()
            process.complain("stopping the run; press Ctrl-C again to quit at once")
            run = await client.cancel_run((await creation).id)
    if ending.detach:
        print(as_json(Report(run=run)) if ending.json else f"{run.id}\n", end="")
        return process.DONE
    return await results.present(client, run.id, ending.json, ending.fail_under, ending.evidence)
