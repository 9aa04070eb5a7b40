"""Carries out a script's steps with Playwright, and says them in words."""

import asyncio
import re
from typing import Any, cast

from playwright.async_api import Locator, Page, expect

from proctor.v1 import benchmark_pb2 as pb

_ABSENCE_SECONDS = 0.5


async def perform(page: Page, step: pb.BrowserStep, patience_ms: float) -> None:
    """Raises AssertionError or Playwright's Error if the page does not go along."""
    if step.action == pb.ACTION_RELOAD:
        await page.reload(timeout=max(patience_ms, 30_000))
        return
    page.set_default_timeout(patience_ms)
    element = locate(page, step.target)
    match step.action:
        case pb.ACTION_CLICK:
            await element.click()
        case pb.ACTION_DOUBLE_CLICK:
            await element.dblclick()
        case pb.ACTION_HOVER:
            await element.hover()
        case pb.ACTION_FILL:
            await element.fill(step.value)
        case pb.ACTION_SELECT:
            option = element.locator("option").filter(has_text=_whole(step.value))
            await element.select_option(label=await option.text_content())
        case pb.ACTION_CHECK | pb.ACTION_UNCHECK:
            # Not `set_checked`, which fails if ticking moves the item to another list.
            if await element.is_checked() != (step.action == pb.ACTION_CHECK):
                await element.click()
        case pb.ACTION_PRESS:
            await element.press(step.value)
        case pb.ACTION_EXPECT:
            await _assert(element, step.assertion, patience_ms)
            if _is_absence(step.assertion):  # that also holds before the app has reacted
                await asyncio.sleep(_ABSENCE_SECONDS)
                await _assert(element, step.assertion, patience_ms)
        case _:
            raise ValueError(f"unknown action {step.action}")


def locate(page: Page, target: pb.Target) -> Locator:
    """Only what can be seen counts, as for a person."""
    scope = locate(page, target.within) if target.HasField("within") else page
    if target.role:
        name = _whole(target.name) if target.name else None
        found = scope.get_by_role(cast(Any, target.role), name=name)
    elif target.label:
        found = scope.get_by_label(_whole(target.label))
    elif target.placeholder:
        found = scope.get_by_placeholder(_whole(target.placeholder))
    else:
        found = scope.get_by_text(_whole(target.text))
    found = found.filter(has_text=target.has_text or None, visible=True)
    return found.nth(target.nth) if target.HasField("nth") else found


async def _assert(element: Locator, wanted: pb.Assertion, timeout: float) -> None:
    if wanted.HasField("count"):
        await expect(element).to_have_count(wanted.count, timeout=timeout)
    if wanted.HasField("visible"):
        await expect(element.first).to_be_visible(visible=wanted.visible, timeout=timeout)
    if wanted.HasField("contains"):
        await expect(element).to_contain_text(
            wanted.contains, ignore_case=True, use_inner_text=True, timeout=timeout
        )
    if wanted.HasField("value"):
        await expect(element).to_have_value(wanted.value, timeout=timeout)
    if wanted.HasField("selected"):
        chosen = element.locator("option:checked")
        await expect(chosen).to_have_text(_whole(wanted.selected), timeout=timeout)
    if wanted.HasField("checked"):
        await expect(element).to_be_checked(checked=wanted.checked, timeout=timeout)
    if wanted.HasField("enabled"):
        await expect(element).to_be_enabled(enabled=wanted.enabled, timeout=timeout)


def _is_absence(wanted: pb.Assertion) -> bool:
    return any(key.name in ("count", "visible") and not value for key, value in wanted.ListFields())


def _whole(text: str) -> re.Pattern[str]:
    """So that "Done" does not find "Not done". Coded escapes survive Playwright's selectors."""
    words = (re.sub(r"[ -/:-@\[-`{-~]", lambda m: f"\\x{ord(m[0]):02x}", w) for w in text.split())
    return re.compile(r"^\s*" + r"\s+".join(words) + r"\s*$", re.IGNORECASE)


def describe(step: pb.BrowserStep) -> str:
    verb = pb.Action.Name(step.action).removeprefix("ACTION_").lower().replace("_", "-")
    if step.action == pb.ACTION_RELOAD:
        return verb
    target = _describe_target(step.target)
    match step.action:
        case pb.ACTION_FILL:
            return f'fill {target} with "{step.value}"'
        case pb.ACTION_SELECT | pb.ACTION_PRESS:
            return f'{verb} "{step.value}" in {target}'
        case pb.ACTION_EXPECT:
            facts = (_describe_fact(key.name, value) for key, value in step.assertion.ListFields())
            return f"expect {target} to {' and '.join(facts)}"
    return f"{verb} {target}"


def _describe_target(target: pb.Target) -> str:
    words = target.role or f'"{target.label or target.placeholder or target.text}"'
    if target.name:
        words += f' "{target.name}"'
    if target.has_text:
        words += f' with "{target.has_text}"'
    if target.HasField("nth"):
        words += f" number {target.nth + 1}"
    if target.HasField("within"):
        words += f" in {_describe_target(target.within)}"
    return words


def _describe_fact(key: str, value: object) -> str:
    if isinstance(value, bool):
        return f"be {key}" if value else f"not be {key}"
    phrases = {
        "count": f"number {value}",
        "contains": f'contain "{value}"',
        "value": f'have the value "{value}"',
        "selected": f'show "{value}"',
    }
    return phrases[key]
