"""The tester agent for one program: its loop of model calls, its limits and its spend."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2

from proctor.display import one_line, plural
from proctor.errors import BadInput, BudgetSpent
from proctor.messages import describe_stop, dollars
from proctor.models.calls import Completion, complete
from proctor.models.conversation import Conversation
from proctor.models.providers.provider import Provider
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.steps import charge
from proctor.tester.model.browser_tools import BrowserTools
from proctor.tester.model.tools import as_node, definitions
from proctor.trajectories.recorder import Recorder
from proctor.trajectories.transcript import transcript
from proctor.v1.benchmark_pb2 import BrowserTest
from proctor.v1.model_pb2 import STOP_REASON_FILTERED, STOP_REASON_REFUSED, Spend
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import (
    METHOD_REPLAY,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Recording,
    StateMap,
    TestReport,
)
from proctor_supervisor import awake

_PROMPTS = jinja2.Environment(
    loader=jinja2.PackageLoader("proctor.tester.model", "prompts"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_CALL_SECONDS = 300
_WARN_AT_STEPS_LEFT = 5
_MAX_CONTROLS = 8


class NoVerdict(Exception):
    pass


class TesterAgent:
    def __init__(
        self, request: TestProgramRequest, provider: Provider, artifacts: Artifacts
    ) -> None:
        self._request, self._limits = request, request.plan.tester_limits
        self._provider, self._artifacts = provider, artifacts
        self._spends: list[Spend] = []
        self._calls = 0
        self._had_outage, self._is_out_of_budget = False, request.out_of_budget
        self._states: list[StateMap] = []
        self._discovery_transcript = ""
        self._actions: dict[str, list[str]] = {}  # by the name of a result, those of its first try

    @property
    def can_continue(self) -> bool:
        return not (self._had_outage or self._is_out_of_budget)

    def found(self, state: str) -> StateMap:
        return next((each for each in self._states if each.state == state), StateMap())

    async def discover(self, states: Sequence[str], tools: BrowserTools) -> str:
        """Finds the controls that change `states`. Returns why it did not finish, or ""."""

        def report(arguments: Any) -> None:
            self._states = _read_states(arguments, states)

        earlier = _listed(self._request.discovered, tools)
        task = _prompt("discovery", states=states, most=_MAX_CONTROLS, earlier=earlier)
        episode = _Episode(task, "report", report)
        problem = await self._converse(episode, tools)
        self._discovery_transcript = await self._store_transcript(episode)
        return problem

    async def carry_out(
        self, test: BrowserTest, control: str, confirming: bool, tools: BrowserTools
    ) -> None:
        """Carries out the test's check, and fills in `tools.result`.

        A second opinion gets the first one's actions, but nothing of what it expected or concluded.
        """
        result = tools.result
        actions = self._actions.get(result.name, []) if confirming else []
        task = _prompt(
            "check",
            test=test,
            control=control and tools.delimited(control),
            found=_listed([self.found(test.per_control)] if control else self._states, tools),
            actions=actions and tools.delimited("\n".join(actions)),
        )
        episode = _Episode(task, "finish", tools.finish)
        if problem := await self._converse(episode, tools):
            result.outcome, result.reason = OUTCOME_UNSCORED, problem
        result.transcript_digest = await self._store_transcript(episode)
        if not confirming:
            self._actions[result.name] = tools.actions
        # A pass that overturned a failure is too doubtful to be repeated without a model.
        is_reusable_pass = result.outcome == OUTCOME_PASSED and not confirming
        if tools.is_replayable and (is_reusable_pass or result.outcome == OUTCOME_FAILED):
            places = self.found(test.per_control).places
            recording = Recording(steps=tools.script, model_calls=episode.calls, places=places)
            result.recording.CopyFrom(recording)

    def add_usage_to(self, report: TestReport) -> None:
        report.spend.CopyFrom(total(self._spends))
        report.model_calls, report.transcript_digest = self._calls, self._discovery_transcript
        replays = [result for result in report.results if result.method == METHOD_REPLAY]
        report.model_calls_saved = sum(result.recording.model_calls for result in replays)
        report.discovered.extend(self._states)
        report.retryable |= self._had_outage and report.outcome == OUTCOME_UNSCORED

    async def _converse(self, episode: "_Episode", tools: BrowserTools) -> str:
        """Runs the loop within its time limit. Returns why it did not finish, or ""."""
        try:
            async with awake.timeout(self._limits.timeout_seconds, episode.clock.now):
                await self._loop(episode, tools)
        except TimeoutError:
            return f"the tester ran out of its {self._limits.timeout_seconds:g} s"
        except NoVerdict as cause:
            return one_line(f"the tester {cause}", limit=600)
        return ""

    async def _loop(self, episode: "_Episode", tools: BrowserTools) -> None:
        model, schemas = self._request.options.tester, definitions(episode.last_tool)
        chat = Conversation(self._provider, model, _prompt("system"), schemas)
        chat.add_user_message(f"{episode.task}\n\n{await tools.observe()}")
        for steps_left in reversed(range(self._limits.max_steps)):
            if not (calls := chat.add_reply(await self._ask(chat, episode))):
                chat.add_user_message(f"Use the tools. Only `{episode.last_tool}` ends this.")
                continue
            results = await tools.use(calls, {episode.last_tool: episode.end})
            if tools.is_done:
                return
            if steps_left <= _WARN_AT_STEPS_LEFT:
                results[-1].text += f"\n\nYou have {plural(steps_left, 'turn')} left."
            chat.add_tool_results(results)
        raise NoVerdict(f"ran out of its {plural(self._limits.max_steps, 'step')}")

    async def _ask(self, chat: Conversation, episode: "_Episode") -> Completion:
        if self._is_out_of_budget:
            raise NoVerdict("stopped: the run's budget is spent")
        if episode.cost >= self._limits.max_cost_usd:
            raise NoVerdict(f"ran out of its {dollars(self._limits.max_cost_usd)}")
        try:
            done = await complete(chat.request, self._request.prices, _CALL_SECONDS, episode.clock)
        except asyncio.CancelledError:
            self._spends.append(Spend())  # the cancelled call's cost is unknown
            raise
        if isinstance(done.failure, BudgetSpent):
            self._is_out_of_budget = True
            raise NoVerdict(f"stopped: {done.failure}")
        spend = done.all_spend
        self._spends.append(spend)
        charge(total(self._spends).known_cost_usd)
        episode.cost += spend.known_cost_usd
        fault = str(done.failure or "")
        episode.recorder.add(chat.request.body, done.events, spend, fault, done.seconds)
        if done.failure:
            self._had_outage |= isinstance(done.failure, Outage)
            raise NoVerdict(f"could not be asked: {done.failure}")
        self._calls, episode.calls = self._calls + 1, episode.calls + 1
        if done.stop_reason in (STOP_REASON_REFUSED, STOP_REASON_FILTERED):
            raise NoVerdict(f"gave no verdict: {describe_stop(done.stop_reason)}")
        return done

    async def _store_transcript(self, episode: "_Episode") -> str:
        text = transcript(episode.recorder.trajectory()).encode()
        return await self._artifacts.put(self._provider.without_key(text)) if text else ""


@dataclass
class _Episode:
    task: str
    last_tool: str
    end: Callable[[Any], None]  # takes that tool's arguments, or raises BadInput
    recorder: Recorder = field(default_factory=Recorder)
    calls: int = 0
    cost: float = 0
    clock: awake.StoppableClock = field(default_factory=awake.StoppableClock)


def _prompt(name: str, **values: object) -> str:
    return _PROMPTS.get_template(f"{name}.txt").render(**values).strip()


def _listed(states: Sequence[StateMap], tools: BrowserTools) -> str:
    lines = [
        line
        for each in states
        for line in (
            each.state,
            *(f"  control: {control}" for control in each.controls),
            *(f"  place: {place}" for place in each.places),
        )
    ]
    return tools.delimited("\n".join(lines)) if lines else ""


def _read_states(arguments: Any, wanted: Sequence[str]) -> list[StateMap]:
    found = {}
    for item in as_node(arguments).fields(["states"], ["states"])["states"].items():
        fields = item.fields(("state", "controls", "places"), ("state", "controls", "places"))
        controls, places = (
            list(dict.fromkeys(one_line(each.text(), 160) for each in fields[key].items()))
            for key in ("controls", "places")
        )
        if len(controls) > _MAX_CONTROLS:
            raise BadInput(f"list at most {_MAX_CONTROLS} controls; name those of one kind once")
        name = one_line(fields["state"].text())
        name = next((each for each in wanted if each.casefold() == name.casefold()), name)
        found[name] = StateMap(state=name, controls=controls, places=places[:20])
    for name in wanted:
        if name not in found:
            raise BadInput(f"'{name}' is missing; list it by just that name, even with no controls")
    return [found[name] for name in dict.fromkeys([*wanted, *list(found)[:20]])]
