"""The requests that an evolvability run sends to the runner and the tester."""

from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import TestPlan
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.runner_pb2 import RunAgentRequest
from proctor.v1.tester_pb2 import TestProgramRequest


def to_work(
    agent: Agent, prompt: str, workspace: str, plan: TestPlan, spec: RunSpec
) -> RunAgentRequest:
    return RunAgentRequest(
        agent=agent,
        prompt=prompt,
        workspace_digest=workspace,
        timeout_seconds=spec.timeout_seconds,
        prices=spec.prices,
        port=spec.testing.port,
        app=plan.app,
    )


def to_test(program: str, plan: TestPlan, spec: RunSpec, update: int) -> TestProgramRequest:
    """Asks for the base tests, and those of each feature up to `update`."""
    request = TestProgramRequest(workspace_digest=program, plan=plan, options=spec.testing)
    request.options.ClearField("stage")
    del request.plan.tests[:]
    request.plan.tests.extend(test for test in plan.tests if test.update <= update)
    return request
