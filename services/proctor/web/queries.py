"""Reads what an address asks for."""

import re

from aiohttp import web

from proctor.client.filters import run_filter
from proctor.display import one_line, printable
from proctor.errors import BadInput
from proctor.v1.browse_pb2 import TrialFilter
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.run_pb2 import Run
from proctor.v1.scheduler_pb2 import GetRunRequest
from proctor.web.site import SERVICES

PAGE_SIZE = 50


def text(request: web.Request, name: str) -> str:
    return printable(request.query.get(name, "")).strip()


def is_on(request: web.Request, name: str) -> bool:
    return text(request, name).lower() not in ("", "0", "false")


def number(request: web.Request, name: str) -> int:
    if not re.fullmatch("[0-9]{0,7}", given := text(request, name)):
        raise BadInput(f"'{name}' takes a whole number, not '{one_line(given)}'")
    return int(given or 0)


async def form(request: web.Request) -> dict[str, str]:
    try:
        fields = await request.post()
    except (ValueError, LookupError) as error:  # such as an unknown encoding
        raise BadInput("the form cannot be read") from error
    return {name: printable(str(value)) for name, value in fields.items()}


def runs_wanted(request: web.Request) -> RunFilter:
    pairs = filter(str.strip, request.query.getall("label", []))
    names = "benchmark", "agent", "state", "since", "until"
    return run_filter(labels=pairs, **{name: text(request, name) for name in names})


def trials_wanted(request: web.Request) -> TrialFilter:
    return TrialFilter(
        agent=text(request, "agent"),
        tag=text(request, "tag"),
        search=text(request, "q"),
        failed=is_on(request, "failed"),
        differs=is_on(request, "differs"),
        unreviewed=is_on(request, "unreviewed"),
    )


def trial_filters(request: web.Request) -> dict[str, str]:
    """Returns the parameters that go along from a grid to its trials, and back."""
    given = {name: text(request, name) for name in ("agent", "tag", "q")}
    given |= {name: "1" for name in ("failed", "differs", "unreviewed") if is_on(request, name)}
    return {name: value for name, value in given.items() if value}


async def run_named(request: web.Request, name: str) -> Run:
    return await request[SERVICES].scheduler.GetRun(GetRunRequest(run_id=printable(name)))


async def the_run(request: web.Request) -> Run:
    """`latest` or a prefix leads to the whole id, so that a copied address keeps its meaning."""
    run = await run_named(request, name := request.match_info["run"])
    if run.id != name and request.method == "GET":
        _, _, _, *rest = request.rel_url.parts
        path = "/".join(["/runs", run.id, *rest])
        raise web.HTTPFound(request.rel_url.with_path(path, keep_query=True))
    return run


def own_path(given: str) -> str:
    """Returns a place to go back to, which must not be on another site."""
    return given if re.fullmatch(r"/(?![/\\])[!-~]*", given) else "/"
