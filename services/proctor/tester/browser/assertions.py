"""Waits until a step's assertion holds. Raises AssertionError if the time runs out first."""

import asyncio
import io
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, cast

import regex
from PIL import Image
from playwright.async_api import Locator, Page, expect

from proctor.tester.browser.locators import is_option, locate, point, whole
from proctor.tester.browser.texts import SHOWN
from proctor.tester.browser.visit import Visit
from proctor.v1 import benchmark_pb2 as pb
from proctor_supervisor import awake

_ABSENCE_SECONDS = 0.5
_COLOR_TOLERANCE = 8  # per channel, of 255
# An ancestor's text decoration is drawn on its descendants, though CSS does not inherit it.
_STYLE = """(element, name) => {
  const of = (each) => getComputedStyle(each).getPropertyValue(name);
  const up = (each) => (each ? [of(each), ...up(each.parentElement)] : []);
  return name.startsWith("text-decoration")
    ? up(element).find((value) => !value.startsWith("none")) ?? of(element) : of(element);
}"""


async def check(visit: Visit, target: pb.Target, wanted: pb.Assertion, timeout: float) -> None:
    check_target = _check_texts if target.log or target.file else _check_element
    await check_target(visit, target, wanted, timeout)
    if is_absence(wanted):  # an absence also holds before the app has reacted
        await asyncio.sleep(_ABSENCE_SECONDS)
        await check_target(visit, target, wanted, timeout)


def is_absence(wanted: pb.Assertion) -> bool:
    return any(key.name in ("count", "visible") and not value for key, value in wanted.ListFields())


async def _check_element(
    visit: Visit, target: pb.Target, wanted: pb.Assertion, timeout: float
) -> None:
    element = locate(visit.page, target)
    if wanted.HasField("count"):
        await expect(element).to_have_count(wanted.count, timeout=timeout)
    if wanted.HasField("visible") and is_option(target):
        await expect(element.first).to_be_attached(attached=wanted.visible, timeout=timeout)
    elif wanted.HasField("visible"):
        await expect(element.first).to_be_visible(visible=wanted.visible, timeout=timeout)
    if wanted.HasField("value"):
        await _check_value(element, wanted.value, timeout)
    if wanted.HasField("selected"):
        chosen = element.locator("option:checked")
        await expect(chosen).to_have_text(whole(wanted.selected), timeout=timeout)
    if wanted.HasField("checked"):
        await expect(element).to_be_checked(checked=wanted.checked, timeout=timeout)
    if wanted.HasField("enabled"):
        await expect(element).to_be_enabled(enabled=wanted.enabled, timeout=timeout)
    if _is_about_text(wanted):
        await _until(
            lambda: element.evaluate(SHOWN), lambda text: _text_matches(text, wanted), timeout
        )
    if wanted.HasField("style"):
        name, _, value = wanted.style.partition(":")
        await _until(lambda: element.evaluate(_STYLE, name), lambda s: value.strip() in s, timeout)
    if wanted.HasField("color"):
        await _until(lambda: _color(visit.page, target), lambda c: _near(c, wanted.color), timeout)
    if wanted.new:
        await _check_new(visit, element, wanted, timeout)


async def _check_value(element: Locator, wanted: str, timeout: float) -> None:
    try:
        await expect(element).to_have_value(wanted, timeout=timeout)
    except AssertionError:
        # A reason has its spacing tidied, and would say that it expected what it found.
        found = await element.input_value() if await element.count() == 1 else wanted
        if found != wanted and found.split() == wanted.split():
            raise AssertionError(f"Actual value: {found.replace(' ', '␣')}") from None
        raise


async def _check_new(visit: Visit, element: Locator, wanted: pb.Assertion, timeout: float) -> None:
    def grew(now: str, before: str) -> bool:
        if part := _normalized(wanted.contains):
            return _normalized(now).count(part) > _normalized(before).count(part)
        if wanted.matches:
            found = [
                regex.findall(wanted.matches, text.strip(), timeout=2) for text in (now, before)
            ]
            return bool(Counter(found[0]) - Counter(found[1]))
        return _normalized(now) != _normalized(before)

    async def is_new() -> bool:
        texts = await visit.earlier_texts.read(element)
        return any(all(grew(now, each) for each in before) for now, *before in texts)

    await expect(element.first).to_be_visible(timeout=timeout)
    try:
        await _until(is_new, lambda found: found == "True", timeout)
    except AssertionError as error:
        raise AssertionError("the last action did not bring it up") from error


async def _check_texts(
    visit: Visit, target: pb.Target, wanted: pb.Assertion, timeout: float
) -> None:
    def texts() -> list[str]:
        found = visit.messages[target.log] if target.log else [visit.text_of(target.file)]
        return [text for text in found if _normalized(target.has_text) in _normalized(text)]

    async def read() -> str:
        return " | ".join(texts())

    def holds(_: str) -> bool:
        found = texts()
        return (
            (not wanted.HasField("count") or len(found) == wanted.count)
            and (not wanted.HasField("visible") or bool(found) == wanted.visible)
            and (not _is_about_text(wanted) or any(_text_matches(text, wanted) for text in found))
        )

    await _until(read, holds, timeout if target.log else 0)


async def _until(
    read: Callable[[], Awaitable[object]], holds: Callable[[str], bool], timeout: float
) -> None:
    deadline = awake.now() + timeout / 1000
    while True:
        is_last_look = awake.now() >= deadline
        if holds(found := str(await read())):
            return
        if is_last_look:
            raise AssertionError(f"Actual value: {found[:1000]}")
        await asyncio.sleep(0.1)


def _is_about_text(wanted: pb.Assertion) -> bool:
    return any(key.name in ("contains", "equals", "matches") for key, _ in wanted.ListFields())


def _text_matches(text: str, wanted: pb.Assertion) -> bool:
    return (
        _normalized(wanted.contains) in _normalized(text)
        and (not wanted.HasField("equals") or _normalized(wanted.equals) == _normalized(text))
        and bool(regex.search(wanted.matches, text.strip(), timeout=2))
    )


def _normalized(text: str) -> str:
    return " ".join(text.replace("\u200b", "").casefold().split())


async def _color(page: Page, target: pb.Target) -> str:
    """Reads the colour from a screenshot, so that it does not matter how the app draws."""
    await page.mouse.move(0, 0)  # a hover highlight would change the colour
    spot = await point(page, target)
    pixel = {"x": spot.window_x // 1, "y": spot.window_y // 1, "width": 1, "height": 1}
    png = await page.screenshot(clip=cast(Any, pixel), timeout=30_000)
    return f"#{Image.open(io.BytesIO(png)).convert('RGB').tobytes()[:3].hex()}"


def _near(found: str, wanted: str) -> bool:
    channels = zip(bytes.fromhex(found[1:]), bytes.fromhex(wanted[1:]), strict=True)
    return all(abs(one - other) <= _COLOR_TOLERANCE for one, other in channels)
