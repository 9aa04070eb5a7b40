"""Validates a challenge's tests by running them on programs whose correct verdict is known."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator

from proctor.errors import BadInput
from proctor.scheduler.runs.journal import Journal, Subject
from proctor.scheduler.runs.pipeline import Pipeline
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import STAGE_FEATURE, Benchmark
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.scorer_pb2 import ScoreProgramRequest
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import (
    OUTCOME_PASSED,
    SPECIMEN_BUGGY,
    SPECIMEN_SOUND,
    SPECIMEN_UNCHANGED,
    Trial,
)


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
        if spec.testing.HasField("tester"):
            with_checks = [test.browser for test in self._plan.tests if test.browser.check]
            if not with_checks:
                raise BadInput("the benchmark has no 'check' for a tester", field="spec.testing")
            for test in with_checks:
                test.ClearField("script")
        self._programs = list(_stored_programs(benchmark))
        if not self._programs:
            raise BadInput("the benchmark has no stored program to test", field="spec.benchmark")
        del spec.agents[:]
        for name in dict.fromkeys(trial.agent for trial, _ in self._programs):
            spec.agents.add(name=name).reference.name = name.removeprefix("reference:")

    def agents_to_check(self) -> list[Agent]:
        return []

    def trials(self) -> Iterator[Trial]:
        plan = itertools.product(range(1, self._spec.repeats + 1), self._programs)
        for number, (repeat, (known, _)) in enumerate(plan, start=1):
            trial = Trial(number=number, repeat=repeat)
            trial.MergeFrom(known)
            yield trial

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        subject = Subject.of(trial, self._spec, with_case=True)
        request = TestProgramRequest(
            workspace_digest=self._programs[(trial.number - 1) % len(self._programs)][1],
            plan=self._plan,
            options=self._spec.testing,
            lacks_feature=trial.specimen == SPECIMEN_UNCHANGED,
        )
        request.options.ClearField("stage")
        trial.tests.CopyFrom(await journal.test_program(subject, request))
        if trial.number == 1:
            trial.passed_on_early_exit.extend(await self._try_early_exit(subject, journal))
        scoring = ScoreProgramRequest(trial=trial, test_only=True)
        return await journal.calls.score_trial("ScoreProgram", scoring)

    async def _try_early_exit(self, subject: Subject, journal: Journal) -> list[str]:
        """Returns the command tests that pass on a program that immediately exits with 0."""
        if not (commands := [test for test in self._plan.tests if test.command]):
            return []
        request = TestProgramRequest(
            workspace_digest=self._programs[0][1], plan=self._plan, exit_early=True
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


def _stored_programs(benchmark: Benchmark) -> Iterator[tuple[Trial, str]]:
    """Yields a trial for each stored program, with the digest of the program's snapshot."""
    unchanged = functools.partial(Trial, case_id="unchanged", specimen=SPECIMEN_UNCHANGED)
    seen = set()
    for reference in benchmark.references:
        agent = f"reference:{reference.name}"
        if reference.workspace_digest not in seen:
            seen.add(reference.workspace_digest)
            yield unchanged(agent=agent), reference.workspace_digest
        for change in reference.changes:
            specimen = SPECIMEN_BUGGY if change.planted_bug else SPECIMEN_SOUND
            trial = Trial(agent=agent, case_id=change.name, specimen=specimen)
            yield trial, change.workspace_digest
    premade = benchmark.evolvability.premade_digest
    if premade and premade not in seen:
        yield unchanged(agent="premade"), premade
