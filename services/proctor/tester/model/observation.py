"""The model's observations of a page. Each has a size limit, since a page can be any size."""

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
_UNLISTED = Path(__file__).with_name("unlisted.js").read_text()
# Code is left out, since it shows what the app is meant to do and not what it does.
_MARKUP = """(element) => {
  const copy = document.implementation.createHTMLDocument().importNode(element, true);
  for (const each of copy.querySelectorAll("script, style")) each.remove();
  for (const each of [copy, ...copy.querySelectorAll("*")])
    for (const name of each.getAttributeNames()) if (/^on/.test(name)) each.removeAttribute(name);
  return copy.outerHTML;
}"""


async def snapshot(page: Page) -> str:
    async with best_effort():
        lines = _condensed((await page.aria_snapshot(mode="ai", timeout=0)).splitlines())
        text = "\n".join([*lines, str(await page.evaluate(_UNLISTED))]).strip()
        return _shortened(text, _MAX_CHARACTERS)
    return "(the page does not respond)"


def with_console(snapshot: str, new_lines: Sequence[str]) -> str:
    return "\n".join(
        [
            snapshot,
            *(["", "New console lines and dialogs:"] if new_lines else []),
            *new_lines[-_MAX_NEW_LINES:],
        ]
    )


async def screenshot(page: Page) -> bytes:
    clip: Any = {"x": 0, "y": 0, "width": _MAX_HEIGHT, "height": _MAX_HEIGHT}
    return await page.screenshot(full_page=True, clip=clip, timeout=0)


async def markup(element: Locator) -> str:
    html = str(await element.evaluate(_MARKUP))
    return f"{await element.bounding_box()}\n{_shortened(html, _MAX_MARKUP)}"


def _condensed(lines: Sequence[str]) -> Iterator[str]:
    """Shortens runs of similar lines, since a grid of 1,000 cells would crowd out the rest."""
    for _, group in itertools.groupby(lines, lambda line: _DIGITS.sub("", line)):
        alike = list(group)
        if len(alike) <= 3 * _ALIKE_SHOWN:
            yield from alike
            continue
        yield from alike[:_ALIKE_SHOWN]
        indent = alike[0].partition("-")[0]
        yield f"{indent}({len(alike) - _ALIKE_SHOWN - 1} more like these; find one with `nth`)"
        yield alike[-1]


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    gap = f"\n({len(text) - limit:,} characters left out)\n"
    return text[: limit * 2 // 3] + gap + text[-limit // 3 :]
