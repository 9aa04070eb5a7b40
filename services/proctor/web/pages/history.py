"""A benchmark's trend and leaderboard."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from proctor.errors import BadInput
from proctor.v1.browse_pb2 import GetRunFacetsRequest
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.reporter_pb2 import REPORT_FORMAT_HTML, GetTrendRequest, RankAgentsRequest
from proctor.v1.run_pb2 import BenchmarkSource
from proctor.v1.scheduler_pb2 import ListRunsRequest
from proctor.web import queries
from proctor.web.rendering import Later, link, render, soon
from proctor.web.site import SERVICES

routes = web.RouteTableDef()


@routes.get("/trend")
async def trend(request: web.Request) -> web.Response:
    def ask(wanted: RunFilter) -> Awaitable[object]:
        last = queries.number(request, "last")
        asked = GetTrendRequest(filter=wanted, last=last, format=REPORT_FORMAT_HTML)
        asked.source.path = queries.text(request, "path")
        return request[SERVICES].reporter.GetTrend(asked)

    return await _page(request, "Trend", ask)


@routes.get("/leaderboard")
async def leaderboard(request: web.Request) -> web.Response:
    def ask(wanted: RunFilter) -> Awaitable[object]:
        benchmarks = [BenchmarkSource(name=wanted.benchmark, path=queries.text(request, "path"))]
        asked = RankAgentsRequest(benchmarks=benchmarks, labels=wanted.labels)
        asked.format = REPORT_FORMAT_HTML
        return request[SERVICES].reporter.RankAgents(asked)

    return await _page(request, "Leaderboard", ask)


async def _page(
    request: web.Request, title: str, ask: Callable[[RunFilter], Awaitable[object]]
) -> web.Response:
    facets, found = await request[SERVICES].browser.GetRunFacets(GetRunFacetsRequest()), None
    paths: list[str] = []
    if name := queries.text(request, "benchmark"):
        # Many suites are called cases.csv.
        recent = ListRunsRequest(filter=RunFilter(benchmark=name), page_size=200)
        runs = (await request[SERVICES].scheduler.ListRuns(recent)).runs
        paths = sorted({run.spec.benchmark.path for run in runs} - {""})
        if queries.text(request, "path") not in ("", *paths):  # it was another benchmark's
            raise web.HTTPFound(link(request.rel_url, path=""))
        try:
            found = await soon(request, ask(queries.runs_wanted(request)))
        except BadInput as error:
            found = Later(error=str(error))
    elif facets.benchmarks:
        raise web.HTTPFound(link(request.rel_url, benchmark=facets.benchmarks[0]))
    return render(request, "history.html", title=title, facets=facets, paths=paths, found=found)
