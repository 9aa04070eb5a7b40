"""Serves the pages."""

import contextlib
import ssl
from collections.abc import AsyncIterator

from aiohttp import web
from yarl import URL

from proctor.errors import BadInput, Denied, NotReady, Unavailable
from proctor.proxies import is_loopback
from proctor.rpc.channels import open_channel
from proctor.rpc.status import calling
from proctor.rpc.tls import for_server
from proctor.settings import Settings, Tls
from proctor.v1.browse_pb2 import GetCallerRequest
from proctor.web import guards
from proctor.web.pages import files, history, review, run, runs, sign_in, trial
from proctor.web.site import SERVER, SITE, Services, Site


@contextlib.asynccontextmanager
async def serve_pages(
    settings: Settings, server: str, listen: tuple[str, int], allow_unauthenticated: bool = False
) -> AsyncIterator[Site]:
    """`server` is the scheduler's address. `listen` is a host and a port, which may be 0."""
    (host, port), tls = listen, _tls_context(settings.tls)
    names = {name.lower() for name in (host, *settings.http_hosts)}
    async with open_channel(server, tls=settings.tls) as channel:
        site = Site(channel, names, is_loopback(host), allow_unauthenticated)
        await _ask_about_tokens(site, host)
        app = web.Application(middlewares=guards.MIDDLEWARES)
        app[SITE] = site
        app.on_response_prepare.append(guards.add_security_headers)
        for page in (runs, run, trial, review, history, files, sign_in):
            app.add_routes(page.routes)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                # An empty host listens on IPv4 too, as gRPC does for [::].
                await web.TCPSite(
                    runner, "" if host == "::" else host, port, ssl_context=tls
                ).start()
            except OSError as error:
                raise NotReady(
                    f"cannot serve pages on {host}:{port}: it is in use, or not an address of this "
                    "machine. Choose another with --http."
                ) from error
            shown = "localhost" if host in ("::", "0.0.0.0") else host
            scheme, port = "https" if tls else "http", runner.addresses[0][1]
            site.url = URL.build(scheme=scheme, host=shown, port=port)
            yield site
        finally:
            await runner.cleanup()


async def _ask_about_tokens(site: Site, host: str) -> None:
    """A server that is not up yet is asked later, since each request repeats this check."""
    try:
        with calling(SERVER):
            await Services(site.channel, "").browser.GetCaller(GetCallerRequest(), timeout=10)
    except (Denied, Unavailable):
        site.has_tokens = True
        return
    if not (site.is_loopback or site.allows_unauthenticated):
        raise BadInput(
            f"whoever can reach {host} could read and cancel runs. {guards.NEEDS_TOKENS}"
        )


def _tls_context(tls: Tls) -> ssl.SSLContext | None:
    if not for_server(tls):  # it also explains what is wrong with the files
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tls.certificate, tls.key)
    return context
