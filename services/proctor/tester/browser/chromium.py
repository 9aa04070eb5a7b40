"""Runs Chromium in a sandbox of its own, since the pages that it opens are untrusted."""

import asyncio
import contextlib
import math
import os
import re
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

from playwright.async_api import Browser, Playwright, async_playwright

from proctor.display import output_tail, with_cause
from proctor.errors import NotReady
from proctor.gateway.egress import Egress
from proctor.gateway.proxy import Proxy
from proctor.sandboxes.base import Backend
from proctor.sandboxes.none import NoneBackend
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox, SandboxLost
from proctor.scratch import private_folder
from proctor.settings import Settings
from proctor.tasks import TaskSet, background, uninterrupted
from proctor_supervisor.pipes import Pipe, socket_pipe, splice

_SHELL = "chromium-headless-shell"  # it starts sooner, and a page costs less
_NAMES = "chromium", "chromium-browser", "google-chrome", "google-chrome-stable"
_DISPLAY_VARIABLES = "DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"
_LISTENING = re.compile(r"DevTools listening on ws://127\.0\.0\.1:(\d+)(/\S+)\s")
# Playwright asks to compress each message, which costs both ends more than it saves.
_COMPRESSION = re.compile(rb"(?im)^Sec-WebSocket-Extensions:.*\n")
_FLAGS = [
    "--remote-debugging-port=0",
    # No request goes around the proxy: not to localhost, not by DNS, not by WebRTC.
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    # Chromium must make no background requests and show no prompts.
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--no-first-run", "--no-default-browser-check", "--disable-extensions", "--disable-breakpad"),
    *("--password-store=basic", "--use-mock-keychain", "--no-startup-window", "--disable-gpu"),
    # Tests run side by side, and none may be slowed for being in the background.
    *("--disable-background-timer-throttling", "--disable-renderer-backgrounding"),
    *("--disable-backgrounding-occluded-windows", "--disable-ipc-flooding-protection"),
    *("--enable-automation", "--disable-hang-monitor", "--disable-field-trial-config"),
    # The full browser draws its own toolbar with a web page, which costs more than most apps.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,AimEnabled,"
    "InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    "HttpsUpgrades,PaintHolding,MediaRouter,OptimizationHints,Translate",
]


class Chromium:
    def __init__(self, settings: Settings, backend: Backend) -> None:
        self._settings = settings
        # A window needs the user's display, which no sandbox may have.
        self._backend = NoneBackend(settings) if settings.headed else backend

    async def executable(self) -> Path:
        if not self._backend.on_this_machine:
            return Path(_SHELL)  # the image has it
        if chosen := self._settings.chromium:
            if not (found := shutil.which(chosen)):
                raise NotReady(f"PROCTOR_CHROMIUM is '{chosen}', which is not a program")
            return Path(found).resolve()
        names = _NAMES if self._settings.headed else (_SHELL, *_NAMES)
        for found in filter(None, map(shutil.which, names)):
            if not _is_snap(Path(found)):
                return Path(found).resolve()
        async with _driver() as driver:
            if (own := Path(driver.chromium.executable_path)).exists():
                return own.resolve()
        raise NotReady(
            "Chromium is missing. On Debian, run: sudo apt-get install chromium\n"
            "Elsewhere, in Proctor's environment: playwright install --with-deps chromium"
        )

    @contextlib.asynccontextmanager
    async def sandbox(self, wait_seconds: float = math.inf) -> AsyncIterator[Sandbox]:
        executable = await self.executable()
        # A browser's own folder is mounted whole. Any other executable is mounted alone, so that
        # the files beside it stay hidden.
        program = executable.parent if (executable.parent / "icudtl.dat").exists() else executable
        async with self._backend.start(programs=[program], retry_seconds=wait_seconds) as sandbox:
            yield sandbox

    @contextlib.asynccontextmanager
    async def open(self, sandbox: Sandbox, proxy: Proxy) -> AsyncIterator[Browser]:
        """Starts a browser whose only network is `proxy`."""
        flags = self._flags(sandbox, await sandbox.listen(proxy.serve))
        argv, execution = [str(await self.executable()), *flags], Execution()
        running = sandbox.run(argv, environment=self._display(), into=execution)
        async with background(running) as process, _driver() as driver:
            port, path = await _debugging_address(execution, process)
            async with _relay(sandbox, port) as near_port:
                endpoint = f"ws://127.0.0.1:{near_port}{path}"
                # Chromium saves downloads at the same path on its side, where /tmp is writable.
                with private_folder("/tmp") as folder:
                    yield await driver.chromium.connect_over_cdp(
                        endpoint, timeout=60_000, artifacts_dir=folder, is_local=True
                    )

    async def version(self) -> str:
        async def nothing(port: int) -> Pipe:
            raise ConnectionRefusedError

        proxy = Proxy(Egress(), loopback=nothing)
        async with self.sandbox() as sandbox, self.open(sandbox, proxy) as browser:
            await browser.new_page()
            return browser.version

    def _flags(self, sandbox: Sandbox, proxy_port: int) -> list[str]:
        flags = [*_FLAGS, f"--proxy-server=http://127.0.0.1:{proxy_port}"]
        flags.append(f"--user-data-dir={sandbox.workspace}")
        if not self._settings.headed:
            flags.append("--headless")
        if sandbox.isolated or os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium's sandbox cannot start in ours, or as root
        return flags

    def _display(self) -> dict[str, str]:
        if not self._settings.headed:
            return {}
        given = {name: os.environ[name] for name in _DISPLAY_VARIABLES if name in os.environ}
        return {"XAUTHORITY": str(Path.home() / ".Xauthority"), **given}


@contextlib.asynccontextmanager
async def _driver() -> AsyncIterator[Playwright]:
    """Starts a driver for one browser, so that a page that crashes it harms no other test."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            driver = await uninterrupted(stack.enter_async_context(async_playwright()))
        except Exception as error:  # Playwright raises no narrower type
            raise NotReady(
                f"Playwright does not start: {error}. "
                "If it lacks libatomic, run: sudo apt-get install libatomic1"
            ) from error
        yield driver


def _is_snap(program: Path) -> bool:
    """Ubuntu's package is a stub for a snap, which cannot start in a sandbox."""
    with program.open("rb") as file:
        return program.resolve().name == "snap" or b"/snap/bin/" in file.read(4096)


async def _debugging_address(
    execution: Execution, process: asyncio.Task[Execution]
) -> tuple[int, str]:
    for _ in range(3000):
        if found := _LISTENING.search(str(execution.stderr)):
            return int(found[1]), found[2]
        if (await asyncio.wait([process], timeout=0.02))[0]:
            process.result()
            break
    raise SandboxLost(with_cause("Chromium did not start", output_tail(str(execution.stderr))))


@contextlib.asynccontextmanager
async def _relay(sandbox: Sandbox, port: int) -> AsyncIterator[int]:
    """Opens a local port that leads to the browser. It accepts one connection: Playwright's."""
    tasks = TaskSet()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        listener.close()
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, SandboxLost):
            request = await reader.readuntil(b"\r\n\r\n")
            with contextlib.closing(await sandbox.connect_unchecked(port)) as browser:
                await browser.write(_COMPRESSION.sub(b"", request))
                await splice(socket_pipe(reader, writer), browser)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.start(relay(reader, writer))

    listener = await asyncio.start_server(accept, "127.0.0.1")
    async with contextlib.aclosing(tasks):
        with contextlib.closing(listener):
            yield listener.sockets[0].getsockname()[1]
