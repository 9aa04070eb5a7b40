"""Fills PROCTOR_HOME for the benchmark, with copies of a few real runs.

It is a program of its own, because a child's peak memory starts from that of its parent.
"""

import asyncio
import copy
import sys
from pathlib import Path

from proctor.rpc import logging
from proctor.settings import home_folder
from tests.perf.growth import POOLED_RUNS, POOLED_TRIALS
from tests.perf.pages import CASES, RUNS
from tests.support.services import SUITE_SERVICES, embedded
from tests.support.stored_runs import open_store, store_copy

AGENTS = ["openai:gpt-6-luna", "openai:gpt-6.1-sol"]


async def real_run(name, cases, every):
    """One case in `every` fails. The run is made in a home of its own."""
    rows = (
        f"case-{n},What is item {n}?,{'never' if n % every == 0 else 'Hello'},group-{n % 10}"
        for n in range(cases)
    )
    (path := Path(f"{name}.csv")).write_text("\n".join(["id,input,expected,tags", *rows]))
    async with embedded(Path("originals").resolve(), SUITE_SERVICES) as services:
        labels = {"commit": f"{every:07x}", "branch": "main"}
        return await services.finish(await services.client.start(path, AGENTS, labels=labels))


def repeated(trials, cases):
    """Yields the trials again and again, as those of new cases."""
    for position in range(cases * len(AGENTS)):
        trial, n = copy.copy(trials[position % len(trials)]), position // len(AGENTS)
        trial.number, trial.case_number, trial.case_id = position + 1, n + 1, f"case-{n}"
        trial.input = f"What is item {n}?"
        yield trial


async def for_pages(store):
    """Prints the ids of the two large runs."""
    run, trials = await real_run("small", 5, 5)
    for commit in range(RUNS):
        run.spec.labels["commit"] = f"{commit:07x}"
        await store_copy(store, run, trials)
    for every in 7, 9:
        run, trials = await real_run("large", every * 10, every)
        run.trial_count = CASES * len(AGENTS)
        print(await store_copy(store, run, repeated(trials, CASES)))


async def for_leaderboard(store):
    run, trials = await real_run("pooled", POOLED_TRIALS // len(AGENTS), 5)
    for _ in range(POOLED_RUNS):
        await store_copy(store, run, trials)


async def main(part):
    async with open_store(home_folder()) as store:
        await {"pages": for_pages, "leaderboard": for_leaderboard}[part](store)


if __name__ == "__main__":
    logging.configure("warning")
    asyncio.run(main(sys.argv[1]))
