"""The pipelines that evaluate agents on tasks, and that validate the tasks themselves."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator

from google.protobuf.message import Message

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.kinds.task.selection import is_solved, selected
from proctor.scheduler.runs.journal import Journal, Subject
from proctor.scheduler.runs.pipeline import Pipeline, reference_of
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.run_pb2 import RUN_MODE_EVALUATE, RUN_MODE_RESCORE, RUN_MODE_VALIDATE, RunSpec
from proctor.v1.runner_pb2 import CheckTasksRequest, RunTaskRequest
from proctor.v1.scorer_pb2 import ScoreTaskRequest
from proctor.v1.trial_pb2 import SPECIMEN_SOUND, SPECIMEN_UNCHANGED, Trial


class TaskPipeline(Pipeline):
    max_score = 1.0
    trial_usd = 1
    concurrency = 4
    timeout_seconds = 0  # each task has its own
    defaults_to_reference = True
    selects_tasks = True

    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore) -> None:
        if spec.mode == RUN_MODE_RESCORE:
            raise BadInput(
                "a task is verified in the agent's sandbox, which is gone; run it again",
                field="spec.mode",
            )
        if spec.mode not in (RUN_MODE_EVALUATE, RUN_MODE_VALIDATE):
            raise BadInput("tasks take `proctor run` or `proctor validate`", field="spec.mode")
        if spec.extension.ListFields() or spec.testing.HasField("tester") or spec.HasField("judge"):
            raise BadInput("tasks have no extenders, tester or judge", field="spec")
        self._spec = spec
        self._tasks = {task.name: task for task in selected(benchmark.task.tasks, spec)}
        self._numbers = {task.name: n for n, task in enumerate(benchmark.task.tasks, start=1)}
        for task in self._tasks.values():
            task.chosen_reward = spec.reward
        for agent in spec.agents:
            if agent.HasField("reference"):
                if names := [name for name, task in self._tasks.items() if not is_solved(task)]:
                    raise BadInput(
                        f"there is no solution for {one_line(', '.join(names), limit=1000)}",
                        field="spec.agents",
                    )
                reference_of(agent, benchmark)
            elif not agent.HasField("script"):
                raise BadInput(
                    f"{agent.name} cannot work in a sandbox. A task takes a coding agent, such as "
                    "claude-code, codex or mini-swe-agent:MODEL, or a script",
                    field="spec.agents",
                )

    def agents_to_check(self) -> list[Agent]:
        return [agent for agent in self._spec.agents if agent.HasField("script")]

    def runner_checks(self) -> list[tuple[str, Message]]:
        agents = self.agents_to_check()
        return [("CheckTasks", CheckTasksRequest(tasks=self._tasks.values(), agents=agents))]

    def trials(self) -> Iterator[Trial]:
        # Data sets have hundreds of tags, and one that a single task has groups nothing.
        uses = Counter(tag for task in self._tasks.values() for tag in task.tags)
        plan = itertools.product(range(1, self._spec.repeats + 1), list(self._pairs()))
        for number, (repeat, (name, agent)) in enumerate(plan, start=1):
            yield Trial(
                number=number,
                agent=agent,
                repeat=repeat,
                case_id=name,
                case_number=self._numbers[name] if len(self._tasks) > 1 else 0,
                input=self._tasks[name].steps[0].instruction,
                tags=[tag for tag in self._tasks[name].tags if uses[tag] > 1],
                history_digest=hashlib.sha256(name.encode()).hexdigest()[:32],
            )

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        spec, task = self._spec, self._tasks[trial.case_id]
        agent = next(each for each in spec.agents if each.name == trial.agent)
        request = RunTaskRequest(
            task=task,
            agent=agent if agent.WhichOneof("kind") else None,
            timeout_seconds=spec.timeout_seconds,
            prices=spec.prices,
        )
        run = await journal.run_task(Subject.of(trial, spec, with_case=True), request)
        run.result.step_count = len(task.steps)
        scoring = ScoreTaskRequest(trial=trial, run=run, final_reward_only=task.final_reward_only)
        return await journal.calls.score_trial("ScoreTask", scoring)

    def _pairs(self) -> Iterator[tuple[str, str]]:
        return itertools.product(self._tasks, (agent.name for agent in self._spec.agents))


class ValidationPipeline(TaskPipeline):
    """Runs each task untouched and with its solution. A trial passes if its reward is right."""

    repeats = 2  # the fewest that can show a flaky task

    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore) -> None:
        del spec.agents[:]
        super().__init__(benchmark, spec, artifacts)
        spec.agents.add(name="untouched")
        if any(map(is_solved, self._tasks.values())):
            spec.agents.add(name="reference").reference.name = benchmark.default_reference

    def trials(self) -> Iterator[Trial]:
        for trial in super().trials():
            trial.specimen = SPECIMEN_SOUND if trial.agent == "reference" else SPECIMEN_UNCHANGED
            yield trial

    def _pairs(self) -> Iterator[tuple[str, str]]:
        for name, agent in super()._pairs():
            if agent != "reference" or is_solved(self._tasks[name]):
                yield name, agent
