"""A run's grid of cases, by itself or beside another run."""

from aiohttp import web

from proctor.stats import pairing
from proctor.trajectories.calls import describe_call
from proctor.v1.browse_pb2 import CountTrialsRequest, GetActivityRequest, ListCasesRequest
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.reporter_pb2 import REPORT_FORMAT_HTML, CompareRunsRequest, RenderSectionRequest
from proctor.v1.run_pb2 import RUN_STATE_RUNNING, Results, Run, RunEvent
from proctor.v1.scheduler_pb2 import CancelRunRequest
from proctor.web import queries
from proctor.web.pages.runs import listing
from proctor.web.rendering import render, soon
from proctor.web.site import SERVICES

routes = web.RouteTableDef()


@routes.get("/runs/{run}")
async def run_page(request: web.Request) -> web.Response:
    services, run = request[SERVICES], await queries.the_run(request)
    is_running, summary, activity = run.state == RUN_STATE_RUNNING, None, []
    if is_running:
        events = (await services.browser.GetActivity(GetActivityRequest(run_id=run.id))).events
        activity = sorted(map(_describe, events))
    grid = await _grid(request, run, ListCasesRequest(filter=queries.trials_wanted(request)))
    if not is_running:
        section = services.reporter.RenderSection(RenderSectionRequest(run_id=run.id))
        summary = await soon(request, section)
    return render(request, "run.html", **grid, summary=summary, activity=activity, live=is_running)


@routes.get("/runs/{run}/compare")
async def compare_page(request: web.Request) -> web.Response:
    run = await queries.the_run(request)
    if not (name := queries.text(request, "with")):
        others = await listing(request, RunFilter(benchmark=run.spec.benchmark.name))
        return render(request, "choose.html", **others, run=run)
    before = await queries.run_named(request, name)
    pairing.check_comparable(before, run)
    pairs, wanted = pairing.agent_pairs(before, run), queries.trials_wanted(request)
    pair = pairs[min(queries.number(request, "pair"), len(pairs) - 1)]
    wanted.agent = pair[1]
    cases = ListCasesRequest(filter=wanted, before_run_id=before.id, before_agent=pair[0])
    grid = await _grid(request, run, cases)
    asked = CompareRunsRequest(
        before=Results(run_id=before.id), after=Results(run_id=run.id), format=REPORT_FORMAT_HTML
    )
    verdict = await soon(request, request[SERVICES].reporter.CompareRuns(asked))
    return render(
        request, "compare.html", **grid, before=before, pairs=pairs, pair=pair, verdict=verdict
    )


@routes.post("/runs/{run}/cancel")
async def cancel(request: web.Request) -> web.Response:
    run = await queries.the_run(request)
    await request[SERVICES].scheduler.CancelRun(CancelRunRequest(run_id=run.id))
    raise web.HTTPSeeOther(f"/runs/{run.id}")


async def _grid(request: web.Request, run: Run, cases: ListCasesRequest) -> dict[str, object]:
    browser, offset = request[SERVICES].browser, queries.number(request, "from")
    cases.run_id, cases.page_size, cases.page_token = run.id, queries.PAGE_SIZE, str(offset)
    counts = await browser.CountTrials(CountTrialsRequest(run_id=run.id))
    # A validation's agents are not in its spec.
    agents = [*(agent.name for agent in run.spec.agents), *(each.agent for each in counts.agents)]
    return {
        "run": run,
        "cases": await browser.ListCases(cases),
        "counts": counts,
        "agents": list(dict.fromkeys(agents)),
        "offset": offset,
        "page_size": queries.PAGE_SIZE,
        "filters": queries.trial_filters(request),
    }


def _describe(event: RunEvent) -> tuple[int, str, str]:
    """Returns the number of the event's trial, whose work it is, and what is going on."""
    kind = str(event.WhichOneof("kind"))
    part = getattr(event, kind)
    if kind == "agent_stepped":
        step = part.live.step
        calls = ", ".join(map(describe_call, step.tool_calls))
        return part.trial, part.title, calls or step.text or "working"
    return part.trial, part.title, "scored" if kind == "attempt_finished" else part.message
