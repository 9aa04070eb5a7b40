"""Finds a browser script's targets on a page."""

import re
from typing import Any, NamedTuple, cast

from playwright.async_api import Locator, Page

from proctor.v1 import benchmark_pb2 as pb

# Returns a point in an element, relative to its padding box and then to the window.
_POINT = """(element, [across, down]) => {
  element.scrollIntoView({block: "nearest", inline: "nearest", behavior: "instant"});
  const box = () => element.getBoundingClientRect();
  const within = (share, size) => Math.min(Math.max(share * size, 0.5), size - 0.5);
  const x = within(across, box().width - 2 * element.clientLeft);
  const y = within(down, box().height - 2 * element.clientTop);
  const spot = () => [box().left + element.clientLeft + x, box().top + element.clientTop + y];
  const beyond = (at, size) => (at < 0 || at >= size ? at - size / 2 : 0);
  const [left, top] = [beyond(spot()[0], innerWidth), beyond(spot()[1], innerHeight)];
  scrollBy({left, top, behavior: "instant"});
  return [x, y, ...spot()];
}"""


class Point(NamedTuple):
    x: float
    y: float
    window_x: float
    window_y: float


def locate(page: Page, target: pb.Target) -> Locator:
    """Matches only visible elements, since a person could use no others."""
    scope = locate(page, target.within) if target.HasField("within") else page
    if target.role:
        name = whole(target.name) if target.name else None
        found = scope.get_by_role(cast(Any, target.role), name=name)
    elif target.label:
        found = scope.get_by_label(whole(target.label))
    elif target.placeholder:
        found = scope.get_by_placeholder(whole(target.placeholder))
    elif target.css:
        found = scope.locator(f"css={target.css}")
    else:
        found = scope.get_by_text(whole(target.text))
    found = found.filter(
        has_text=target.has_text or None, visible=None if is_option(target) else True
    )
    return found.nth(target.nth) if target.HasField("nth") else found


def is_option(target: pb.Target) -> bool:
    """The options of a closed menu have no size, but they still count as visible."""
    return target.role == "option" or bool(re.search(r"(^|[\s>])option\b[^\s>]*$", target.css))


async def point(page: Page, target: pb.Target) -> Point:
    """Scrolls the target's point into view, and returns its position."""
    found = await locate(page, target).evaluate(_POINT, list(target.at) or [0.5, 0.5])
    try:
        return Point(*map(float, found))
    except (TypeError, ValueError) as error:
        raise AssertionError("the page does not give the element's position") from error


def whole(text: str) -> re.Pattern[str]:
    """Matches the whole text, so that "Done" does not find "Not done".

    Punctuation is written as hex escapes, because those survive Playwright's selector syntax.
    """
    words = (re.sub(r"[ -/:-@\[-`{-~]", lambda m: f"\\x{ord(m[0]):02x}", w) for w in text.split())
    return re.compile(r"^\s*" + r"\s+".join(words) + r"\s*$", re.IGNORECASE)
