"""Finds a target for an element that will find it again, also in a later version of the app."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.async_api import ElementHandle, Error, Locator

from proctor.loader.scripts import ROLES
from proctor.models.documents import dig, parsed
from proctor.tester.browser.locators import locate
from proctor.v1.benchmark_pb2 import Target

Data = dict[str, Any]
MAX_TEXT = 80
_FACTS = Path(__file__).with_name("facts.js").read_text()
_POSITION = "(all, element) => [all.indexOf(element), all.length]"
# The words that name a value, as in "Status: Done", "Total 12" and "3 items left".
_LABEL = re.compile(r"^([^\W\d][^\d:]+)[\d:]|^\W*\d+ ([^\W\d][^\d:]+)$")


@dataclass(frozen=True)
class Facts:
    """What facts.js says of an element. A page can tamper with it, so nothing is taken on trust."""

    found: Any

    @classmethod
    async def of(cls, element: Locator, typed: list[str]) -> "Facts":
        return cls(parsed(str(await element.evaluate(_FACTS, typed))))

    @property
    def text(self) -> str:
        return self.one("text")

    @property
    def typed(self) -> list[set[str]]:
        """The typed texts in the element, in its parent, and so on."""
        return [set(map(str, each)) for each in self.many("typed") if isinstance(each, list)]

    def one(self, key: str) -> str:
        return str(dig(self.found, key) or "")

    def many(self, key: str) -> list[Any]:
        return found[:20] if isinstance(found := dig(self.found, key), list) else []


def is_role(role: str) -> bool:
    return role in ROLES and role != "generic"


async def lasting(
    element: Locator, role: str, name: str, facts: Facts, for_reading: bool
) -> Data | None:
    """Returns the first target that finds only this element. A position is the last resort."""
    handle, by_position = await element.element_handle(), None
    for candidate in _candidates(role, name, facts, for_reading):
        index, count = await _position(element, candidate, handle)
        if (index, count) == (0, 1):
            return candidate
        if index >= 0:
            by_position = by_position or {**candidate, "nth": index}
    path = {"css": facts.one("path")}
    return by_position or (path if (await _position(element, path, handle))[1] else None)


def _candidates(role: str, name: str, facts: Facts, for_reading: bool) -> Iterator[Data]:
    finders, owners = list(_finders(role, name, facts, for_reading)), facts.many("owners")
    for finder in finders:
        yield finder
        yield from ({**finder, "within": owner} for owner in owners)
    if label := _LABEL.search(facts.text[:MAX_TEXT]):
        # Within its owner, or the same words in another item would pass for it.
        scope = {"within": owners[0]} if owners else {}
        yield {**finders[-1], "has_text": (label[1] or label[2]).strip(), **scope}
    for region in facts.many("regions"):
        yield from ({**finder, "within": region} for finder in finders)


def _finders(role: str, name: str, facts: Facts, for_reading: bool) -> Iterator[Data]:
    """Yields the ways to find an element, best first.

    An element that is being read is not found by its own text, unless it is a button. Otherwise the
    button 7 would satisfy an assertion that the display shows 7.
    """
    text = facts.text
    is_own_text = bool(text) and name.split() == text.split()
    if name and not (for_reading and is_own_text and role != "button"):
        if is_role(role):
            yield {"role": role, "name": name}
        yield {"label": name}
    if placeholder := facts.one("placeholder"):
        yield {"placeholder": placeholder}
    if 0 < len(text) <= MAX_TEXT and not for_reading:
        yield {"text": text}
    if is_role(role):
        yield {"role": role}
    yield from ({"css": handle} for handle in facts.many("handles"))
    yield {"css": facts.one("kind")}


async def _position(element: Locator, candidate: Data, handle: ElementHandle) -> tuple[int, int]:
    with contextlib.suppress(Error, TypeError, ValueError):
        matches = locate(element.page, Target(**candidate))
        index, count = await matches.evaluate_all(_POSITION, handle)
        return int(index), int(count)
    return -1, 0
