"""Carries out a browser script's steps with Playwright."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from playwright.async_api import Error, Page, Position

from proctor.tester.browser import assertions
from proctor.tester.browser.locators import locate, point, whole
from proctor.tester.browser.visit import Visit
from proctor.v1 import benchmark_pb2 as pb


class NoEventAfterClick(AssertionError):
    """The click succeeded, but no download or file chooser followed."""


async def perform(visit: Visit, step: pb.BrowserStep, timeout_ms: float) -> None:
    """Raises AssertionError or Playwright's Error if the step fails."""
    page = visit.page
    page.set_default_timeout(timeout_ms)
    if step.action == pb.ACTION_EXPECT:
        return await assertions.check(visit, step.target, step.assertion, timeout_ms)
    await visit.before_action()
    match step.action:
        case pb.ACTION_RELOAD:
            await page.reload(timeout=max(timeout_ms, 30_000))
            await visit.shows_something(timeout_ms / 1000)
        case pb.ACTION_DIALOGS:
            visit.dialog_answers = None if step.dismiss else list(step.answers)
        case pb.ACTION_DRAG:
            await locate(page, step.target).hover(position=await _position(page, step.target))
            await page.mouse.down()
            try:
                end = await point(page, step.to)
                await page.mouse.move(end.window_x, end.window_y, steps=20)
            finally:
                await page.mouse.up()
        case pb.ACTION_DOWNLOAD:
            async with _awaiting(page.expect_download(), "no download began") as download:
                await locate(page, step.target).click()
            await visit.keep(step.file, await download.value)
        case pb.ACTION_UPLOAD:
            file = visit.file(step.file, step.value)
            async with _awaiting(page.expect_file_chooser(), "no file chooser opened") as chooser:
                await locate(page, step.target).click()
            await (await chooser.value).set_files(file)
        case _:
            await _use(page, step)
    return None


async def _use(page: Page, step: pb.BrowserStep) -> None:
    element, position = locate(page, step.target), await _position(page, step.target)
    match step.action:
        case pb.ACTION_CLICK:
            await element.click(position=position)
        case pb.ACTION_DOUBLE_CLICK:
            await element.dblclick(position=position)
        case pb.ACTION_HOVER:
            await element.hover(position=position)
        case pb.ACTION_FILL:
            await element.fill(step.value)
        case pb.ACTION_TYPE:
            await element.press_sequentially(step.value)
        case pb.ACTION_SELECT:
            option = element.locator("option").filter(has_text=whole(step.value))
            await element.select_option(label=await option.text_content())
        case pb.ACTION_CHECK | pb.ACTION_UNCHECK:
            # Not `set_checked`, which fails if ticking moves the item to another list.
            if await element.is_checked() != (step.action == pb.ACTION_CHECK):
                await element.click()
        case pb.ACTION_PRESS:
            await element.press(step.value)
        case _:
            raise ValueError(f"unknown action {step.action}")


async def _position(page: Page, target: pb.Target) -> Position | None:
    if not target.at:
        return None
    found = await point(page, target)
    return {"x": found.x, "y": found.y}


@contextlib.asynccontextmanager
async def _awaiting(event: Any, otherwise: str) -> AsyncIterator[Any]:
    try:
        async with event as arrival:
            yield arrival
    except Error as error:
        if "waiting for event" in str(error):
            raise NoEventAfterClick(otherwise) from error
        raise
