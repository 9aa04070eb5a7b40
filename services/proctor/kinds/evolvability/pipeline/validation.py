"""Validates a challenge's tests by running them on programs whose correct verdict is known."""

import dataclasses
import itertools
from collections.abc import Iterator

from google.protobuf.message import Message

from proctor.errors import BadInput
from proctor.kinds.evolvability.pipeline import requests
from proctor.scheduler.runs.journal import Journal, Subject
from proctor.scheduler.runs.pipeline import Pipeline
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import STAGE_BASE, STAGE_FEATURE, Benchmark
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.runner_pb2 import CheckImageRequest
from proctor.v1.scorer_pb2 import ScoreProgramRequest
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    SPECIMEN_BUGGY,
    SPECIMEN_SOUND,
    SPECIMEN_UNCHANGED,
    Trial,
)


@dataclasses.dataclass(frozen=True)
class _Program:
    trial: Trial
    digest: str
    update: int  # the last feature to be tested, which an "unchanged" program lacks


class ValidationPipeline(Pipeline):
    max_score = 1.0
    trial_usd = 1
    concurrency = 4
    timeout_seconds = 1800

    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore) -> None:
        self._spec, self._plan = spec, benchmark.evolvability.test_plan
        if not any(test.stage == STAGE_FEATURE for test in self._plan.tests):
            raise BadInput(
                "the benchmark has no test with 'stage: feature'", field="spec.benchmark"
            )
        if spec.testing.HasField("tester") and not any(t.browser.check for t in self._plan.tests):
            raise BadInput("the benchmark has no 'check' for a tester", field="spec.testing")
        self._programs = list(_stored_programs(benchmark))
        if not self._programs:
            raise BadInput("the benchmark has no stored program to test", field="spec.benchmark")
        del spec.agents[:]
        for name in dict.fromkeys(each.trial.agent for each in self._programs):
            spec.agents.add(name=name).reference.name = name.removeprefix("reference:")

    def agents_to_check(self) -> list[Agent]:
        return []

    def runner_checks(self) -> list[tuple[str, Message]]:
        app = self._plan.app
        return [("CheckImage", CheckImageRequest(app=app))] if app.HasField("image") else []

    def trials(self) -> Iterator[Trial]:
        plan = itertools.product(range(1, self._spec.repeats + 1), self._programs)
        for number, (repeat, program) in enumerate(plan, start=1):
            trial = Trial(number=number, repeat=repeat)
            trial.MergeFrom(program.trial)
            yield trial

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        subject = Subject.of(trial, self._spec, with_case=True)
        program = self._programs[(trial.number - 1) % len(self._programs)]
        request = self._request(program)
        if request.options.HasField("tester"):
            if trial.specimen == SPECIMEN_BUGGY:
                if (names := await self._tests_for_bug(program, subject, journal)) is None:
                    trial.outcome = OUTCOME_UNSCORED
                    trial.reason = "its scripts gave no verdict on which tests should find the bug"
                    return trial
                trial.should_fail.extend(names)
            for test in request.plan.tests:
                if test.browser.check:
                    test.browser.ClearField("script")
        trial.tests.CopyFrom(await journal.test_program(subject, request))
        if trial.number == 1:
            trial.passed_on_early_exit.extend(await self._try_early_exit(subject, journal))
        scoring = ScoreProgramRequest(trial=trial, test_only=True)
        return await journal.calls.score_trial("ScoreProgram", scoring)

    def _request(self, program: _Program) -> TestProgramRequest:
        request = requests.to_test(program.digest, self._plan, self._spec, program.update)
        request.lacks_feature = program.trial.specimen == SPECIMEN_UNCHANGED
        for test in request.plan.tests if request.lacks_feature else []:
            if test.update < program.update:  # earlier features are the base of the missing one
                test.stage = STAGE_BASE
        return request

    async def _tests_for_bug(
        self, program: _Program, subject: Subject, journal: Journal
    ) -> list[str] | None:
        """Returns the tests that should find a planted bug: those whose script or command does, or
        else those that have neither. Returns None if that could not be found out."""
        request = self._request(program)
        request.options.ClearField("tester")
        tests = request.plan.tests
        unscripted = [test.name for test in tests if not (test.command or test.browser.script)]
        if len(unscripted) == len(tests):
            return []
        subject = dataclasses.replace(
            subject, path=f"{subject.path}/scripts", title=f"{subject.title}, by its scripts"
        )
        report = await journal.test_program(subject, request)
        failed = [result.test for result in report.results if result.outcome == OUTCOME_FAILED]
        decided = {result.test for result in report.results if result.outcome != OUTCOME_UNSCORED}
        is_complete = report.outcome == OUTCOME_FAILED or len(decided) + len(unscripted) == len(
            tests
        )
        return failed or (unscripted if is_complete else None)

    async def _try_early_exit(self, subject: Subject, journal: Journal) -> list[str]:
        """Returns the command tests that pass on a program that immediately exits with 0."""
        if not (commands := [test for test in self._plan.tests if test.command]):
            return []
        request = TestProgramRequest(
            workspace_digest=self._programs[0].digest, plan=self._plan, exit_early=True
        )
        request.options.port = self._spec.testing.port
        request.plan.app.ClearField("start")
        del request.plan.tests[:]
        request.plan.tests.extend(commands)
        subject = dataclasses.replace(
            subject, path=f"{subject.path}/early-exit", title="an early exit, which should fail"
        )
        report = await journal.test_program(subject, request)
        return [result.test for result in report.results if result.outcome == OUTCOME_PASSED]


def _stored_programs(benchmark: Benchmark) -> Iterator[_Program]:
    def unchanged(agent: str, digest: str) -> _Program:
        return _Program(
            Trial(agent=agent, case_id="unchanged", specimen=SPECIMEN_UNCHANGED), digest, 1
        )

    seen, last = set(), len(benchmark.evolvability.update_prompts)
    for reference in benchmark.references:
        agent = f"reference:{reference.name}"
        if reference.workspace_digest not in seen:
            seen.add(reference.workspace_digest)
            yield unchanged(agent, reference.workspace_digest)
        for change in reference.changes:
            name = f"{change.name}, feature {change.update}" if last > 1 else change.name
            trial, update = Trial(agent=agent, case_id=name, specimen=SPECIMEN_SOUND), change.update
            if change.planted_bug:
                trial.specimen = SPECIMEN_BUGGY
            elif update < last:  # one test of the program also shows that it lacks the next feature
                trial.specimen, update = SPECIMEN_UNCHANGED, update + 1
            yield _Program(trial, change.workspace_digest, update)
    premade = benchmark.evolvability.premade_digest
    if premade and premade not in seen:
        yield unchanged("premade", premade)
