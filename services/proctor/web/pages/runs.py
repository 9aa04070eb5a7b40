"""The list of runs."""

from aiohttp import web

from proctor.client.filters import STATES
from proctor.errors import BadInput
from proctor.v1.browse_pb2 import GetRunFacetsRequest
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.reporter_pb2 import GetScoresRequest
from proctor.v1.run_pb2 import RUN_STATE_RUNNING
from proctor.v1.scheduler_pb2 import ListRunsRequest
from proctor.web import queries
from proctor.web.rendering import link, render, soon
from proctor.web.site import SERVICES

routes = web.RouteTableDef()


@routes.get("/")
@routes.get("/runs")
async def runs(request: web.Request) -> web.Response:
    try:
        wanted, mistake = queries.runs_wanted(request), ""
    except BadInput as error:  # the form stays, so that the mistake can be corrected
        wanted, mistake = RunFilter(), str(error)
    found = await listing(request, wanted)
    facets = await request[SERVICES].browser.GetRunFacets(GetRunFacetsRequest())
    return render(
        request,
        "runs.html",
        400 if mistake else 200,
        **found,
        facets=facets,
        states=list(STATES),
        mistake=mistake,
        is_filtered=bool(wanted.ListFields()),
        live=not mistake,
    )


async def listing(request: web.Request, wanted: RunFilter) -> dict[str, object]:
    """Returns what the table of runs shows."""
    services, token = request[SERVICES], queries.text(request, "before")
    page = await services.scheduler.ListRuns(
        ListRunsRequest(filter=wanted, page_size=queries.PAGE_SIZE, page_token=token)
    )
    ended = [run.id for run in page.runs if run.state != RUN_STATE_RUNNING]
    scores = await soon(request, services.reporter.GetScores(GetScoresRequest(run_ids=ended)))
    by_run = {each.run_id: each for each in scores.value.scores} if scores.value else {}
    return {"page": page, "scores": scores, "scores_of": by_run}


@routes.get("/compare")
async def compare_ticked(request: web.Request) -> web.Response:
    if len(names := request.query.getall("run", [])) != 2:
        raise BadInput("tick exactly two runs to compare them")
    found = [await queries.run_named(request, name) for name in names]
    before, after = sorted(found, key=lambda run: run.create_time.ToNanoseconds())
    raise web.HTTPFound(link(f"/runs/{after.id}/compare", **{"with": before.id}))
