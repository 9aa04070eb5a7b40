"""`proctor view`"""

import sys
from typing import Annotated

import typer

from proctor.cli import options, process


def view(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run to open. Default: the list.")
    ] = "",
    http: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The address to serve the pages on.")
    ] = "127.0.0.1:8780",
    server: options.Server = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    allow_unauthenticated: options.AllowUnauthenticated = False,
) -> None:
    """Open the runs in a browser: watch them, read trials, review verdicts and follow trends.

    \b
    proctor view
    proctor view latest
    proctor view --server proctor.example.com:50051
    """
    import asyncio
    import contextlib
    import urllib.parse
    import webbrowser

    from proctor import host
    from proctor.cli.connection import REPORT_SERVICES, checked_address, has_display, host_and_port
    from proctor.settings import Settings
    from proctor.web import serve_pages

    settings, listen = Settings(), host_and_port(http, "--http")
    path = f"/runs/{urllib.parse.quote(run, safe='', errors='replace')}" if run else "/"

    async def command() -> int:
        with contextlib.suppress(asyncio.CancelledError):
            async with contextlib.AsyncExitStack() as stack:
                if server:
                    address = checked_address(server, "--server")
                else:
                    services = host.embedded(settings, REPORT_SERVICES, with_tokens=True)
                    address = await stack.enter_async_context(services)
                site = await stack.enter_async_context(
                    serve_pages(settings, address, listen, allow_unauthenticated)
                )
                process.after_imports()
                url = site.entrance(path, settings.token)
                process.print_stderr(f"the pages are at {url} (Ctrl-C stops them)")
                # Without a display, Python would start a text browser in this terminal.
                if has_display() and sys.stderr.isatty() and not no_browser:
                    await asyncio.to_thread(webbrowser.open, url)
                await asyncio.Event().wait()
        return process.DONE

    process.execute(command())
