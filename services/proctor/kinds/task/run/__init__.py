"""The methods of RunnerService for tasks. Their code is imported only once a task needs it."""

from collections.abc import AsyncIterator

from proctor.rpc.server import Context
from proctor.runner.context import RunnerContext
from proctor.v1 import runner_pb2 as pb


class TaskRunner:
    def __init__(self, runner: RunnerContext) -> None:
        self._runner = runner

    def run_task(
        self, request: pb.RunTaskRequest, context: Context
    ) -> AsyncIterator[pb.RunTaskResponse]:
        from proctor.kinds.task.run.trial import TaskTrial

        trial = TaskTrial(self._runner, request)
        return self._runner.steps.attach(request.step, trial.run, pb.RunTaskResponse)

    async def check_tasks(
        self, request: pb.CheckTasksRequest, context: Context
    ) -> pb.CheckTasksResponse:
        from proctor.kinds.task.run.workplace import check

        await check(self._runner, request.tasks, request.agents)
        return pb.CheckTasksResponse()
