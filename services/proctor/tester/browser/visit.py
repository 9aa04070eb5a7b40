"""One page in a fresh browser context, and the evidence of what happened on it."""

import contextlib
import mimetypes
import re
from collections.abc import AsyncIterator, MutableSequence
from pathlib import Path

from playwright.async_api import (
    Browser,
    ConsoleMessage,
    Dialog,
    Download,
    Error,
    FilePayload,
    Page,
    Request,
)

from proctor.display import one_line
from proctor.errors import ProctorError
from proctor.gateway.egress import Address
from proctor.rpc.artifacts import Artifacts
from proctor.sandboxes.output import Execution, Output
from proctor.sandboxes.sandbox import Sandbox
from proctor.scratch import private_folder
from proctor.tester.browser.texts import EarlierTexts
from proctor.v1.trial_pb2 import Evidence
from proctor_supervisor import awake

_BRIEF_SECONDS = 10
_MAX_CONSOLE_LINES = 200
_MAX_STEP_CHARACTERS = 1000
_MAX_TRACE_BYTES = 64 << 20
_MAX_FILE_BYTES = 16 << 20
_PAGE_SETUP = Path(__file__).with_name("page-setup.js").read_text()
DEV_TOOL_NOISE = re.compile(r"^\[(vite|HMR|webpack)|React DevTools|^Failed to load resource")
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


class BrowserLost(ProctorError):
    pass


class Visit:
    def __init__(self, page: Page, sandbox: Sandbox, traced: bool) -> None:
        """`sandbox` is the browser's."""
        self.page, self._sandbox = page, sandbox
        # These are the messages since the last action.
        self.messages: dict[str, list[str]] = {"console": [], "dialogs": []}
        # Set `notes_texts` if an assertion may ask what is new since the last action.
        self.notes_texts, self.earlier_texts = False, EarlierTexts(page)
        self.step_log: MutableSequence[str] = []  # a dialog's text is added to the latest step
        self.dialog_answers: list[str] | None = []  # None dismisses every dialog
        self._files: dict[str, FilePayload] = {}
        self._traced = traced
        self.console: list[str] = []
        self.uncaught: list[str] = []
        self._scripts: set[str] = set()
        self.crashed = False
        page.on("console", self._note_message)
        page.on("pageerror", self._note_uncaught)
        page.on("request", self._note_request)
        page.on("dialog", self._answer)
        page.on("crash", lambda _: setattr(self, "crashed", True))

    async def before_action(self) -> None:
        for messages in self.messages.values():
            messages.clear()
        if self.notes_texts:
            await self.earlier_texts.note()

    async def keep(self, name: str, download: Download) -> None:
        reading = Execution(stdout=Output(_MAX_FILE_BYTES))
        argv = ["head", "-c", str(_MAX_FILE_BYTES + 1), str(await download.path())]
        await self._sandbox.run(argv, timeout=60, into=reading)
        if reading.exit_code != 0:
            raise BrowserLost(f"cannot fetch a download from Chromium: {reading.stderr}")
        if reading.stdout.dropped:
            raise AssertionError(f"the download is over {_MAX_FILE_BYTES >> 20} MiB")
        self._files[name] = _payload(download.suggested_filename, bytes(reading.stdout))

    def file(self, name: str, text: str) -> FilePayload:
        return self._files.get(name) or _payload(name, text.encode())

    def has_file(self, name: str) -> bool:
        return name in self._files

    def text_of(self, name: str) -> str:
        return self.file(name, "")["buffer"].decode(errors="replace")

    async def shows_something(self, seconds: float) -> bool:
        try:
            await self.page.wait_for_function(_SHOWS_SOMETHING, timeout=seconds * 1000, polling=50)
        except Error:
            return False
        return True

    async def compile_error(self) -> str:
        """Returns the text of the dev server's error overlay, or "" if there is none."""
        async with best_effort():
            return one_line(str(await self.page.evaluate(_OVERLAY)))
        return ""

    async def needed_hosts(self) -> set[str]:
        """Returns the hosts of the page's essential scripts.

        An async script, such as a visitor counter, is optional unless the page has thrown an error.
        """
        if not self.uncaught:
            async with best_effort():
                optional = await self.page.evaluate(_OPTIONAL_SCRIPTS)
                return _hosts(self._scripts.difference(map(str, optional)))
        return self.code_hosts

    @property
    def code_hosts(self) -> set[str]:
        return _hosts(self._scripts)

    async def evidence(self, artifacts: Artifacts) -> Evidence:
        screenshot = trace = b""
        async with best_effort():
            screenshot = await self.page.screenshot(timeout=0)
        if self._traced:
            with private_folder() as folder:
                async with best_effort():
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

    def _note_message(self, message: ConsoleMessage) -> None:
        self._note(f"{message.type}: {message.text}")
        if not DEV_TOOL_NOISE.search(message.text[:200]):
            self._add("console", message.text)

    def _add(self, log: str, text: str) -> None:
        if len(self.messages[log]) < _MAX_CONSOLE_LINES:
            self.messages[log].append(text[:2000])

    def _note_uncaught(self, error: Error) -> None:
        self.uncaught = self.uncaught or [one_line(f"{error.name}: {error.message}")]
        self._note(f"uncaught: {error.name}: {error.message}")

    def _note_request(self, request: Request) -> None:
        if request.resource_type == "script":
            self._scripts.add(request.url)

    async def _answer(self, dialog: Dialog) -> None:
        words = dialog.message + (f" [{dialog.default_value}]" if dialog.default_value else "")
        self._note(f"{dialog.type}: {words}")
        self._add("dialogs", words)
        if self.step_log and len(self.step_log[-1]) < _MAX_STEP_CHARACTERS:
            self.step_log[-1] += f' ({dialog.type}: "{one_line(words, limit=200)}")'
        with contextlib.suppress(Error):
            if (answers := self.dialog_answers) is None:
                await dialog.dismiss()
            elif dialog.type == "prompt" and answers:
                await dialog.accept(answers.pop(0) if answers[1:] else answers[0])
            else:
                await dialog.accept(dialog.default_value)


def _payload(name: str, data: bytes) -> FilePayload:
    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return {"name": name, "mimeType": kind, "buffer": data}


def _hosts(urls: set[str]) -> set[str]:
    hosts = set()
    for url in urls:
        with contextlib.suppress(ValueError):
            hosts.add(str(Address.of(url)))
    return hosts


@contextlib.asynccontextmanager
async def visiting(browser: Browser, sandbox: Sandbox, *, traced: bool) -> AsyncIterator[Visit]:
    context = await browser.new_context(locale="en-US", timezone_id="UTC")
    try:
        if traced:
            await context.tracing.start(screenshots=True, snapshots=True)
        await context.add_init_script(_PAGE_SETUP)
        yield Visit(await context.new_page(), sandbox, traced)
    finally:
        async with best_effort():
            await context.close()


@contextlib.asynccontextmanager
async def best_effort() -> AsyncIterator[None]:
    """Limits the time of an optional call, which a looping page could hang. Ignores failure."""
    with contextlib.suppress(Error, TimeoutError):
        async with awake.timeout(_BRIEF_SECONDS):
            yield
