"""The pipeline of an evolvability benchmark."""

from collections.abc import Iterator

from google.protobuf.message import Message

from proctor.errors import BadInput
from proctor.kinds.evolvability.pipeline import requests
from proctor.kinds.evolvability.pipeline.attempts import Attempts
from proctor.kinds.evolvability.pipeline.extenders import plan_attempts
from proctor.loader.folder import PREMADE
from proctor.scheduler.runs.journal import Journal, Subject
from proctor.scheduler.runs.pipeline import Pipeline, one_task, reference_of
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.specs import agents_of
from proctor.tasks import together
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.run_pb2 import RUN_MODE_REFACTOR, RUN_MODE_RESCORE, RUN_MODE_TEST, RunSpec
from proctor.v1.runner_pb2 import CheckImageRequest
from proctor.v1.scorer_pb2 import ScoreProgramRequest
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Trial

_CONTROL = "premade (control)"
_FEWEST_FOR_A_GATE = 4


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
        if not self._challenge.initial_prompt and any(a.HasField("script") for a in spec.agents):
            raise BadInput(
                "the challenge has no initial-prompt.txt for an agent; add one, or use "
                "`proctor existing`",
                field="spec.benchmark",
            )
        if spec.extension.fail_if_worse:
            self._check_gate()
        self.max_score = float(self._challenge.max_points)

    def agents_to_check(self) -> list[Agent]:
        spec = self._spec
        agents = agents_of(spec)
        return [agent for agent in agents if agent.HasField("script")]

    def runner_checks(self) -> list[tuple[str, Message]]:
        if not (app := self._challenge.test_plan.app).HasField("image"):
            return super().runner_checks()
        return [("CheckImage", CheckImageRequest(app=app, agents=self.agents_to_check()))]

    def trials(self) -> Iterator[Trial]:
        for trial in one_task(self._benchmark.name, self._spec):
            trial.fixed_program = not self._agents[trial.agent].HasField("script")
            yield trial

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        subject = Subject.of(trial, self._spec)
        test_only = self._spec.mode == RUN_MODE_TEST

        program = await self._build(trial, subject, journal)
        if program:
            trial.tests.CopyFrom(await journal.test_program(subject, self._first_tests(program)))
        if trial.tests.outcome == OUTCOME_PASSED:
            attempts = Attempts(self._challenge, self._spec, journal, subject, trial.tests)
            for chain in await together(map(attempts.run, self._attempts[trial.agent])):
                trial.attempts.extend(chain)
        request = ScoreProgramRequest(trial=trial, test_only=test_only, refactored=self._refactors)
        return await journal.calls.score_trial("ScoreProgram", request)

    def _check_gate(self) -> None:
        spec, field = self._spec, "spec.extension.fail_if_worse"
        if not (spec.agents[1:] and any(agent.control for agent in spec.agents)):
            raise BadInput("--fail-if-worse needs a second program to compare", field=field)
        if spec.HasField("baseline"):
            raise BadInput("a run has one gate: --fail-if-worse or --baseline", field=field)
        for agent in spec.agents:
            repeats, planned = spec.repeats or 1, self._attempts[agent.name]
            samples = sum(1 if each.stored_changes else repeats for each in planned)
            if (repeats if agent.HasField("script") else samples) < _FEWEST_FOR_A_GATE:
                raise BadInput(
                    f"with under {_FEWEST_FOR_A_GATE} attempts on each program, no difference "
                    "could be shown; raise --attempts",
                    field=field,
                )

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
        challenge = self._challenge
        request = requests.to_work(
            agent, challenge.initial_prompt, "", challenge.test_plan, self._spec
        )
        if agent.HasField("reference"):
            request.stored_program.CopyFrom(reference_of(agent, self._benchmark))
        elif self._refactors:
            request.prompt = challenge.refactor_prompt
            request.workspace_digest = challenge.premade_digest
        build = await journal.run_agent(subject, request)
        trial.build.CopyFrom(build)
        trial.answer = build.stdout
        if build.stop_reason:
            trial.stop_reason = build.stop_reason
        if build.HasField("duration_seconds"):
            trial.latency_seconds = build.duration_seconds
        delivered = build.outcome == OUTCOME_PASSED and (build.changed or self._refactors)
        return build.workspace_digest if delivered else ""

    def _first_tests(self, program: str) -> TestProgramRequest:
        plan, options = self._challenge.test_plan, self._spec.testing
        if self._spec.mode != RUN_MODE_TEST:
            request = requests.to_test(program, plan, self._spec, update=0)
            request.stop_at_failure = not options.keep_going
            return request
        last = options.update or len(self._challenge.update_prompts)
        request = requests.to_test(program, plan, self._spec, last)
        request.options.stage = options.stage
        return request
