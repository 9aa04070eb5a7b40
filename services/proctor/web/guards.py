"""What every request passes through: checks of its host, origin and token, and error pages."""

import re
import time
import urllib.parse

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from proctor import errors
from proctor.display import one_line
from proctor.proxies import is_loopback
from proctor.rpc.status import calling
from proctor.v1.browse_pb2 import GetCallerRequest
from proctor.web.rendering import render
from proctor.web.site import CALLER, SERVER, SERVICES, SITE, STARTED, Services

# With this prefix, a browser takes the cookie only from this very host, and only over HTTPS or
# from loopback.
TOKEN_COOKIE = "__Host-proctor-token"
NEEDS_TOKENS = (
    "Set PROCTOR_TOKEN on the server, or if that network is trusted, pass --allow-unauthenticated."
)
_OPEN_PATHS = "/sign-in", "/sign-out", "/static/", "/healthz"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ERROR_PAGES: dict[type[errors.ProctorError], tuple[int, str]] = {
    errors.NotFound: (404, "Not found"),
    errors.BadInput: (400, "That did not work"),
    errors.Forbidden: (403, "Not allowed"),
    errors.Denied: (401, "Sign in first"),
    errors.Unavailable: (503, "The server cannot be reached"),
    errors.NotReady: (409, "Not ready"),
    errors.ProctorError: (500, "Something went wrong"),
}
log = structlog.get_logger()


async def add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


@web.middleware
async def _refuse_strangers(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site can point its own name at this address, or make a browser post here."""
    if request.path != "/healthz" and not _is_own_host(request):
        raise web.HTTPForbidden(
            text=f"These pages are not served as '{one_line(request.host)}'. If that name is "
            "yours, add it to PROCTOR_HTTP_HOSTS.\n"
        )
    if request.method not in ("GET", "HEAD") and not _is_own_origin(request):
        raise web.HTTPForbidden(text="This request did not come from one of these pages.\n")
    return await handler(request)


def _is_own_host(request: web.Request) -> bool:
    if not (found := re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::\d+)?", request.host.lower())):
        return False
    name, own = found[1] or found[2], request.get_extra_info("sockname", [""])[0]
    return is_loopback(name) or name == own or name in request.app[SITE].host_names


def _is_own_origin(request: web.Request) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    return request.headers.get("Origin", "").partition("://")[2] == request.host


@web.middleware
async def _show_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        with calling(SERVER):
            return await handler(request)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
        failure: errors.ProctorError = errors.NotFound("there is no page at this address")
    except web.HTTPException:
        raise
    except errors.ProctorError as error:
        failure = error
    except Exception as error:
        log.exception("page failed", path=request.path)
        failure = errors.ProctorError(f"internal error: {error!r}")
    is_form = request.method == "POST"
    if type(failure) is errors.Denied and not is_form:
        raise web.HTTPSeeOther(URL("/sign-in").with_query(next=str(request.rel_url)))
    status, title = next(page for kind, page in _ERROR_PAGES.items() if isinstance(failure, kind))
    cause = "you are not signed in" if status == 401 else str(failure)
    shown = {"title": title, "cause": cause, "is_form": is_form, "needs_sign_in": status == 401}
    return render(request, "error.html", status, **shown, live=status == 503 and not is_form)


@web.middleware
async def _identify(request: web.Request, handler: Handler) -> web.StreamResponse:
    request[STARTED] = time.monotonic()
    if not request.path.startswith(_OPEN_PATHS):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":  # a proxy in front may have a sign-in of its own
            token = urllib.parse.unquote(request.cookies.get(TOKEN_COOKIE, ""))
        await identify(request, token)
    return await handler(request)


async def identify(request: web.Request, token: str) -> None:
    """Raises Denied if the server does not take the token."""
    site = request.app[SITE]
    services = Services(site.channel, token if re.fullmatch("[ -~]{1,1000}", token) else "")
    with calling(SERVER):
        caller = await services.browser.GetCaller(GetCallerRequest(), timeout=10)
    if not (caller.name or site.is_loopback or site.allows_unauthenticated):
        raise errors.Forbidden(f"these pages are on a network, and need a sign-in. {NEEDS_TOKENS}")
    request[SERVICES], request[CALLER] = services, caller


MIDDLEWARES = _refuse_strangers, _show_errors, _identify
