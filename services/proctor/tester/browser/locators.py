"""Finds a script's targets on a page."""

import re
from typing import Any, NamedTuple, cast

from playwright.async_api import Locator, Page

from proctor.v1 import benchmark_pb2 as pb

# A point in an element, from the corner of its padding box, and in the window.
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
    """Only what can be seen counts, as for a person."""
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
    """Those of a closed menu have no size, and are on offer all the same."""
    return target.role == "option" or bool(re.search(r"(^|[\s>])option\b[^\s>]*$", target.css))


async def point(page: Page, target: pb.Target) -> Point:
    """Scrolls it into view."""
    found = await locate(page, target).evaluate(_POINT, list(target.at) or [0.5, 0.5])
    try:
        return Point(*map(float, found))
    except (TypeError, ValueError) as error:
        raise AssertionError("the page hides where it is") from error


def whole(text: str) -> re.Pattern[str]:
    """So that "Done" does not find "Not done". Coded escapes survive Playwright's selectors."""
    words = (re.sub(r"[ -/:-@\[-`{-~]", lambda m: f"\\x{ord(m[0]):02x}", w) for w in text.split())
    return re.compile(r"^\s*" + r"\s+".join(words) + r"\s*$", re.IGNORECASE)
