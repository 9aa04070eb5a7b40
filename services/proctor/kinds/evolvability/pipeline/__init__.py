"""The pipeline of an evolvability benchmark."""

from collections.abc import Iterator

from proctor.errors import BadInput
from proctor.kinds.evolvability.pipeline.extenders import PlannedAttempt, plan_attempts
from proctor.loader.folder import PREMADE
from proctor.scheduler.dispatch.calls import add_recordings
from proctor.scheduler.runs.journal import Journal, Subject
from proctor.scheduler.runs.pipeline import Pipeline, one_task, reference_of
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.tasks import together
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import STAGE_BASE, STAGE_UNSPECIFIED, Benchmark, Stage
from proctor.v1.run_pb2 import RUN_MODE_REFACTOR, RUN_MODE_RESCORE, RUN_MODE_TEST, RunSpec
from proctor.v1.runner_pb2 import RunAgentRequest
from proctor.v1.scorer_pb2 import ScoreAttemptRequest, ScoreProgramRequest
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED, Attempt, TestReport, Trial

_CONTROL = "premade (control)"


class EvolvabilityPipeline(Pipeline):
    trial_usd = 10
    concurrency = 4
    timeout_seconds = 1800

    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore) -> None:
        self._benchmark, self._challenge, self._spec = benchmark, benchmark.evolvability, spec
        if spec.tags or spec.mode == RUN_MODE_RESCORE:
            raise BadInput("a challenge has no tags, and no answers to rescore", field="spec")
        self._refactors = spec.mode == RUN_MODE_REFACTOR
        if self._refactors:
            self._add_control()
        self._agents = {agent.name: agent for agent in spec.agents}
        self._attempts = plan_attempts(benchmark, spec, artifacts)
        self.max_score = float(self._challenge.max_points)

    def agents_to_check(self) -> list[Agent]:
        spec = self._spec
        agents = *spec.agents, *spec.extension.extenders, *spec.extension.default_extenders
        return [agent for agent in agents if agent.HasField("script")]

    def trials(self) -> Iterator[Trial]:
        return one_task(self._benchmark.name, self._spec)

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        subject = Subject.of(trial, self._spec)
        test_only = self._spec.mode == RUN_MODE_TEST

        program = await self._build(trial, subject, journal)
        if program:
            stage = self._spec.testing.stage if test_only else STAGE_BASE
            trial.tests.CopyFrom(await journal.test_program(subject, self._tests(program, stage)))
        if trial.tests.outcome == OUTCOME_PASSED:
            attempts = await together(
                self._attempt(planned, trial.tests, subject, journal)
                for planned in self._attempts[trial.agent]
            )
            trial.attempts.extend(attempts)
        request = ScoreProgramRequest(trial=trial, test_only=test_only, refactored=self._refactors)
        return await journal.calls.score_trial("ScoreProgram", request)

    def _add_control(self) -> None:
        if not (premade := self._challenge.premade_digest):
            raise BadInput(f"the benchmark has no {PREMADE}/ to refactor", field="spec.benchmark")
        if not any(agent.control for agent in self._spec.agents):
            if any(agent.name == _CONTROL for agent in self._spec.agents):
                raise BadInput(
                    f"the name '{_CONTROL}' is reserved for the control; rename that agent",
                    field="spec.agents",
                )
            self._spec.agents.add(name=_CONTROL, control=True).existing.workspace_digest = premade

    async def _build(self, trial: Trial, subject: Subject, journal: Journal) -> str:
        """Returns the digest of the program's snapshot, or "" if there is no program to test."""
        agent = self._agents[trial.agent]
        if agent.HasField("existing"):
            return agent.existing.workspace_digest
        request = self._task(agent, self._challenge.initial_prompt)
        if agent.HasField("reference"):
            request.stored_program.CopyFrom(reference_of(agent, self._benchmark))
        elif self._refactors:
            request.prompt = self._challenge.refactor_prompt
            request.workspace_digest = self._challenge.premade_digest
        build = await journal.run_agent(subject, request)
        trial.build.CopyFrom(build)
        trial.answer = build.stdout
        if build.stop_reason:
            trial.stop_reason = build.stop_reason
        if build.HasField("duration_seconds"):
            trial.latency_seconds = build.duration_seconds
        delivered = build.outcome == OUTCOME_PASSED and (build.changed or self._refactors)
        return build.workspace_digest if delivered else ""

    async def _attempt(
        self, planned: PlannedAttempt, base: TestReport, trial: Subject, journal: Journal
    ) -> Attempt:
        program = base.workspace_digest
        subject = Subject(
            trial.trial, f"{trial.path}/attempt-{planned.position}", f"{trial.title} + {planned}"
        )
        attempt = Attempt(agent=planned.extender.name, number=planned.number)
        request = self._task(planned.extender, self._challenge.update_prompt, program)
        if planned.stored_change:
            request.stored_change.CopyFrom(planned.stored_change)
            attempt.stored_change = planned.stored_change.name
        build = await journal.run_agent(subject, request)
        attempt.build.CopyFrom(build)
        # Even if the extender exited with an error, the files that it left are tested.
        if build.workspace_digest and build.outcome != OUTCOME_UNSCORED:
            all_tests = self._tests(build.workspace_digest, STAGE_UNSPECIFIED)
            add_recordings(all_tests, base)
            attempt.tests.CopyFrom(await journal.test_program(subject, all_tests))
        scoring = ScoreAttemptRequest(
            attempt=attempt, before_digest=program, max_points=self._challenge.max_points
        )
        return await journal.score_attempt(subject, scoring)

    def _task(self, agent: Agent, prompt: str, workspace: str = "") -> RunAgentRequest:
        return RunAgentRequest(
            agent=agent,
            prompt=prompt,
            workspace_digest=workspace,
            timeout_seconds=self._spec.timeout_seconds,
            prices=self._spec.prices,
            port=self._spec.testing.port,
        )

    def _tests(self, program: str, stage: Stage.ValueType) -> TestProgramRequest:
        request = TestProgramRequest(
            workspace_digest=program, plan=self._challenge.test_plan, options=self._spec.testing
        )
        request.options.stage = stage
        return request
