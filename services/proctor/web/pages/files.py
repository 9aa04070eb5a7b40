"""The site's own files, and downloads. Nothing that an agent made is served as a page."""

import re
from pathlib import Path

from aiohttp import web

from proctor.client.aio import format_named
from proctor.display import printable
from proctor.tasks import in_thread
from proctor.v1.reporter_pb2 import RenderReportRequest
from proctor.web import queries
from proctor.web.site import SERVICES

_STATIC = Path(__file__).parents[1] / "static"
_FILES = {
    **{path.name: path for path in _STATIC.iterdir()},
    "report.css": _STATIC.parents[1] / "reporter/templates/report.css",  # for the reporter's parts
}
_PNG = b"\x89PNG\r\n\x1a\n"
_INERT = {"Content-Security-Policy": "default-src 'none'; sandbox"}
routes = web.RouteTableDef()


@routes.get("/healthz")
async def health(request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


@routes.get("/static/{name}")
async def static(request: web.Request) -> web.StreamResponse:
    if not (path := _FILES.get(request.match_info["name"])):
        raise web.HTTPNotFound
    return web.FileResponse(path, headers={"Cache-Control": "no-cache"})


@routes.get("/artifacts/{digest}/{name}")
async def artifact(request: web.Request) -> web.StreamResponse:
    found = await request[SERVICES].artifacts.open(printable(request.match_info["digest"]))
    is_picture = found.read(len(_PNG)) == _PNG
    headers = (
        _INERT | {"Content-Type": "image/png"}
        if is_picture
        else _download(request.match_info["name"])
    )
    headers |= {"Content-Length": str(found.size)}
    return web.Response(body=in_thread(found.chunks()), headers=headers)


@routes.get("/runs/{run}/report.{format:html|json|csv}")
async def report(request: web.Request) -> web.StreamResponse:
    run, extension = await queries.the_run(request), request.match_info["format"]
    asked = RenderReportRequest(run_id=run.id, format=format_named(extension))  # type: ignore[arg-type]
    parts = request[SERVICES].reporter.RenderReport(asked)
    body = b"".join([part.chunk async for part in parts])  # an error must not leave half a file
    return web.Response(body=body, headers=_download(f"{run.id}.{extension}"))


def _download(name: str) -> dict[str, str]:
    plain = re.sub("[^A-Za-z0-9._-]", "-", name)
    return _INERT | {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": f'attachment; filename="{plain}"',
    }
