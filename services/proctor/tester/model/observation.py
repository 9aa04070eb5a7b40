"""The model's observations of a page. Each has a size limit, since a page can be any size."""

import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from playwright.async_api import Locator, Page

from proctor.tester.browser.visit import best_effort

_MAX_CHARACTERS = 24_000
_MAX_MARKUP = 4000
_MAX_HEIGHT = 2000
_ALIKE_SHOWN = 24
_MAX_NEW_LINES = 15
_DIGITS = re.compile(r"\d+")
_NOISE = re.compile(r"^( *)- | \[active\]")
_OPTION = re.compile(r"""'?option (".*")((?: \[\w+\])*)'?""")
_UNLISTED = Path(__file__).with_name("unlisted.js").read_text()
_MARKUP = Path(__file__).with_name("markup.js").read_text()


async def snapshot(page: Page) -> str:
    async with best_effort():
        tree = (await page.aria_snapshot(mode="ai", timeout=0)).splitlines()
        lines = _condensed(list(_with_short_menus([_NOISE.sub(r"\1", line) for line in tree])))
        text = "\n".join([*lines, str(await page.evaluate(_UNLISTED))]).strip()
        return _shortened(text, _MAX_CHARACTERS)
    return "(the page does not respond)"


def update(before: str, now: str) -> str:
    """Returns what changed between two snapshots, or the whole page if that is shorter."""
    if before == now:
        return "The page has not changed."
    changes = "\n".join(_changes(before.splitlines(), now.splitlines()))
    if before and len(changes) < len(now):
        return f"What changed on the page:\n{changes}"
    return f"The whole page:\n{now}"


def listed(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([heading, *lines[-_MAX_NEW_LINES:]]) if lines else ""


async def screenshot(page: Page) -> bytes:
    clip: Any = {"x": 0, "y": 0, "width": _MAX_HEIGHT, "height": _MAX_HEIGHT}
    return await page.screenshot(full_page=True, clip=clip, timeout=0)


async def markup(element: Locator) -> str:
    html = str(await element.evaluate(_MARKUP))
    return f"{await element.bounding_box()}\n{_shortened(html, _MAX_MARKUP)}"


def _changes(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """Yields each line that came or went, under the unchanged lines that it is nested in."""
    above: list[str] = []  # the parents of the current line that have not been shown yet
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(a=old, b=new).get_opcodes():
        lines = [f"  {line}" for line in old[start:end]]
        if tag != "equal":
            lines = [f"- {line}" for line in old[start:end]]
            lines += [f"+ {line}" for line in new[new_start:new_end]]
        for line in lines:
            # A line that is only inserted also gets the one before it, to show where it went.
            deepest = _depth(line[2:]) - (tag != "insert")
            above = [each for each in above if _depth(each[2:]) <= deepest] + [line]
            if tag != "equal":
                yield from above
                above = []


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _with_short_menus(lines: Sequence[str]) -> Iterator[str]:
    """Puts the options of a closed menu on one line."""
    for are_options, group in itertools.groupby(
        lines, lambda x: bool(_OPTION.fullmatch(x.strip()))
    ):
        alike = list(group)
        if are_options and len(alike) <= 3 * _ALIKE_SHOWN:
            options = ", ".join(_OPTION.sub(r"\1\2", line.strip()) for line in alike)
            alike = [f"{' ' * _depth(alike[0])}options {options}"]
        yield from alike


def _condensed(lines: Sequence[str]) -> Iterator[str]:
    """Shortens runs of similar lines, since a grid of 1,000 cells would crowd out the rest."""
    for _, group in itertools.groupby(lines, lambda line: _DIGITS.sub("", line)):
        alike = list(group)
        if len(alike) <= 3 * _ALIKE_SHOWN:
            yield from alike
            continue
        yield from alike[:_ALIKE_SHOWN]
        indent = " " * _depth(alike[0])
        yield f"{indent}({len(alike) - _ALIKE_SHOWN - 1} more like these; find one with `nth`)"
        yield alike[-1]


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    gap = f"\n({len(text) - limit:,} characters left out)\n"
    return text[: limit * 2 // 3] + gap + text[-limit // 3 :]
