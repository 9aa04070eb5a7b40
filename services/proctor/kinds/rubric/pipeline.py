"""The pipeline of a rubric."""

import dataclasses
import hashlib
import string
from collections.abc import Iterator, Sequence
from pathlib import Path

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.scheduler.runs.journal import Journal, Subject
from proctor.scheduler.runs.pipeline import Pipeline, one_task, reference_of
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.specs import needs_sandbox
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import Benchmark, TestPlan
from proctor.v1.review_pb2 import Review
from proctor.v1.rubric_pb2 import Rubric, Sheet
from proctor.v1.run_pb2 import RUN_MODE_EVALUATE, RUN_MODE_RESCORE, RunSpec
from proctor.v1.runner_pb2 import AskAgentRequest, RunAgentRequest
from proctor.v1.scorer_pb2 import MeasureResponseRequest, ScoreResponseRequest
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Answer,
    TestReport,
    Trial,
)

_NOT_STORED = "no response to this task is stored; `proctor retry` will ask for one"
_SELF_REPORT = string.Template(Path(__file__).with_name("self-report.txt").read_text())


class RubricPipeline(Pipeline):
    max_score = 10.0
    trial_usd = 1
    concurrency = 4
    timeout_seconds = 1800
    grades_responses = True

    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore) -> None:
        self._name, self._rubric, self._spec = benchmark.name, benchmark.rubric, spec
        is_existing = any(agent.HasField("existing") for agent in spec.agents)
        if is_existing or spec.mode not in (RUN_MODE_EVALUATE, RUN_MODE_RESCORE):
            raise BadInput("a rubric takes `proctor run` or `proctor grade`", field="spec.mode")
        if spec.tags or spec.extension.ListFields() or spec.testing.HasField("tester"):
            raise BadInput("a rubric has no tags, extenders or tester", field="spec")
        self._agents = {agent.name: agent for agent in spec.agents}
        self._stored_responses: dict[str, str] = {}
        for agent in spec.agents:
            if agent.HasField("reference"):
                self._stored_responses[agent.name] = reference_of(agent, benchmark).response
            elif agent.HasField("pasted"):
                self._stored_responses[agent.name] = _pasted(agent, artifacts)
        self._self_report = _self_report_prompt(self._rubric) if spec.self_report else ""

    def agents_to_check(self) -> list[Agent]:
        return [agent for name, agent in self._agents.items() if name not in self._stored_responses]

    def trials(self) -> Iterator[Trial]:
        return one_task(self._name, self._spec)

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        spec, rubric, subject = self._spec, self._rubric, Subject.of(trial, self._spec)
        answer = await self._respond(trial, subject, journal)
        trial = await journal.calls.score_trial(
            "MeasureResponse",
            MeasureResponseRequest(
                trial=trial,
                answer=answer,
                rubric=rubric,
                system_prompt=self._agents[trial.agent].system_prompt,
                self_report_prompt=self._self_report,
            ),
        )
        if trial.outcome:  # the scorer found nothing to grade
            return trial
        if rubric.probe_command:
            trial.tests.CopyFrom(await self._probe(trial.rubric.workspace_digest, subject, journal))
        trial = await journal.calls.score_trial(
            "ScoreResponse",
            ScoreResponseRequest(
                trial=trial,
                rubric=rubric,
                judge=spec.judge if spec.HasField("judge") else None,
                marks=[mark for mark in spec.sheet.marks if mark.response == trial.rubric.key],
                prices=spec.prices,
                step=journal.calls.step_id("score", trial.number),
            ),
        )
        # A model can avoid a verdict only by writing code that breaks the probe.
        was_probed = trial.rubric.observations or not rubric.probe_command
        if was_probed and self._agents[trial.agent].HasField("model"):
            trial.counts_as_zero = False
        return trial

    @classmethod
    def check_sheet(cls, sheet: Sheet, run_id: str, trials: Sequence[Trial]) -> None:
        criteria = {
            trial.rubric.key: [
                each.name for one in trial.rubric.dimensions for each in one.criteria
            ]
            for trial in trials
        }
        for mark in sheet.marks:
            if not (known := criteria.get(mark.response)):
                key = one_line(mark.response)
                raise BadInput(
                    f"run {run_id} has no response {key}; is this its sheet?", field="sheet"
                )
            if mark.criterion not in known:
                hint = suggestion(mark.criterion, known)
                raise BadInput(f"there is no criterion '{mark.criterion}'; {hint}", field="sheet")

    @classmethod
    def reviews_from(cls, sheet: Sheet, run_id: str, trials: Sequence[Trial]) -> list[Review]:
        cls.check_sheet(sheet, run_id, trials)
        return [
            Review(
                trial=trial.number,
                criterion=mark.criterion,
                verdict=OUTCOME_PASSED if mark.holds else OUTCOME_FAILED,
                note=mark.reason,
                author=sheet.evaluator,
            )
            for mark in sheet.marks
            for trial in trials
            if trial.rubric.key == mark.response
        ]

    async def _respond(self, trial: Trial, subject: Subject, journal: Journal) -> Answer:
        if trial.agent in self._stored_responses:
            return Answer(outcome=OUTCOME_PASSED, text=self._stored_responses[trial.agent])
        spec, agent = self._spec, self._agents[trial.agent]
        prompt = self._rubric.task + self._self_report
        subject = _keyed_by_input(subject, prompt.encode())
        step, seconds = f"{subject.path}/agent", spec.timeout_seconds
        if spec.mode == RUN_MODE_RESCORE and not journal.has(step):
            return Answer(outcome=OUTCOME_UNSCORED, reason=_NOT_STORED)
        if not needs_sandbox(agent):
            question = AskAgentRequest(agent=agent, timeout_seconds=seconds, prices=spec.prices)
            question.question.input, question.needs_trajectory = prompt, True
            return await journal.ask_agent(subject, step, question)
        task = RunAgentRequest(
            agent=agent,
            prompt=prompt,
            timeout_seconds=seconds,
            prices=spec.prices,
            prints_answer=True,
        )
        trial.build.CopyFrom(build := await journal.run_agent(subject, task))
        return Answer(
            outcome=build.outcome,
            reason=f"the agent {build.reason}" if build.outcome == OUTCOME_FAILED else build.reason,
            text=build.stdout,
            latency_seconds=build.duration_seconds if build.HasField("duration_seconds") else None,
            spend=build.spend,
            abandoned_cost_usd=build.abandoned_cost_usd,
            transcript_digest=build.transcript_digest,
            stop_reason=build.stop_reason,
            counts_as_zero=build.counts_as_zero,
        )

    async def _probe(self, program: str, subject: Subject, journal: Journal) -> TestReport:
        rubric = self._rubric
        request = TestProgramRequest(workspace_digest=program, plan=TestPlan(is_probe=True))
        request.plan.files_digest = rubric.files_digest
        request.plan.tests.add(
            name="probes",
            command=rubric.probe_command,
            isolated=rubric.probe_isolated,
            timeout_seconds=rubric.probe_timeout_seconds,
        )
        subject = _keyed_by_input(subject, request.SerializeToString(deterministic=True))
        return await journal.test_program(subject, request)


def _keyed_by_input(subject: Subject, given: bytes) -> Subject:
    """Adds a hash of a step's input to its path, so a rescore reuses it only for the same input."""
    path = f"{subject.path}/{hashlib.sha256(given).hexdigest()[:16]}"
    return dataclasses.replace(subject, path=path)


def _pasted(agent: Agent, artifacts: ArtifactStore) -> str:
    data = artifacts.get(agent.pasted.text_digest, "spec.agents")
    if len(data) > 1 << 20:
        raise BadInput(f"the response '{agent.name}' is over 1 MiB", field="spec.agents")
    return data.decode(errors="replace")


def _self_report_prompt(rubric: Rubric) -> str:
    lines = [f"{each.name}: <0 to 10. {each.description}>" for each in rubric.dimensions]
    weights = ", ".join(f"{each.name} {each.weight:g}" for each in rubric.dimensions)
    return "\n\n" + _SELF_REPORT.substitute(dimensions="\n".join(lines), weights=weights)
