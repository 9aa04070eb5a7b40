"""Finds the first run of a chain of retries and rescores."""

from collections.abc import Iterable

from proctor.client.aio import AsyncClient
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.run_pb2 import Run


class Chains:
    def __init__(self, scheduler: AsyncClient, known: Iterable[Run] = ()) -> None:
        """The scheduler is asked only about the chains that lead out of the `known` runs."""
        self._scheduler = scheduler
        self._known = {run.id: run for run in known}
        self._firsts: dict[str, Run] = {}

    async def first(self, run: Run) -> Run:
        """Returns the oldest run of the chain that has not been deleted."""
        while run.source_run_id in self._known:
            run = self._known[run.source_run_id]
        if not run.source_run_id:
            return run
        if run.id not in self._firsts:
            # Only the store knows what a deleted run was a retry of.
            chain = [each async for each in self._scheduler.runs(RunFilter(related_to=run.id))]
            self._firsts |= {each.id: chain[-1] for each in chain}
        return self._firsts.get(run.id, run)
