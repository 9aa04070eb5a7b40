"""Follows the refs of the snapshot that a model has seen, as long as they mean the same element."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from playwright.async_api import Locator, Page

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.models.documents import parsed
from proctor.tester.browser.descriptions import describe_target
from proctor.tester.browser.visit import best_effort
from proctor.tester.model import targets
from proctor.tester.model.targets import Data, Facts
from proctor.v1.benchmark_pb2 import ACTION_FILL, ACTION_TYPE, BrowserStep, Target

_LINE = re.compile(r"""^ *'?(\w+)(?: ("(?:[^"\\]|\\.)*"))?[^"\n]*? \[ref=(\w+)\]""", re.M)
_REF = re.compile(r'"ref": "(\w+)"')
_OWN_TEXT = "(element) => element.childElementCount ? '' : element.innerText?.trim() ?? ''"


class _Seen(NamedTuple):
    role: str
    name: str


class Refs:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._seen: dict[str, _Seen] = {}
        self._typed: list[str] = []
        # These are about the current turn.
        self.used: list[str] = []  # where each ref of an action led, in words
        self._at_start: dict[str, Facts] = {}
        self._typed_at_start: list[str] = []

    def learn(self, snapshot: str) -> None:
        found = _LINE.findall(snapshot)
        self._seen = {ref: _Seen(role, str(parsed(name) or "")) for role, name, ref in found}
        self.used = []

    async def remember(self, arguments: Sequence[Any]) -> None:
        """Notes what the refs in a turn's later calls mean, before any action can change that."""
        self._at_start, self._typed_at_start = {}, list(self._typed)
        async with best_effort():
            for ref in self._seen.keys() & _REF.findall(json.dumps(arguments)):
                if await self._locator(ref).count():
                    self._at_start[ref] = await Facts.of(self._locator(ref), self._typed)

    def note(self, step: BrowserStep) -> None:
        """Remembers typed text, which is the surest way to tell a list's items apart."""
        if step.action in (ACTION_FILL, ACTION_TYPE) and len(step.value.strip()) > 2:
            self._typed.append(step.value.strip())

    async def target(self, ref: str, for_reading: bool) -> Data:
        if not (ref in self._seen and await self._locator(ref).count()):
            raise BadInput(f"{one_line(ref, 20)} is not on the page any more")
        if await self._has_changed(ref, for_reading):
            raise BadInput(f"{ref} has become something else since you saw it")
        element, (role, name) = self._locator(ref), self._seen[ref]
        facts = await Facts.of(element, self._typed)
        if not (found := await targets.lasting(element, role, name, facts, for_reading)):
            raise BadInput(f"{ref} is not visible, or is in a frame; try its label or its parent")
        words = one_line(f"{ref}: {describe_target(Target(**found))}")
        if not for_reading and words not in self.used:
            self.used.append(words)
        return found

    async def own_text(self, ref: object) -> str:
        """Returns the element's text if it is short and there are no child elements, or else ""."""
        if ref not in list(self._seen):
            return ""
        text = str(await self._locator(str(ref)).evaluate(_OWN_TEXT))
        return text if len(text) <= targets.MAX_TEXT else ""

    def _locator(self, ref: str) -> Locator:
        return self._page.locator(f"aria-ref={ref}")

    async def _has_changed(self, ref: str, for_reading: bool) -> bool:
        """A framework may reuse a node for another control, or for the next item of a list."""
        element, (role, name) = self._locator(ref), self._seen[ref]
        now = await Facts.of(element, self._typed_at_start)
        before = self._at_start.get(ref, now)
        # The nearest part of the page that held typed text tells which item this was.
        levels = zip(before.typed, now.typed, strict=False)
        had, has = next((pair for pair in levels if pair[0]), (set(), set()))
        if had - has and has - had:
            return True
        if not targets.is_role(role):
            return not for_reading and now.text != before.text
        if for_reading and role != "button" and name.split() == before.text.split():
            name = ""  # it is the very text that is to be read
        alike = self._page.get_by_role(
            cast(Any, role), name=name or None, exact=True, include_hidden=not name
        )
        return not await element.and_(alike).count()
