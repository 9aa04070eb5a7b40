"""Turns a snapshot's ref into a target that finds the same element when the steps are replayed."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from playwright.async_api import ElementHandle, Error, Page

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.loader.scripts import ROLES
from proctor.models.documents import dig, parsed
from proctor.tester.browser.locators import locate
from proctor.v1.benchmark_pb2 import ACTION_FILL, ACTION_TYPE, BrowserStep, Target

Data = dict[str, Any]
_LINE = re.compile(r"""- '?(\w+)(?: ("(?:[^"\\]|\\.)*"))?[^"\n]*? \[ref=(\w+)\]""")
_FACTS = """(element, typed) => {
  const kind = (each) => each.localName +
    (each.classList[0] ? "." + CSS.escape(each.classList[0]) : "");
  const path = (each) => !each.parentElement ? "html" : `${path(each.parentElement)} > ` +
    `${each.localName}:nth-child(${[...each.parentElement.children].indexOf(each) + 1})`;
  const owners = [];
  for (let up = element.parentElement; up && owners.length < 2; up = up.parentElement) {
    const text = typed.findLast((each) => up.innerText?.includes(each));
    if (text) owners.push({css: kind(up), has_text: text});
  }
  const text = element.innerText?.trim() ?? "";
  const placeholder = element.getAttribute("placeholder") ?? "";
  return JSON.stringify({kind: kind(element), path: path(element), text, placeholder, owners});
}"""
_POSITION = "(all, element) => [all.indexOf(element), all.length]"
_OWN_TEXT = "(element) => element.childElementCount ? '' : element.innerText?.trim() ?? ''"
_MAX_TEXT = 80


class Refs:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._known: dict[str, tuple[str, str]] = {}  # role and name
        self._typed: list[str] = []

    def learn(self, snapshot: str) -> None:
        self._known = {
            ref: (role, str(parsed(name) or "")) for role, name, ref in _LINE.findall(snapshot)
        }

    def note(self, step: BrowserStep) -> None:
        """Remembers typed text, which is the surest way to tell a list's items apart."""
        if step.action in (ACTION_FILL, ACTION_TYPE) and len(step.value.strip()) > 2:
            self._typed.append(step.value.strip())

    async def target(self, ref: str, for_reading: bool) -> Data:
        element = self._page.locator(f"aria-ref={ref}") if ref in self._known else None
        if not (element and await element.count()):
            raise BadInput(f"{one_line(ref, 20)} is not on the page; use the latest snapshot")
        handle = await element.element_handle()
        facts = parsed(str(await handle.evaluate(_FACTS, self._typed)))
        targets = list(_candidate_targets(*self._known[ref], facts, for_reading))
        ancestors = [dig(facts, "owners", n) for n in range(2)]
        by_number = None
        for target in targets:
            for candidate in [
                target,
                *({**target, "within": ancestor} for ancestor in ancestors if ancestor),
            ]:
                index, count = await self._position(candidate, handle)
                if (index, count) == (0, 1):
                    return candidate
                if index >= 0:
                    by_number = by_number or {**candidate, "nth": index}
        if (
            not by_number
            and (await self._position(target := {"css": dig(facts, "path")}, handle))[1]
        ):
            return target
        if not by_number:
            raise BadInput(f"{ref} is not visible, or is in a frame; try its label or its parent")
        return by_number

    async def own_text(self, ref: object) -> str:
        """Returns the element's text if it is short and there are no child elements, or else ""."""
        if ref not in list(self._known):
            return ""
        text = str(await self._page.locator(f"aria-ref={ref}").evaluate(_OWN_TEXT))
        return text if len(text) <= _MAX_TEXT else ""

    async def _position(self, candidate: Data, handle: ElementHandle) -> tuple[int, int]:
        with contextlib.suppress(Error, TypeError, ValueError):
            matches = locate(self._page, Target(**candidate))
            index, count = await matches.evaluate_all(_POSITION, handle)
            return int(index), int(count)
        return -1, 0


def _candidate_targets(role: str, name: str, facts: Any, for_reading: bool) -> Iterator[Data]:
    """Yields the targets that could find an element, best first.

    An element that is being read is not found by its own text, unless it is a button. Otherwise the
    button 7 would satisfy an assertion that the display shows 7.
    """
    text, has_role = str(dig(facts, "text")), role in ROLES and role != "generic"
    is_own_text = bool(text) and name.split() == text.split()
    if name and not (for_reading and is_own_text and role != "button"):
        if has_role:
            yield {"role": role, "name": name}
        yield {"label": name}
    if placeholder := dig(facts, "placeholder"):
        yield {"placeholder": placeholder}
    if 0 < len(text) <= _MAX_TEXT and not for_reading:
        yield {"text": text}
    if has_role:
        yield {"role": role}
    yield {"css": dig(facts, "kind")}
