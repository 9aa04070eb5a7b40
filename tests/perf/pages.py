"""How long the web pages take, with 1,000 runs and with 100,000 trials in each of two more."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp

from tests.perf.growth import fill
from tests.perf.measuring import environment
from tests.support.command import Proctor

RUNS, CASES = 1000, 50_000  # two agents answer each case


def addresses(before, after):
    run = f"/runs/{after}"
    return {
        "Runs": "/",
        "Runs, filtered": "/?benchmark=small&label=branch%3Dmain&since=7d&before=500",
        "A large run": run,
        "Its last page": f"{run}?from={CASES - 50}",
        "Its failed cases of one tag": f"{run}?failed=1&tag=group-3",
        "Its cases that differ": f"{run}?differs=1",
        "A search in it": f"{run}?q=item+49999",
        "A trial": f"{run}/trials/99999",
        "The next unreviewed failure": f"{run}/trials/50000/next?failed=1&unreviewed=1",
        "Two large runs, where they differ": f"{run}/compare?with={before}&differs=1",
        "Trend": "/trend?benchmark=small",
        "Leaderboard": "/leaderboard?benchmark=small",
    }


async def timings(url, pages):
    async def seconds(path, **query):
        start = time.monotonic()
        async with session.get(path, params=query) as response:
            page = await response.text()
        assert response.status == 200, page
        return time.monotonic() - start, "data-pending" in page

    found = []
    async with aiohttp.ClientSession(url) as session:
        await seconds("/sign-in")
        for name, path in pages.items():
            first, is_pending = await seconds(path)
            rest = (
                f", the rest {(await seconds(path, wait=1))[0]:.1f} s later" if is_pending else ""
            )
            again = statistics.median([(await seconds(path, wait=1))[0] for _ in range(5)])
            found.append((name, f"{first:.2f} s{rest}", f"{again:.2f} s"))
    return found


def rows(port):
    with tempfile.TemporaryDirectory() as folder, Proctor(Path(folder)) as proctor:
        large = fill("pages", folder, variables := environment(folder, port))
        server = proctor.serve("--http", "127.0.0.1:0", **variables)
        url = server.wait_for(r'"url": "(.*?)"')[1]
        return asyncio.run(timings(url, addresses(*large)))
