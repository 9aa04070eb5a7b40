"""Reads the text that an element shows, and the text that it showed before the last action."""

import contextlib
from pathlib import Path

from playwright.async_api import Error, JSHandle, Locator, Page

# Returns the text that an element shows. A menu shows only its selected option.
SHOWN = """(element) => {
  const chosen = (menu) => menu.selectedOptions[0]?.label ?? "";
  if (element.matches("select")) return chosen(element);
  if (element.matches("input, textarea")) return element.value;
  const plain = (text) => text.trim().replace(/\\s+/g, " ");
  return [...element.querySelectorAll("select")].filter((menu) => menu.checkVisibility()).reduce(
    (text, menu) => plain(text).replace(plain(menu.innerText), () => chosen(menu)),
    element.innerText ?? element.textContent);
}"""
_NOTE = f"() => ({Path(__file__).with_name('earlier.js').read_text()})({SHOWN})"
_BOTH = f"(all, earlier) => all.slice(0, 200).map((each) => [({SHOWN})(each), ...earlier(each)])"


class EarlierTexts:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._noted: JSHandle | None = None

    async def note(self) -> None:
        with contextlib.suppress(Error):  # the page is being replaced
            old, self._noted = self._noted, await self._page.evaluate_handle(_NOTE)
            if old:
                await old.dispose()

    async def read(self, elements: Locator) -> list[list[str]]:
        """Returns each element's text, followed by its earlier ones. A fresh page has none."""
        try:
            if self._noted:
                return [
                    list(map(str, each)) for each in await elements.evaluate_all(_BOTH, self._noted)
                ]
        except Error:
            self._noted = None
        return [[str(await element.evaluate(SHOWN))] for element in (await elements.all())[:200]]
