"""Stores a run of each kind in this version's format, unless that format has its samples."""

import asyncio
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from proctor import loader
from proctor.scheduler.storage.tables import REVISION
from proctor.v1.agent_pb2 import Agent
from tests.support.command import ROOT
from tests.support.folders import BUILDS, EXTENDS
from tests.support.provider import MINI, Say, scripted_provider, verdict
from tests.support.services import embedded
from tests.support.storage import postgres_server

SAMPLES = Path(__file__).with_name("samples")


async def fill(home, **settings):
    rubric = loader.read(ROOT / "services/proctor/kinds/rubric/starter").files
    cases = [{"input": "hi", "expect": {"judge": "Greets"}}, {"input": "ho", "expect": "bye"}]
    async with embedded(home, **settings) as services:
        builds, extends = await services.script("a", BUILDS), await services.script("b", EXTENDS)
        for spec in (
            await services.suite(cases, [Agent(model=MINI)], judge=MINI),
            await services.spec([Agent(reference={})], [], rubric, attempts=0, judge=MINI),
            await services.spec([builds], [extends]),
        ):
            run, _ = await services.run(spec)
            (home / f"{run.id}.json").write_text(await services.client.report(run.id, "json"))


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def make(storage, url=""):
    if (target := SAMPLES / f"{REVISION}-{storage}.tar.xz").exists():
        return
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(fill(Path(home), database_url=url))
        if url:
            subprocess.check_call(["pg_dump", "-Fc", "-Z0", "--file", f"{home}/proctor.dump", url])
        with tarfile.open(target, "w:xz") as tar:
            tar.add(home, ".", filter=without_owner)


if __name__ == "__main__":
    with scripted_provider() as provider, postgres_server() as postgres:
        provider.otherwise = lambda request: verdict("yes") if request.is_judging else Say()
        os.environ |= provider.variables
        make("sqlite")
        make("postgres", postgres.new_database())
