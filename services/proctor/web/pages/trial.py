"""One trial with its reviews, and two trials side by side."""

from aiohttp import web

from proctor.errors import NotFound
from proctor.v1.reporter_pb2 import RenderSectionRequest
from proctor.v1.run_pb2 import RUN_STATE_RUNNING, Run
from proctor.v1.scheduler_pb2 import ListTrialsRequest
from proctor.v1.trial_pb2 import Trial
from proctor.web import queries
from proctor.web.pages import review
from proctor.web.rendering import render
from proctor.web.site import SERVICES

routes = web.RouteTableDef()


@routes.get("/runs/{run}/trials/{trial:[0-9]{1,7}}")
async def trial_page(request: web.Request) -> web.Response:
    run, number = await queries.the_run(request), int(request.match_info["trial"])
    trial, html = await _load(request, run, number)
    return render(
        request,
        "trial.html",
        run=run,
        number=number,
        trial=trial,
        html=html,
        rows=await review.rows_of(request, run, trial) if trial else [],
        is_reviewing=queries.is_on(request, "review"),
        author=review.author_of(request),
        filters=queries.trial_filters(request),
        live=not trial and run.state == RUN_STATE_RUNNING,
    )


@routes.get("/runs/{run}/trials/{trial:[0-9]{1,7}}/beside/{other}/{other_trial:[0-9]{1,7}}")
async def two_trials(request: web.Request) -> web.Response:
    run, given = await queries.the_run(request), request.match_info
    other = await queries.run_named(request, given["other"])
    sides = [
        (each, *await _load(request, each, int(number)))
        for each, number in ((other, given["other_trial"]), (run, given["trial"]))
    ]
    if not all(trial for _, trial, _ in sides):
        raise NotFound("one of these trials has not finished")
    return render(request, "beside.html", run=run, before=other, sides=sides)


async def _load(request: web.Request, run: Run, number: int) -> tuple[Trial | None, str]:
    """Returns the trial if it has finished, and its part of the report."""
    if not number:
        raise NotFound("trials are numbered from 1")
    services = request[SERVICES]
    found = await services.scheduler.ListTrials(ListTrialsRequest(run_id=run.id, numbers=[number]))
    section = await services.reporter.RenderSection(
        RenderSectionRequest(run_id=run.id, trial=number)
    )
    return next(iter(found.trials), None), section.html
