import contextlib
import json
from dataclasses import dataclass

import grpc

from proctor import host
from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from proctor.settings import SERVICES, Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_MODE_TEST, RUN_STATE_COMPLETED, RunSpec
from tests.support.folders import GREETER, PROMPTS, files

SUITE_SERVICES = [name for name in SERVICES if name != "tester"]


@contextlib.asynccontextmanager
async def embedded(home, services=SERVICES, **settings):
    async with (
        host.embedded(Settings(home=home, **settings), services) as address,
        open_channel(address) as channel,
    ):
        yield Services(AsyncClient(channel), channel)


@dataclass
class Services:
    client: AsyncClient
    channel: grpc.aio.Channel

    async def script(self, name, text):
        digest = await self.client.artifacts.put(text.encode())
        return Agent(name=name, script={"script_digest": digest})

    async def existing(self, program):
        digest = await self.client.artifacts.put_files(files(program))
        return Agent(existing={"workspace_digest": digest})

    async def spec(self, agents, extenders=(), benchmark=GREETER, attempts=1, **more):
        digest = await self.client.artifacts.put_files(files(benchmark))
        return RunSpec(
            benchmark={"name": "greeter", "digest": digest},
            agents=agents,
            extension={"extenders": extenders, "attempts": attempts},
            **more,
        )

    async def suite(self, cases, agents, **more):
        manifest = json.dumps({"cases": cases}, ensure_ascii=False)
        return await self.spec(agents, benchmark={"benchmark.yaml": manifest}, attempts=0, **more)

    async def finish(self, run):
        events = [event async for event in self.client.watch(run.id)]
        return events[-1].run_ended, [trial async for trial in self.client.trials(run.id)]

    async def run(self, spec):
        return await self.finish(await self.client.create_run(spec))

    async def trials(self, spec):
        ended, trials = await self.run(spec)
        assert ended.state == RUN_STATE_COMPLETED, ended
        return trials

    async def test(self, program, tests, more_files=None, options=None, **keys):
        """Tests a program. JSON is YAML too."""
        tests = [{"stage": "base", **test} for test in tests]
        manifest = json.dumps({"kind": "evolvability", "tests": tests, **keys})
        benchmark = {**PROMPTS, "benchmark.yaml": manifest, **(more_files or {})}
        agents = [await self.existing(program)]
        spec = await self.spec(agents, [], benchmark, mode=RUN_MODE_TEST, **(options or {}))
        (trial,) = await self.trials(spec)
        return trial.tests


@contextlib.asynccontextmanager
async def served(home, services=SUITE_SERVICES, **settings):
    """As `proctor serve` hosts them. Yields a function that connects with a token."""
    settings = Settings(home=home, **settings)
    absent = dict.fromkeys(SERVICES, f"unix:{home}/absent")
    async with contextlib.AsyncExitStack() as stack:
        address = await stack.enter_async_context(
            host.hosted(settings, services, "127.0.0.1:0", absent)
        )

        def connect(token=""):
            channel = open_channel(address, token)
            stack.push_async_callback(channel.close)
            return Services(AsyncClient(channel), channel)

        yield connect
