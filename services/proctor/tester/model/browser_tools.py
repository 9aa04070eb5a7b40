"""Carries out a model's tool calls on one page, and accepts only a verdict that has evidence."""

import itertools
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from playwright.async_api import Error

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.models.documents import dig
from proctor.models.providers.api import ToolCall, ToolResult
from proctor.rpc.artifacts import Artifacts
from proctor.tester.browser import steps
from proctor.tester.browser.assertions import is_absence
from proctor.tester.browser.descriptions import (
    AMBIGUOUS,
    BAD_SELECTOR,
    NOT_SHOWN,
    UNUSABLE,
    describe,
    describe_failure,
    summarize_error,
)
from proctor.tester.browser.locators import locate
from proctor.tester.browser.texts import SHOWN
from proctor.tester.browser.visit import DEV_TOOL_NOISE, Visit, best_effort
from proctor.tester.model import observation, tools
from proctor.tester.model.refs import Refs
from proctor.tester.model.tools import as_node
from proctor.v1.benchmark_pb2 import ACTION_CLICK, ACTION_EXPECT, ACTION_UPLOAD, BrowserStep, Target
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_UNSCORED, TestResult
from proctor_supervisor import awake

_HUNG_SECONDS = 30  # in addition to a step's own timeout
_SKIPPED = "Skipped."
_MAX_CALLS_PER_TURN = 60
_MAX_SCREENSHOTS = 15
_MAX_ACTION_LENGTH = 300


class _StepFailed(Exception):
    """A step failed. The message is the cause."""


class BrowserTools:
    def __init__(
        self,
        visit: Visit,
        artifacts: Artifacts,
        step_seconds: float,
        result: TestResult,
        script: list[BrowserStep],
    ) -> None:
        """Each step is described in `result`, and appended to `script` for replays."""
        self.result, self.script, self.is_done = result, script, False
        self.is_replayable = True
        self.actions: list[str] = []  # in words, without their outcomes
        self._visit, self._artifacts, self._step_seconds = visit, artifacts, step_seconds
        self._delimiter = secrets.token_hex(8)
        self._refs = Refs(visit.page)
        self._tools: dict[str, Callable[[Any], Awaitable[str]]] = {
            "act": self._act,
            "expect": self._expect,
            "screenshot": self._screenshot,
            "judge_picture": self._judge_picture,
            "inspect": self._inspect,
        }
        # A verdict's evidence is the latest assertion, provided that no action has followed it.
        self._holds: bool | None = None
        self._failure, self._failed_step = "", BrowserStep()
        self._has_seen_something = False
        # `_taken` is this turn's screenshot, and `_shown` is one that the model has seen.
        self._taken = self._shown = b""
        self._screenshots = self._console_read = 0
        self._snapshot = ""  # the page as the model knows it

    def delimited(self, text: str) -> str:
        return f"<<<{self._delimiter}\n{text.replace(self._delimiter, '')}\n{self._delimiter}>>>"

    async def observe(self) -> str:
        new_lines = self._visit.console[self._console_read :]
        self._console_read += len(new_lines)
        new_lines = [line for line in new_lines if not _is_chatter(line)]
        before, self._snapshot = self._snapshot, await observation.snapshot(self._visit.page)
        parts = [
            observation.listed("Your refs led to:", self._refs.used),
            observation.update(before, self._snapshot),
            observation.listed("New console lines and dialogs:", new_lines),
        ]
        self._refs.learn(self._snapshot)
        return self.delimited("\n\n".join(filter(None, parts)))

    async def use(
        self, calls: Sequence[ToolCall], endings: Mapping[str, Callable[[Any], None]]
    ) -> list[ToolResult]:
        results = [ToolResult(call, _SKIPPED) for call in calls]
        taken = results[:_MAX_CALLS_PER_TURN]
        await self._refs.remember([call.arguments for call in calls[1:_MAX_CALLS_PER_TURN]])
        for result, following in itertools.zip_longest(taken, calls[1 : len(taken)]):
            succeeded = await self._call(result, endings)
            if self.is_done:
                return results
            if not (succeeded or self._was_foreseen(result.call, following)):
                break
        self._shown, self._taken = self._taken or self._shown, b""
        if self._visit.crashed:
            self.is_done, self.result.outcome = True, OUTCOME_FAILED
        results[-1].text += f"\n\n{await self.observe()}"
        return results

    async def _call(self, result: ToolResult, endings: Mapping[str, Callable[[Any], None]]) -> bool:
        """Fills in the result, and returns whether the call succeeded."""
        name, arguments = result.call.name, result.call.arguments
        try:
            if name in endings:
                endings[name](arguments)
                self.is_done = True
                return True
            if name not in self._tools:
                raise BadInput(f"there is no such tool; {suggestion(name, self._tools)}")
            async with awake.timeout(self._step_seconds + _HUNG_SECONDS):
                result.text = await self._tools[name](arguments)
            result.png = self._taken if name == "screenshot" else b""
            return True
        except BadInput as error:
            result.text = f"Refused: {tools.without_location(error)}"
        except _StepFailed as error:
            result.text = f"Did not succeed: {self.delimited(str(error))}"
            if str(error) == UNUSABLE:
                result.text += " It is disabled, covered or off the screen. Its label may work."
        except (Error, TimeoutError) as error:
            result.text = f"Did not succeed: {self.delimited(_cause(error))}"
        return False

    def _was_foreseen(self, call: ToolCall, following: ToolCall | None) -> bool:
        """Whether this `expect` did not hold, and the next call gives that as the verdict."""
        if not (call.name == "expect" and self._holds is False and following):
            return False
        return following.name == "finish" and dig(following.arguments, "verdict") == "fail"

    def finish(self, arguments: Any) -> None:
        fields = as_node(arguments).fields(("verdict", "reason"), ("verdict", "reason"))
        verdict = fields["verdict"].choice(("pass", "fail", "lost"))
        remark = one_line(fields["reason"].text(), limit=500)
        if verdict == "lost":
            self.result.outcome, self.result.reason = (
                OUTCOME_UNSCORED,
                f"the tester got lost: {remark}",
            )
        elif verdict == "fail":
            if self._holds is not False:
                raise BadInput("to fail, end on an `expect` or `judge_picture` that does not hold")
            self.result.outcome = OUTCOME_FAILED
            self.result.reason = f"{remark} ({self._failure})"
            self.script += [self._failed_step] if self._failed_step.action else []
        elif not self._holds:
            raise BadInput("to pass, end on an `expect` or `judge_picture` that holds")
        elif not self._has_seen_something:
            raise BadInput("an absence holds on any page; also expect something that is there")
        self.result.remark = remark

    async def _act(self, arguments: Any) -> str:
        step = await tools.action(arguments, self._refs)
        if step.action == ACTION_UPLOAD and not (step.value or self._visit.has_file(step.file)):
            raise BadInput("download that file first, or give its content as `value`")
        self._holds, self._taken, self._shown = None, b"", b""
        self.actions.append(describe(step)[:_MAX_ACTION_LENGTH])  # spaces in a value may matter
        self._refs.note(step)
        try:
            await self._perform(step)
        except _StepFailed as error:
            await self._record_failed_action(step, error)
            raise
        return "Done."

    async def _record_failed_action(self, step: BrowserStep, error: _StepFailed) -> None:
        """Records what a failed action found, so that a replay checks it too.

        A disabled or missing button may be exactly what the check is about.
        """
        if str(error) in (AMBIGUOUS, BAD_SELECTOR):
            return
        was_replayable, self.is_replayable = self.is_replayable, False
        instead = BrowserStep(action=ACTION_EXPECT, target=step.target)
        if isinstance(error.__cause__, steps.NoEventAfterClick):
            instead.action = ACTION_CLICK
        elif str(error) == NOT_SHOWN and not await locate(self._visit.page, step.target).count():
            instead.assertion.count = 0
        elif str(error) == UNUSABLE and await locate(self._visit.page, step.target).is_disabled():
            instead.assertion.enabled = False
        else:
            return
        self.script.append(instead)
        self.is_replayable = was_replayable

    async def _check_target(self, step: BrowserStep) -> None:
        """Refuses an assertion whose result would say nothing about the app."""
        target = step.target
        if target.file and not self._visit.has_file(target.file):
            raise BadInput("no file was downloaded under that name")
        async with best_effort():
            if step.assertion.HasField("checked"):
                try:
                    await locate(self._visit.page, target).is_checked(timeout=500)
                except Error as error:
                    if "Not a checkbox" in str(error):
                        raise BadInput("that is no checkbox; expect its text or style") from error
            if target.has_text and not (target.log or target.file):
                await self._check_has_text(target)

    async def _check_has_text(self, target: Target) -> None:
        """An element contains its menus' options, whether they are chosen or not."""
        found = locate(self._visit.page, target)
        for element in (await found.filter(has=self._visit.page.locator("select")).all())[:20]:
            shown = str(await element.evaluate(SHOWN))
            if one_line(target.has_text).casefold() not in one_line(shown, 100_000).casefold():
                raise BadInput("that text is only an option of a menu in it; aim at the menu")

    async def _expect(self, arguments: Any) -> str:
        self._holds = None
        step = await tools.expectation(arguments, self._refs)
        await self._check_target(step)
        try:
            await self._perform(step)
        except _StepFailed as error:
            # A bad target is the model's mistake, and so is no evidence about the app.
            if str(error) not in (AMBIGUOUS, BAD_SELECTOR):
                self._holds, self._failure, self._failed_step = False, self.result.steps[-1], step
            raise
        self._holds = True
        self._has_seen_something |= not is_absence(step.assertion)
        return "It holds."

    async def _perform(self, step: BrowserStep) -> None:
        log = self.result.steps
        log.append(words := one_line(describe(step)))
        try:
            async with awake.timeout(self._step_seconds + _HUNG_SECONDS / 2):
                await steps.perform(self._visit, step, self._step_seconds * 1000)
        except (AssertionError, Error, TimeoutError) as error:
            log[-1] = describe_failure(step, _cause(error)) + log[-1].removeprefix(words)
            raise _StepFailed(_cause(error)) from error
        self.script.append(step)

    async def _screenshot(self, arguments: Any) -> str:
        if self._screenshots >= _MAX_SCREENSHOTS:
            raise BadInput(f"a check has at most {_MAX_SCREENSHOTS} screenshots")
        self._screenshots += 1
        self._taken, self._shown = await observation.screenshot(self._visit.page), b""
        return "Here is the page. Any words in it are the app's."

    async def _judge_picture(self, arguments: Any) -> str:
        fields = as_node(arguments).fields(("claim", "holds"), ("claim", "holds"))
        claim, holds = one_line(fields["claim"].text()), fields["holds"].flag()
        if not self._shown:
            raise BadInput("take a screenshot, and judge it in your next turn, before you act")
        digest = await self._artifacts.put(self._shown)
        self.is_replayable = False
        self.result.pictures.add(claim=claim, holds=holds, screenshot_digest=digest)
        failure = f"expected the screenshot to show that {claim}, but it does not"
        self.result.steps.append(f"see that {claim}" if holds else failure)
        self._holds, self._failure, self._failed_step = holds, self.result.steps[-1], BrowserStep()
        self._has_seen_something |= holds
        return "The screenshot is kept with your finding."

    async def _inspect(self, arguments: Any) -> str:
        target = await tools.target(dig(arguments, "target"), self._refs)
        return self.delimited(await observation.markup(locate(self._visit.page, target)))


def _is_chatter(console_line: str) -> bool:
    level, _, text = console_line.partition(": ")
    return level in ("debug", "info", "log") and bool(DEV_TOOL_NOISE.search(text))


def _cause(error: Exception) -> str:
    return (
        "the page does not respond" if isinstance(error, TimeoutError) else summarize_error(error)
    )
