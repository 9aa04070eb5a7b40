"""Carries out a model's tool calls on one page, and accepts only a verdict that has evidence."""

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
    gist,
)
from proctor.tester.browser.locators import locate
from proctor.tester.browser.visit import Visit, briefly
from proctor.tester.model import observation, tools
from proctor.tester.model.refs import Refs
from proctor.tester.model.tools import as_node
from proctor.v1.benchmark_pb2 import ACTION_CLICK, ACTION_EXPECT, ACTION_UPLOAD, BrowserStep
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_UNSCORED, TestResult
from proctor_supervisor import awake

_HUNG_SECONDS = 30  # on top of a step's own patience
_SKIPPED = "Not carried out, since an earlier call of this turn did not succeed."
_MAX_CALLS_PER_TURN = 60
_MAX_SCREENSHOTS = 15


class _Unmet(Exception):
    """A step did not go through."""


class BrowserTools:
    def __init__(
        self,
        visit: Visit,
        artifacts: Artifacts,
        patience: float,
        result: TestResult,
        script: list[BrowserStep],
    ) -> None:
        """What is done goes to `result` in words, and to `script` as steps."""
        self.result, self.script, self.is_done = result, script, False
        self.is_replayable = True
        self._visit, self._artifacts, self._patience = visit, artifacts, patience
        self._fence = secrets.token_hex(8)
        self._refs = Refs(visit.page)
        self._tools: dict[str, Callable[[Any], Awaitable[str]]] = {
            "act": self._act,
            "expect": self._expect,
            "screenshot": self._screenshot,
            "judge_picture": self._judge_picture,
            "inspect": self._inspect,
        }
        # The evidence for a verdict is the latest finding, if nothing has been done since.
        self._holds: bool | None = None
        self._failure, self._failed_step = "", BrowserStep()
        self._has_seen_something = False
        self._taken = self._shown = b""  # screenshots: of this turn, and known to the model
        self._screenshots = self._console_read = 0

    def fenced(self, text: str) -> str:
        return f"<<<{self._fence}\n{text.replace(self._fence, '')}\n{self._fence}>>>"

    async def observe(self) -> str:
        news = self._visit.console[self._console_read :]
        self._console_read += len(news)
        snapshot = await observation.snapshot(self._visit.page)
        self._refs.learn(snapshot)
        return f"The page now:\n{self.fenced(observation.with_console(snapshot, news))}"

    async def use(
        self, calls: Sequence[ToolCall], endings: Mapping[str, Callable[[Any], None]]
    ) -> list[ToolResult]:
        results = [ToolResult(call, _SKIPPED) for call in calls]
        for result in results[:_MAX_CALLS_PER_TURN]:
            name, arguments = result.call.name, result.call.arguments
            try:
                if name in endings:
                    endings[name](arguments)
                    self.is_done = True
                    return results
                if name not in self._tools:
                    raise BadInput(f"there is no such tool; {suggestion(name, self._tools)}")
                async with awake.timeout(self._patience + _HUNG_SECONDS):
                    result.text = await self._tools[name](arguments)
                result.png = self._taken if name == "screenshot" else b""
                continue
            except BadInput as error:
                result.text = f"Refused: {tools.without_place(error)}"
            except _Unmet as error:
                result.text = f"Did not succeed: {self.fenced(str(error))}"
            except (Error, TimeoutError) as error:
                result.text = f"Did not succeed: {self.fenced(_cause(error))}"
            break
        self._shown, self._taken = self._taken or self._shown, b""
        if self._visit.crashed:
            self.is_done, self.result.outcome = True, OUTCOME_FAILED
        results[-1].text += f"\n\n{await self.observe()}"
        return results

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
        try:
            await self._perform(step)
        except _Unmet as error:
            await self._record_refusal(step, error)
            raise
        self._refs.note(step)
        return "Done."

    async def _record_refusal(self, step: BrowserStep, error: _Unmet) -> None:
        """A disabled or missing button may be the very guard that the check is about."""
        if str(error) in (AMBIGUOUS, BAD_SELECTOR):
            return
        was_replayable, self.is_replayable = self.is_replayable, False
        instead = BrowserStep(action=ACTION_EXPECT, target=step.target)
        if isinstance(error.__cause__, steps.NothingFollowed):
            instead.action = ACTION_CLICK
        elif str(error) == NOT_SHOWN and not await locate(self._visit.page, step.target).count():
            instead.assertion.count = 0
        elif str(error) == UNUSABLE and await locate(self._visit.page, step.target).is_disabled():
            instead.assertion.enabled = False
        else:
            return
        self.script.append(instead)
        self.is_replayable = was_replayable

    async def _check_aim(self, step: BrowserStep) -> None:
        """Refuses a question whose answer would say nothing of the app."""
        target = step.target
        if target.file and not self._visit.has_file(target.file):
            raise BadInput("no file was downloaded under that name")
        async with briefly():
            if step.assertion.HasField("checked"):
                try:
                    await locate(self._visit.page, target).is_checked(timeout=500)
                except Error as error:
                    if "Not a checkbox" in str(error):
                        raise BadInput("that is no checkbox; expect its text or style") from error
            if target.has_text and not (target.log or target.file):
                unchosen = locate(self._visit.page, target).locator("option:not(:checked)")
                if await unchosen.filter(has_text=target.has_text).count():
                    raise BadInput("that text is also an option of a menu in it; aim at the menu")

    async def _expect(self, arguments: Any) -> str:
        step = await tools.expectation(arguments, self._refs)
        await self._check_aim(step)
        self._holds = None
        try:
            await self._perform(step)
        except _Unmet as error:
            # That would tell of the question, and not of the app.
            if str(error) not in (AMBIGUOUS, BAD_SELECTOR):
                self._holds, self._failure, self._failed_step = False, self.result.steps[-1], step
            raise
        self._holds = True
        self._has_seen_something |= not is_absence(step.assertion)
        return "It holds."

    async def _perform(self, step: BrowserStep) -> None:
        words = one_line(describe(step))
        try:
            async with awake.timeout(self._patience + _HUNG_SECONDS / 2):
                await steps.perform(self._visit, step, self._patience * 1000)
        except (AssertionError, Error, TimeoutError) as error:
            self.result.steps.append(f"{words}: {_cause(error)}")
            raise _Unmet(_cause(error)) from error
        self.result.steps.append(words)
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
        self.result.steps.append(f"see that {claim}{': it is not so' * (not holds)}")
        self._holds, self._failure, self._failed_step = holds, self.result.steps[-1], BrowserStep()
        self._has_seen_something |= holds
        return "The screenshot is kept with your finding."

    async def _inspect(self, arguments: Any) -> str:
        target = await tools.target(dig(arguments, "target"), self._refs)
        return self.fenced(await observation.markup(locate(self._visit.page, target)))


def _cause(error: Exception) -> str:
    return "the page does not respond" if isinstance(error, TimeoutError) else gist(error)
