"""Carries out the attempts on one program, each through all of the challenge's features."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from proctor.kinds.evolvability.pipeline import requests
from proctor.kinds.evolvability.pipeline.extenders import PlannedAttempt
from proctor.scheduler.dispatch.calls import add_recordings
from proctor.scheduler.runs.journal import Journal, Subject
from proctor.v1.benchmark_pb2 import Evolvability
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.scorer_pb2 import ScoreAttemptRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED, Attempt, TestReport


@dataclass
class _Siblings:
    """The attempts at one feature. The tester model works on one at a time until one passes, so
    that the rest can replay what it did there."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    passed: list[TestReport] = field(default_factory=list)


class Attempts:
    def __init__(
        self,
        challenge: Evolvability,
        spec: RunSpec,
        journal: Journal,
        trial: Subject,
        base: TestReport,
    ) -> None:
        self._challenge, self._spec, self._journal = challenge, spec, journal
        self._trial, self._base = trial, base
        self._siblings: dict[int, _Siblings] = defaultdict(_Siblings)

    async def run(self, planned: PlannedAttempt) -> list[Attempt]:
        """Returns an attempt for each feature. Each starts from the code that the last one left."""
        attempts: list[Attempt] = []
        passed, broken = [self._base], None
        for update in range(1, len(self._challenge.update_prompts) + 1):
            subject = self._subject(planned, update)
            attempt = Attempt(agent=planned.extender.name, number=planned.number, update=update)
            attempt.stored_change = str(planned) if planned.stored_changes else ""
            if not broken:
                await self._extend(attempt, planned, passed, subject)
            scoring = ScoreAttemptRequest(
                attempt=attempt,
                before_digest=passed[-1].workspace_digest,
                max_points=self._challenge.max_points,
                broken=broken,
            )
            attempts.append(attempt := await self._journal.score_attempt(subject, scoring))
            attempt.update = update  # a step that an older version recorded lacks it
            if attempt.outcome == OUTCOME_PASSED:
                passed.append(attempt.tests)
            else:
                broken = broken or attempt
        return attempts

    def _subject(self, planned: PlannedAttempt, update: int) -> Subject:
        path = f"{self._trial.path}/attempt-{planned.position}"
        title = f"{self._trial.title} + {planned}"
        if self._challenge.update_prompts[1:]:
            path, title = f"{path}/update-{update}", f"{title}, feature {update}"
        return Subject(self._trial.trial, path, title)

    async def _extend(
        self, attempt: Attempt, planned: PlannedAttempt, passed: list[TestReport], subject: Subject
    ) -> None:
        """`passed` are the reports on the earlier versions of this attempt's code."""
        challenge, position = self._challenge, attempt.update - 1
        request = requests.to_work(
            planned.extender,
            challenge.update_prompts[position],
            passed[-1].workspace_digest,
            challenge.test_plan,
            self._spec,
        )
        if planned.stored_changes:
            request.stored_change.CopyFrom(planned.stored_changes[position])
        attempt.build.CopyFrom(await self._journal.run_agent(subject, request))
        # Even if the extender exited with an error, the files that it left are tested.
        if not attempt.build.workspace_digest or attempt.build.outcome == OUTCOME_UNSCORED:
            return
        siblings = self._siblings[attempt.update]
        if self._spec.testing.HasField("tester"):
            async with siblings.turn:
                if not siblings.passed:
                    await self._test(attempt, passed, subject)
                    return
        await self._test(attempt, passed, subject)

    async def _test(self, attempt: Attempt, passed: list[TestReport], subject: Subject) -> None:
        program, siblings = attempt.build.workspace_digest, self._siblings[attempt.update]
        request = requests.to_test(program, self._challenge.test_plan, self._spec, attempt.update)
        request.stop_at_failure = not self._spec.testing.keep_going
        # Later recordings replace earlier ones. The attempt's own are the likeliest to fit, except
        # for the base program's, which a sibling has already brought up to date.
        for report in (passed[0], *siblings.passed, *passed[1:]):
            add_recordings(request, report)
        attempt.tests.CopyFrom(await self._journal.test_program(subject, request))
        if attempt.tests.outcome == OUTCOME_PASSED:
            siblings.passed.append(attempt.tests)
