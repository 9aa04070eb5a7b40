"""Signing in and out. The cookie holds the access token, so any replica can serve any request."""

import urllib.parse

from aiohttp import web

from proctor.errors import Denied, Forbidden
from proctor.web import queries
from proctor.web.guards import TOKEN_COOKIE, identify
from proctor.web.rendering import render
from proctor.web.site import SITE

_SECONDS = 7 * 86_400
routes = web.RouteTableDef()


@routes.get("/sign-in")
async def form(request: web.Request) -> web.Response:
    if token := request.app[SITE].keys.pop(queries.text(request, "key"), ""):
        return await _sign_in(request, token)
    if "key" in request.query:  # it has been used, perhaps by this browser
        raise web.HTTPSeeOther(_destination(request))
    return render(request, "sign-in.html", mistake="", next=_destination(request))


@routes.post("/sign-in")
async def sign_in(request: web.Request) -> web.Response:
    return await _sign_in(request, (await queries.form(request)).get("token", "").strip())


@routes.post("/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    raise _with_cookie(web.HTTPSeeOther("/sign-in"), "", 0)


async def _sign_in(request: web.Request, token: str) -> web.Response:
    try:
        await identify(request, token)
    except Denied as error:
        mistake = str(error) if isinstance(error, Forbidden) else "that token is wrong"
        return render(request, "sign-in.html", 401, mistake=mistake, next=_destination(request))
    raise _with_cookie(web.HTTPSeeOther(_destination(request)), token, _SECONDS)


def _destination(request: web.Request) -> str:
    return queries.own_path(queries.text(request, "next"))


def _with_cookie(response: web.HTTPException, token: str, seconds: int) -> web.HTTPException:
    value = urllib.parse.quote(token, safe="", errors="replace")
    # Lax, so that a link from a chat opens without another sign-in.
    response.set_cookie(
        TOKEN_COOKIE, value, max_age=seconds, secure=True, httponly=True, samesite="Lax"
    )
    return response
