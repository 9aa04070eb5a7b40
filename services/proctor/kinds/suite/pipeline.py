"""The pipeline of a suite."""

import copy
import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Iterator

from proctor.display import one_line, suggestion
from proctor.errors import BadInput, Misconfigured, NoSpace, ProctorError
from proctor.kinds.suite.descriptions import needs_judge
from proctor.scheduler.runs.journal import Journal, Subject, recheck_path
from proctor.scheduler.runs.pipeline import Pipeline, reference_of
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.settings import MAX_ARGUMENT_BYTES
from proctor.specs import needs_sandbox, protocol_of
from proctor.v1.agent_pb2 import Agent, ScriptAgent
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.run_pb2 import RUN_MODE_EVALUATE, RUN_MODE_RESCORE, RunSpec
from proctor.v1.runner_pb2 import AskAgentRequest, RunChecksRequest
from proctor.v1.scorer_pb2 import ScoreAnswerRequest
from proctor.v1.suite_pb2 import Case, CheckResult, CheckResults
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED, Answer, Trial

_NOT_STORED = "no answer to this question is stored; `proctor retry` will ask for one"


class SuitePipeline(Pipeline):
    max_score = 1.0
    trial_usd = 0.01
    concurrency = 8
    timeout_seconds = 300
    defaults_to_reference = True
    simulates_users = True

    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore) -> None:
        # A parsed case takes several times the memory, and keeps the whole benchmark alive.
        self._cases = [case.SerializeToString() for case in benchmark.suite.cases]
        self._context, self._code = benchmark.suite.context, copy.copy(benchmark.suite.code)
        self._spec = spec
        is_existing = any(agent.HasField("existing") for agent in spec.agents)
        if is_existing or spec.mode not in (RUN_MODE_EVALUATE, RUN_MODE_RESCORE):
            raise BadInput("a suite has no program to test; use `proctor run`", field="spec.mode")
        if spec.testing.HasField("tester"):
            raise BadInput("a suite has no tester; it may have a --judge", field="spec.testing")
        if spec.extension.extenders or spec.extension.attempts:
            raise BadInput(
                "a suite has no extenders; to ask again, use --repeat", field="spec.extension"
            )
        self._agents = {agent.name: _runnable(agent, benchmark) for agent in spec.agents}
        self._system_prompts = {agent.name: agent.system_prompt for agent in spec.agents}
        self._numbers = _selected(benchmark, spec)
        self._questions = _question_keys(benchmark)
        for number in self._numbers:
            self._check(benchmark.suite.cases[number - 1])

    def agents_to_check(self) -> list[Agent]:
        return list(self._agents.values())

    def trials(self) -> Iterator[Trial]:
        plan = itertools.product(range(1, self._spec.repeats + 1), self._numbers, self._agents)
        for number, (repeat, case_number, agent) in enumerate(plan, start=1):
            case = Case.FromString(self._cases[case_number - 1])
            yield Trial(
                number=number,
                agent=agent,
                repeat=repeat,
                case_id=case.id,
                case_number=case_number,
                input=case.question.user.goal if case.question.user.opens else case.question.input,
                tags=case.tags,
                history_digest=_digest(_turns(case)) if _turns(case) else "",
            )

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        spec, case = self._spec, Case.FromString(self._cases[trial.case_number - 1])
        key = self._questions[trial.case_number - 1] + recheck_path(trial)
        step, agent = f"answer/{key}/{trial.repeat}/{trial.agent}", self._agents[trial.agent]
        subject = Subject.of(trial, spec, with_case=True)
        if spec.mode == RUN_MODE_RESCORE and not journal.has(step):
            answer = Answer(outcome=OUTCOME_UNSCORED, reason=_NOT_STORED)
        else:
            question = AskAgentRequest(
                agent=agent,
                question=case.question,
                timeout_seconds=spec.timeout_seconds,
                prices=spec.prices,
                needs_latency=any(e.HasField("max_latency_seconds") for e in case.expectations),
                user=spec.user if case.question.HasField("user") else None,
                code=self._code if self._code.tools_file else None,
            )
            answer = await journal.ask_agent(subject, step, question)
        request = ScoreAnswerRequest(
            trial=trial, case=case, answer=answer, judge=spec.judge, prices=spec.prices
        )
        if needs_judge(case):
            request.context = self._context
            if any(each.grounded for each in case.expectations):
                request.system_prompt = self._system_prompts[trial.agent]
        if answer.outcome == OUTCOME_PASSED and any(each.python for each in case.expectations):
            request.checks.CopyFrom(await self._run_checks(case, answer, subject, journal))
        trial = await journal.score_answer(request)
        # A model runs no code of its own, so it cannot have avoided a verdict on purpose.
        if agent.HasField("model"):
            trial.counts_as_zero = trial.lacks_cost = trial.lacks_tool_calls = False
        return trial

    async def _run_checks(
        self, case: Case, answer: Answer, subject: Subject, journal: Journal
    ) -> CheckResults:
        request = RunChecksRequest(code=self._code, case=case, answer=answer)
        try:
            return await journal.run_checks(subject, request)
        except (Misconfigured, NoSpace):
            raise
        except ProctorError as error:
            result = CheckResult(reason=f"the check could not be called: {error}")
            return CheckResults(results=dict.fromkeys(range(len(case.expectations)), result))

    def _check(self, case: Case) -> None:
        if needs_judge(case) and not self._spec.HasField("judge"):
            raise BadInput(
                f"the case '{case.id}' needs a judge: name a model with --judge", field="spec.judge"
            )
        is_asked = self._spec.mode != RUN_MODE_RESCORE
        if case.question.HasField("user") and is_asked and not self._spec.HasField("user"):
            raise BadInput(
                f"the case '{case.id}' has a simulated user: name a model with --user",
                field="spec.user",
            )
        for agent in self._agents.values():
            is_a2a = agent.HasField("http") and protocol_of(agent.http) == "a2a"
            if is_a2a and (case.question.history or case.question.system or agent.system_prompt):
                raise BadInput(
                    f"A2A cannot give {agent.name} a system prompt or the history of '{case.id}'; "
                    "write earlier messages of the user as 'turns'",
                    field="spec.agents",
                )
        texts = case.question.input, case.question.system, *case.question.later_inputs
        is_long = max(len(text.encode()) for text in texts) > MAX_ARGUMENT_BYTES
        if is_long and any(map(needs_sandbox, self._agents.values())):
            raise BadInput(
                f"the input of '{case.id}' is over {MAX_ARGUMENT_BYTES >> 10} KiB, "
                "which a script agent cannot take as an argument",
                field="spec.agents",
            )


def _runnable(agent: Agent, benchmark: Benchmark) -> Agent:
    if agent.HasField("reference"):
        stored = reference_of(agent, benchmark)
        script = ScriptAgent(
            script_digest=stored.script_digest, files_digest=stored.workspace_digest
        )
        return Agent(name=agent.name, script=script)
    if agent.HasField("model"):
        system = "\n\n".join(filter(None, (agent.system_prompt, benchmark.suite.context)))
        has_tools = bool(benchmark.suite.code.tools_file)
        return Agent(name=agent.name, model=agent.model, system_prompt=system, has_tools=has_tools)
    return agent


def _selected(benchmark: Benchmark, spec: RunSpec) -> list[int]:
    cases, wanted = benchmark.suite.cases, set(spec.tags)
    known = {tag for case in cases for tag in case.tags}
    for tag in wanted - known:
        hint = suggestion(tag, known)
        raise BadInput(f"no case has the tag '{one_line(tag)}'; {hint}", field="spec.tags")
    return [n for n, case in enumerate(cases, start=1) if not wanted or wanted & set(case.tags)]


def _turns(case: Case) -> list[list[str]]:
    """Returns all that a case asks, beside its first input."""
    question = case.question
    turns = [["system", question.system]] if question.system else []
    turns += [[turn.role, turn.content] for turn in question.history]
    turns += [["later", text] for text in question.later_inputs]
    user = question.user
    return [*turns, ["goal", user.goal, str(user.max_turns)]] if user.goal else turns


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _question_keys(benchmark: Benchmark) -> list[str]:
    """Keys each case by its question, so that a stored answer is found after cases are edited."""
    seen: Counter[str] = Counter()
    keys = []
    for case in benchmark.suite.cases:
        digest = _digest([_turns(case), case.question.input])
        seen[digest] += 1
        keys.append(f"{digest}-{seen[digest]}")
    return keys
