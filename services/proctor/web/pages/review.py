"""Going through a run's trials, giving verdicts, and seeing how they agree with the run's."""

import urllib.parse
from dataclasses import dataclass

from aiohttp import web

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.kinds import kind_named
from proctor.kinds.base import Criterion
from proctor.settings import login_name
from proctor.v1.reporter_pb2 import REPORT_FORMAT_HTML, GetAgreementRequest
from proctor.v1.review_pb2 import ListReviewsRequest, PutReviewsRequest, Review
from proctor.v1.run_pb2 import Run
from proctor.v1.scheduler_pb2 import ListTrialsRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSPECIFIED, Trial
from proctor.web import queries
from proctor.web.rendering import link, render, soon
from proctor.web.site import CALLER, SERVICES

_AUTHOR_COOKIE = "proctor-author"
_VERDICTS = {"PASSED": OUTCOME_PASSED, "FAILED": OUTCOME_FAILED, "UNSPECIFIED": OUTCOME_UNSPECIFIED}
routes = web.RouteTableDef()


@dataclass(frozen=True)
class Row:
    """A trial or a criterion, with what the visitor and others said about it."""

    name: str
    criterion: Criterion
    own: Review
    others: list[Review]


def author_of(request: web.Request) -> str:
    chosen = urllib.parse.unquote(request.cookies.get(_AUTHOR_COOKIE, ""))
    return one_line(chosen, 100) or request[CALLER].name or login_name()


async def rows_of(request: web.Request, run: Run, trial: Trial) -> list[Row]:
    asked = ListReviewsRequest(run_id=run.id, trial=trial.number, page_size=1000)
    reviews = (await request[SERVICES].reviews.ListReviews(asked)).reviews
    visitor, rows = (author_of(request), request[CALLER].name), []
    whole = {"": Criterion("", trial.outcome, trial.reason)}
    for name, criterion in (whole | kind_named(run.kind).named_criteria(trial)).items():
        own = (e for e in reviews if e.criterion == name and criterion.is_as_reviewed(e))
        given = {(each.author, each.submitter): each for each in own}
        rows.append(Row(name, criterion, given.pop(visitor, Review()), list(given.values())))
    return rows


@routes.get("/runs/{run}/review")
async def start(request: web.Request) -> web.Response:
    run = await queries.the_run(request)
    return await _go_on(request, run, 0, is_reviewing=True)


@routes.get("/runs/{run}/trials/{trial:[0-9]{1,7}}/{direction:next|previous}")
async def step(request: web.Request) -> web.Response:
    run, number = await queries.the_run(request), int(request.match_info["trial"])
    is_reviewing, backwards = (
        queries.is_on(request, "review"),
        request.match_info["direction"] != "next",
    )
    return await _go_on(request, run, number, is_reviewing, backwards)


@routes.post("/runs/{run}/trials/{trial:[0-9]{1,7}}")
async def store(request: web.Request) -> web.Response:
    run, number = await queries.the_run(request), int(request.match_info["trial"])
    form = await queries.form(request)
    review = Review(trial=number, criterion=form.get("criterion", ""), author=author_of(request))
    if "clear" not in form:
        if (verdict := _VERDICTS.get(form.get("verdict") or form.get("keep", ""))) is None:
            raise BadInput("a verdict is PASSED or FAILED")
        review.verdict, review.note = verdict, form.get("note", "")
    await request[SERVICES].reviews.PutReviews(PutReviewsRequest(run_id=run.id, reviews=[review]))
    here = request.rel_url.with_path(f"/runs/{run.id}/trials/{number}", keep_query=True)
    if queries.is_on(request, "review") and "verdict" in form and not review.criterion:
        raise web.HTTPSeeOther(here.with_path(f"{here.path}/next", keep_query=True))
    raise web.HTTPSeeOther(link(here, row=form.get("row", "").lstrip("0")))


@routes.post("/author")
async def choose_author(request: web.Request) -> web.Response:
    form = await queries.form(request)
    response = web.HTTPSeeOther(queries.own_path(form.get("next", "")))
    name = urllib.parse.quote(one_line(form.get("author", ""), 100))
    response.set_cookie(_AUTHOR_COOKIE, name, max_age=365 * 86_400, httponly=True, samesite="Lax")
    raise response


@routes.get("/runs/{run}/agreement")
async def agreement(request: web.Request) -> web.Response:
    run = await queries.the_run(request)
    asked = GetAgreementRequest(run_id=run.id, format=REPORT_FORMAT_HTML)
    found = await soon(request, request[SERVICES].reporter.GetAgreement(asked))
    return render(request, "agreement.html", run=run, found=found)


async def _go_on(
    request: web.Request, run: Run, number: int, is_reviewing: bool, backwards: bool = False
) -> web.Response:
    """Leads to the nearest trial beyond `number` that meets the address's filters."""
    wanted, filters = queries.trials_wanted(request), queries.trial_filters(request)
    wanted.unreviewed &= not backwards  # one goes back to change a verdict
    asked = ListTrialsRequest(
        run_id=run.id, page_size=1, filter=wanted, after_number=number, descending=backwards
    )
    found = (await request[SERVICES].scheduler.ListTrials(asked)).trials
    if not (found or backwards):
        asked.after_number = 0  # some may have been skipped, or have finished late
        left = wanted.unreviewed and (await request[SERVICES].scheduler.ListTrials(asked)).trials
        return render(request, "end.html", run=run, last=number, filters=filters, left=bool(left))
    path = f"/runs/{run.id}/trials/{found[0].number if found else number}"
    raise web.HTTPFound(link(path, **filters, review=int(is_reviewing)))
