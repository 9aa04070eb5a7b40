"""The runners, testers and scorers that a scheduler knows."""

import contextlib
import random
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

import grpc

from proctor.errors import Unavailable
from proctor.rpc.status import calling
from proctor.scheduler.dispatch.pool import Pool
from proctor.tasks import together
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.runner_pb2 import CheckAgentRequest
from proctor.v1.runner_pb2_grpc import RunnerServiceStub
from proctor.v1.scorer_pb2 import CheckJudgeRequest, SummarizeRequest
from proctor.v1.scorer_pb2_grpc import ScorerServiceStub
from proctor.v1.step_pb2 import CancelStepsRequest
from proctor.v1.tester_pb2 import CheckTesterRequest
from proctor.v1.tester_pb2_grpc import TesterServiceStub
from proctor.v1.trial_pb2 import Summary

T = TypeVar("T")


class Workers:
    def __init__(
        self,
        addresses: Mapping[str, str],
        connect: Callable[[str, str], grpc.aio.Channel],
        retry_seconds: float,
    ) -> None:
        self.runners = Pool("runner", addresses["runner"], connect, RunnerServiceStub)
        self.testers = Pool("tester", addresses["tester"], connect, TesterServiceStub)
        self.scorers = Pool("scorer", addresses["scorer"], connect, ScorerServiceStub)
        self.retry_seconds = retry_seconds
        self._pools = self.runners, self.testers, self.scorers

    async def check(self, runner_checks: Iterable[tuple[str, object]], spec: RunSpec) -> None:
        """Raises NotReady if an agent or one of the run's other models cannot be used.

        An unavailable worker is skipped, and the run itself then finds any problem.
        """

        async def ask(pool: Pool, method: str, request: object) -> None:
            with contextlib.suppress(Unavailable):
                await ask_any(pool, method, request)

        # The checks run concurrently, so that a missing key is reported without waiting for a long
        # install.
        checks = [ask(self.runners, method, request) for method, request in runner_checks]
        if spec.HasField("user"):
            user = CheckAgentRequest(agent=Agent(model=spec.user))
            checks.append(ask(self.runners, "CheckAgent", user))
        if spec.HasField("judge"):
            checks.append(ask(self.scorers, "CheckJudge", CheckJudgeRequest(judge=spec.judge)))
        if spec.testing.HasField("tester"):
            request = CheckTesterRequest(tester=spec.testing.tester)
            checks.append(ask(self.testers, "CheckTester", request))
        await together(checks)

    async def summarize(self, parts: Iterable[SummarizeRequest]) -> list[Summary]:
        return list((await ask_any(self.scorers, "Summarize", iter(parts))).summaries)

    async def cancel(self, run_id: str) -> None:
        """Cancels a run's steps. An unreachable worker drops them after the grace period."""

        def cancel(stub: Any) -> Awaitable[object]:
            call: Awaitable[object] = stub.CancelSteps(
                CancelStepsRequest(run_id=run_id), timeout=30
            )
            return call

        await together(pool.ask_each(cancel) for pool in self._pools)

    async def aclose(self) -> None:
        await together(pool.aclose() for pool in self._pools)


async def ask_any(pool: Pool, method: str, request: object) -> Any:
    replica = random.choice(await pool.available())
    with pool.using(replica), calling(pool.name):
        return await getattr(replica.stub, method)(request)
