"""ReviewService."""

import asyncio
import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from proctor.display import one_line, printable, suggestion
from proctor.errors import BadInput
from proctor.kinds import kind_named
from proctor.rpc.access import caller
from proctor.rpc.server import Context
from proctor.scheduler.paging import MAX_PAGE_SIZE, count_fitting, page_of
from proctor.scheduler.storage import run_index, tables, trial_index
from proctor.scheduler.storage.database import Database
from proctor.scheduler.storage.store import Store
from proctor.v1 import review_pb2 as pb
from proctor.v1.review_pb2_grpc import ReviewServiceServicer
from proctor.v1.run_pb2 import Run
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSPECIFIED

MAX_NOTE = 4000
MAX_AUTHOR = 100
_LISTED = 20  # the most choices that a message lists
_column, _reviews = tables.trial_index.c, tables.reviews


class Reviews(ReviewServiceServicer):
    def __init__(self, store: Store, database: Database) -> None:
        self._store, self._database = store, database

    async def PutReviews(
        self, request: pb.PutReviewsRequest, context: Context
    ) -> pb.PutReviewsResponse:
        run, reviews = await self._store.find_indexed(request.run_id), list(request.reviews)
        if request.HasField("sheet"):
            trials = await self._store.trials(run.id, run.trial_count)
            reviews += (
                kind_named(run.kind)
                .pipeline(run.spec.mode)
                .reviews_from(request.sheet, run.id, trials)
            )
        if not reviews:
            raise BadInput("there are no reviews to store", field="reviews")
        index = await self._database.read(lambda connection: _Index(connection, run, reviews))
        rows = await asyncio.to_thread(list, index.rows(reviews))
        await self._complete_criteria(run, reviews)
        for row in rows:
            row["review"] = row["review"].SerializeToString() if _says(row["review"]) else b""
        replaced = await self._database.write(functools.partial(_replace, run.id, rows))
        stored = sum(bool(row["review"]) for row in rows)
        return pb.PutReviewsResponse(run_id=run.id, stored=stored, replaced=replaced)

    async def ListReviews(
        self, request: pb.ListReviewsRequest, context: Context
    ) -> pb.ListReviewsResponse:
        size, offset = page_of(request)
        run = await self._store.find_indexed(request.run_id)
        query = (
            sa.select(_column.number, _column.case_id, _reviews.c.review)
            .join_from(tables.trial_index, _reviews, trial_index.review_applies(run.id))
            .where(trial_index.of_run(run.id))
            .where(_column.number == request.trial if request.trial else sa.true())
            .order_by(_column.number, _reviews.c.key)
            .limit(size + 1)
            .offset(offset)
        )
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        fitting = count_fitting(len(row.review) for row in rows[:size])
        page = pb.ListReviewsResponse(
            next_page_token=str(offset + fitting) if rows[fitting:] else ""
        )
        for row in rows[:fitting]:
            page.reviews.append(pb.Review.FromString(row.review))
            page.reviews[-1].trial, page.reviews[-1].case_id = row.number, row.case_id
        return page

    async def _complete_criteria(self, run: Run, reviews: Sequence[pb.Review]) -> None:
        # A review may be removed even if its criterion has gone since.
        named = {at: each for at, each in enumerate(reviews) if each.criterion and _says(each)}
        numbers, known = sorted({each.trial for each in named.values()}), {}
        for start in range(0, len(numbers), MAX_PAGE_SIZE):
            batch = numbers[start : start + MAX_PAGE_SIZE]
            for trial in await self._store.trials(run.id, len(batch), numbers=batch):
                known[trial.number] = kind_named(run.kind).named_criteria(trial)
        for position, review in named.items():
            if review.criterion not in known[review.trial]:
                hint = suggestion(review.criterion, known[review.trial])
                raise BadInput(
                    f"'{review.case_id}' has no criterion '{one_line(review.criterion)}'; {hint}",
                    field=f"reviews[{position}].criterion",
                )
            review.statement = known[review.trial][review.criterion].statement


class _Index:
    """Finds the trial that each review names."""

    def __init__(self, connection: sa.Connection, run: Run, reviews: Sequence[pb.Review]) -> None:
        own = trial_index.of_run(run.id)
        query = sa.select(tables.trial_index).where(own)
        if len(reviews) == 1 and reviews[0].trial:  # a page's click need not read the whole run
            work = sa.select(_column.work).where(own, _column.number == reviews[0].trial)
            query = query.where(_column.work == connection.scalar(work))
        rows = connection.execute(query).all()
        self._run, self._by_number = run, {row.number: row for row in rows}
        self._copies = Counter(row.work for row in rows)
        self._by_case = defaultdict(list)
        for row in rows:
            self._by_case[row.case_id].append(row)

    def rows(self, reviews: Sequence[pb.Review]) -> Iterator[dict[str, Any]]:
        """Completes the reviews, and yields their rows."""
        earlier: dict[tuple[int, int], tuple[int, str]] = {}
        for position, review in enumerate(reviews):
            try:
                trial = self._find(review)
                _complete(review, trial)
                # Twin cases can have the same question and answer, but other expectations.
                case_id = trial.case_id if self._copies[trial.work] > 1 else None
                whose = review.criterion, review.submitter, review.author
                key, said = trial_index.fingerprint(case_id, *whose), (review.verdict, review.note)
                if (trial.work, key) in earlier:
                    if earlier[trial.work, key] == said:
                        continue
                    raise BadInput(
                        f"'{trial.case_id}' has two different reviews by {review.author}; "
                        "keep one, or give each its own author or criterion"
                    )
            except BadInput as error:
                field = ".".join(filter(None, (f"reviews[{position}]", error.field)))
                raise BadInput(str(error), field=field) from error
            earlier[trial.work, key] = said
            yield {
                "work": trial.work,
                "key": key,
                "case_id": case_id,
                "decides_trial": bool(review.verdict and not review.criterion),
                "review": review,
            }

    def _find(self, review: pb.Review) -> Any:
        run_id, case = self._run.id, one_line(review.case_id)
        case_id = printable(review.case_id)  # as the index has it
        if review.trial:
            if not (row := self._by_number.get(review.trial)):
                raise BadInput(f"run {run_id} has no finished trial {review.trial}", field="trial")
            if case_id not in ("", row.case_id):
                raise BadInput(
                    f"trial {row.number} is of '{one_line(row.case_id)}', not of '{case}'",
                    field="case_id",
                )
            found = [row]
        elif not case_id:
            raise BadInput("give the review's trial or case_id", field="trial")
        elif not (found := self._by_case.get(case_id, [])):
            known = {row.case_id for row in self._by_number.values()}
            hint = suggestion(case, known)
            if hint.startswith("choose") and len(known) > _LISTED:
                hint = f"its ids look like '{one_line(min(known))}'"
            raise BadInput(
                f"run {run_id} has no finished trial of '{case}'; {hint}", field="case_id"
            )
        for name, wanted in ("agent", review.agent), ("repeat", review.repeat):
            choices = sorted({getattr(row, name) for row in found})
            listed = ", ".join(map(str, choices[:_LISTED]))
            if wanted and wanted not in choices:
                given = one_line(str(wanted))
                raise BadInput(f"'{case}' has no {name} '{given}', only {listed}", field=name)
            if not wanted and choices[1:]:
                raise BadInput(
                    f"'{case}' has several trials; give the {name}: {listed}", field=name
                )
            found = [row for row in found if getattr(row, name) == (wanted or choices[0])]
        if found[1:]:
            raise BadInput(f"'{case}' has several trials; give the trial's number", field="trial")
        return found[0]


def _complete(review: pb.Review, trial: Any) -> None:
    if review.verdict not in (OUTCOME_UNSPECIFIED, OUTCOME_PASSED, OUTCOME_FAILED):
        raise BadInput("a verdict is PASSED or FAILED", field="verdict")
    review.submitter, review.note = caller.get().name, printable(review.note).strip()
    review.author = " ".join(printable(review.author).split()) or review.submitter
    if not review.author:
        raise BadInput("name the review's author", field="author")
    for name, most in ("note", MAX_NOTE), ("author", MAX_AUTHOR):
        if len(getattr(review, name)) > most:
            raise BadInput(f"the {name} can have at most {most:,} characters", field=name)
    review.trial, review.case_id = trial.number, trial.case_id
    review.agent, review.repeat = trial.agent, trial.repeat
    review.ClearField("statement")
    review.create_time.GetCurrentTime()


def _says(review: pb.Review) -> bool:
    return bool(review.verdict or review.note)


def _replace(run_id: str, rows: Sequence[dict[str, Any]], connection: sa.Connection) -> int:
    """A row with an empty `review` only removes the earlier one."""
    origin = connection.scalar(sa.select(run_index.origin_of(run_id)))
    if not origin:
        raise BadInput(f"run {run_id} has been deleted", field="run_id")
    same = _reviews.delete().filter_by(origin=origin, work=sa.bindparam("w"), key=sa.bindparam("k"))
    replaced = connection.execute(same, [{"w": row["work"], "k": row["key"]} for row in rows])
    if kept := [{"origin": origin, **row} for row in rows if row["review"]]:
        connection.execute(_reviews.insert(), kept)
    return replaced.rowcount
