import json
import subprocess

from proctor.v1.scheduler_pb2 import RescoreRunRequest
from tests.support.suites import python


def git(folder, *arguments):
    author = "-c", "user.name=author", "-c", "user.email=author@example.com"
    command = "git", *author, "-c", "commit.gpgsign=false", *arguments
    return subprocess.check_output(command, cwd=folder, text=True).strip()


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Change it")
    return git(folder, "rev-parse", "HEAD")


async def run_suite(services, name, agents=None, cases=1, **more):
    """Each case expects the answer `fine`."""
    listed = [
        {"id": f"c{n}", "input": str(n), "expect": "fine", "tags": [f"t{n}"]} for n in range(cases)
    ]
    if not agents:
        agents = [python("behaves_as_told")]
        agents[0].name = "bot"
    manifest = json.dumps({"description": name, "cases": listed})
    spec = await services.spec(agents, benchmark={"benchmark.yaml": manifest}, attempts=0, **more)
    spec.benchmark.name = name
    return (await services.run(spec))[0]


async def rescore(services, run, **more):
    started = await services.client.rescore_run(RescoreRunRequest(run_id=run.id, **more))
    return (await services.finish(started))[0]
