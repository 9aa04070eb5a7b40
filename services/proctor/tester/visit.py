"""One page in a fresh browser context, and the evidence of what happened on it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from playwright.async_api import Browser, Dialog, Error, Page, Request

from proctor.display import one_line
from proctor.gateway.egress import Address
from proctor.rpc.artifacts import Artifacts
from proctor.scratch import private_folder
from proctor.v1.trial_pb2 import Evidence

_BRIEF_SECONDS = 10
_MAX_CONSOLE_LINES = 200
_MAX_TRACE_BYTES = 64 << 20
_OVERLAY = """() => {
  const vite = document.querySelector("vite-error-overlay")?.shadowRoot?.querySelector(".message");
  const webpack = document.querySelector("iframe#webpack-dev-server-client-overlay");
  const text = webpack?.contentDocument?.body?.innerText ?? "";
  return vite?.textContent ?? (/Compiled with problems|Failed to compile/.test(text) ? text : "");
}"""
_OPTIONAL_SCRIPTS = "[...document.scripts].filter((tag) => tag.async).map((tag) => tag.src)"
_SHOWS_SOMETHING = f"""() => ({_OVERLAY})() || document.body?.innerText.trim() ||
  [...document.querySelectorAll("body *")].some((element) => element.shadowRoot ||
    (element.matches("input, button, select, textarea, canvas, svg, img, iframe") &&
      element.checkVisibility()))"""


class Visit:
    def __init__(self, page: Page, traced: bool) -> None:
        self.page = page
        self._traced = traced
        self.console: list[str] = []
        self.uncaught: list[str] = []
        self._scripts: set[str] = set()
        self.crashed = False
        page.on("console", lambda message: self._note(f"{message.type}: {message.text}"))
        page.on("pageerror", self._note_uncaught)
        page.on("request", self._note_request)
        page.on("dialog", self._accept)
        page.on("crash", lambda _: setattr(self, "crashed", True))

    async def shows_something(self, seconds: float) -> bool:
        try:
            await self.page.wait_for_function(_SHOWS_SOMETHING, timeout=seconds * 1000, polling=50)
        except Error:
            return False
        return True

    async def compile_error(self) -> str:
        """What the dev server's error overlay says, if one covers the page."""
        async with briefly():
            return one_line(str(await self.page.evaluate(_OVERLAY)))
        return ""

    async def needed_hosts(self) -> set[str]:
        """Where the page gets code that it cannot do without, unlike a visitor counter."""
        if not self.uncaught:
            async with briefly():
                optional = await self.page.evaluate(_OPTIONAL_SCRIPTS)
                return _hosts(self._scripts.difference(map(str, optional)))
        return self.code_hosts

    @property
    def code_hosts(self) -> set[str]:
        return _hosts(self._scripts)

    async def evidence(self, artifacts: Artifacts) -> Evidence:
        screenshot = trace = b""
        async with briefly():
            screenshot = await self.page.screenshot(timeout=0)
        if self._traced:
            with private_folder() as folder:
                async with briefly():
                    await self.page.context.tracing.stop(path=folder / "trace.zip")
                    if (folder / "trace.zip").stat().st_size <= _MAX_TRACE_BYTES:
                        trace = (folder / "trace.zip").read_bytes()
        return Evidence(
            screenshot_digest=await artifacts.put(screenshot) if screenshot else "",
            trace_digest=await artifacts.put(trace) if trace else "",
            console=self.console,
        )

    def _note(self, line: str) -> None:
        if len(self.console) < _MAX_CONSOLE_LINES:
            self.console.append(one_line(line[:2000], limit=500))

    def _note_uncaught(self, error: Error) -> None:
        self.uncaught = self.uncaught or [one_line(f"{error.name}: {error.message}")]
        self._note(f"uncaught: {error.name}: {error.message}")

    def _note_request(self, request: Request) -> None:
        if request.resource_type == "script":
            self._scripts.add(request.url)

    async def _accept(self, dialog: Dialog) -> None:
        self._note(f"{dialog.type}: {dialog.message}")
        with contextlib.suppress(Error):
            await dialog.accept(dialog.default_value)


def _hosts(urls: set[str]) -> set[str]:
    hosts = set()
    for url in urls:
        with contextlib.suppress(ValueError):
            hosts.add(str(Address.of(url)))
    return hosts


@contextlib.asynccontextmanager
async def visiting(browser: Browser, *, traced: bool) -> AsyncIterator[Visit]:
    context = await browser.new_context(locale="en-US", timezone_id="UTC")
    try:
        if traced:
            await context.tracing.start(screenshots=True, snapshots=True)
        yield Visit(await context.new_page(), traced)
    finally:
        async with briefly():
            await context.close()


@contextlib.asynccontextmanager
async def briefly() -> AsyncIterator[None]:
    """For what a looping page could hang for ever, and what we can do without."""
    with contextlib.suppress(Error, TimeoutError):
        async with asyncio.timeout(_BRIEF_SECONDS):
            yield
