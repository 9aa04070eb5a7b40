"""What the model is shown of a page. All of it is bounded, since the page decides its size."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from playwright.async_api import Locator, Page

from proctor.tester.visit import briefly

_MAX_CHARACTERS = 24_000
_MAX_MARKUP = 4000
_MAX_HEIGHT = 2000
_ALIKE_SHOWN = 24
_MAX_NEWS = 15
_DIGITS = re.compile(r"\d+")
_CANVASES = """() => [...document.querySelectorAll("canvas")].filter((one) => one.checkVisibility())
  .slice(0, 20).map((one, nth) => `- canvas {"css": "canvas", "nth": ${nth}}: ` +
    `${one.clientWidth}x${one.clientHeight} on the screen, ${one.width}x${one.height} inside`)"""


async def snapshot(page: Page) -> str:
    async with briefly():
        lines = _condensed((await page.aria_snapshot(mode="ai", timeout=0)).splitlines())
        canvases = await page.evaluate(_CANVASES)  # they have no role, and so no line
        text = "\n".join([*lines, *(map(str, canvases) if isinstance(canvases, list) else [])])
        return _shortened(text, _MAX_CHARACTERS)
    return "(the page does not respond)"


def with_console(snapshot: str, news: Sequence[str]) -> str:
    return "\n".join([snapshot, *(["", "New in the console:"] if news else []), *news[-_MAX_NEWS:]])


async def screenshot(page: Page) -> bytes:
    clip: Any = {"x": 0, "y": 0, "width": _MAX_HEIGHT, "height": _MAX_HEIGHT}
    return await page.screenshot(full_page=True, clip=clip, timeout=0)


async def markup(element: Locator) -> str:
    html = str(await element.evaluate("(element) => element.outerHTML"))
    return f"{await element.bounding_box()}\n{_shortened(html, _MAX_MARKUP)}"


def _condensed(lines: Sequence[str]) -> Iterator[str]:
    """A grid of a thousand cells would crowd out all else."""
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
