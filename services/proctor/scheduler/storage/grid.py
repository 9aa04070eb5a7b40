"""Reads a page of the grid of cases by agents."""

import itertools
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from proctor.display import one_line
from proctor.scheduler.paging import count_fitting
from proctor.scheduler.storage.run_index import Condition
from proctor.scheduler.storage.tables import trial_index, trials
from proctor.scheduler.storage.trial_index import is_reviewed, matching, of_run, varies
from proctor.v1 import browse_pb2 as pb
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Trial

_MAX_MARKS = 20
_MAX_TAGS = 500
_MAX_TWINS = 5000
_PREVIEW = 200
column = trial_index.c


def page(
    connection: sa.Connection, request: pb.ListCasesRequest, size: int, offset: int
) -> pb.ListCasesResponse:
    """The request's ids must be whole ones."""
    shown = after = of_run(request.run_id, request.filter.agent)
    twin: sa.ColumnElement[Any] = column.case_number
    if request.before_run_id:
        before = of_run(request.before_run_id, request.before_agent)
        shown, twin = before | after, _twin_ids(connection, before, after)
        cases = _paired_cases(request, before, after, twin)
    else:
        cases = _cases(request, after)
    key = [twin.label("twin"), column.question]
    cases = cases.add_columns(sa.func.count().over())
    found = connection.execute(cases.limit(size).offset(offset)).all()
    total = found[0][-1] if found else 0
    response = pb.ListCasesResponse(total_size=total)
    rows = {tuple(case[:-1]): response.cases.add() for case in found}
    on_page = column.question.in_([case.question for case in found])
    marks = _marks(connection, shown & on_page, key, request.run_id)
    firsts = _trials(connection, [mark for mark in marks if mark.place == 1])
    for mark in marks:
        row = rows.get((mark.twin, mark.question))
        if row is None:  # another case asks the same question
            continue
        if mark.place == 1:
            _add_cell(row, mark, firsts[mark.run_id, mark.number], request.run_id)
        row.cells[-1].trials.add(
            number=mark.number, outcome=mark.outcome, score=mark.score, reviewed=mark.reviewed
        )
    fitting = count_fitting(row.ByteSize() for row in response.cases)
    del response.cases[fitting:]
    response.next_page_token = str(offset + fitting) if offset + fitting < total else ""
    return response


def counts(connection: sa.Connection, run_id: str) -> pb.CountTrialsResponse:
    outcomes = OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_UNSCORED
    sums = (sa.func.count(sa.case((column.outcome == each, 1))) for each in outcomes)
    query = sa.select(column.agent, *sums).where(of_run(run_id)).group_by(column.agent)
    lists = connection.scalars(sa.select(column.tags).where(of_run(run_id)).distinct())
    tags = {tag for joined in lists for tag in joined.split("\n") if tag}
    response = pb.CountTrialsResponse(tags=sorted(tags)[:_MAX_TAGS])
    for agent, passed, failed, unscored in connection.execute(query):
        response.agents.add(agent=agent, passed=passed, failed=failed, unscored=unscored)
    return response


def _cases(request: pb.ListCasesRequest, own: Condition) -> sa.Select[Any, Any]:
    key = column.case_number, column.question
    return (
        sa.select(*key)
        .where(own)
        .group_by(*key)
        .having(sa.func.max(_fits(request)) == 1, varies() if request.filter.differs else sa.true())
        .order_by(sa.func.max(column.went_wrong).desc(), key[0], sa.func.min(column.number))
    )


def _paired_cases(
    request: pb.ListCasesRequest, before: Condition, after: Condition, twin: sa.ColumnElement[Any]
) -> sa.Select[Any, Any]:
    figures = sa.case((column.outcome == OUTCOME_PASSED, 1), else_=0), column.score
    nothing = sa.null(), sa.null()

    # Each side fills its own columns. That is faster than asking each row for its side.
    def side(own: Condition, *values: Any) -> sa.Select[Any]:
        shared = twin, column.question, column.case_number, column.number, _fits(request)
        labelled = (each.label(f"c{n}") for n, each in enumerate((*shared, *values)))
        return sa.select(*labelled).where(own)

    rows = sa.union_all(
        side(before, sa.literal(0), *figures, *nothing),
        side(after, column.went_wrong, *nothing, *figures),
    ).subquery()
    twin_id, question, case_number, number, fits, went_wrong, *sides = rows.c
    old_rate, old_score, new_rate, new_score = map(sa.func.avg, sides)
    gaps = sa.func.abs(new_rate - old_rate) > 1e-9, sa.func.abs(new_score - old_score) > 1e-9
    return (
        sa.select(twin_id, question.label("question"))
        .group_by(question, twin_id)
        .having(sa.func.max(fits) == 1, sa.or_(*gaps) if request.filter.differs else sa.true())
        .order_by(sa.func.max(went_wrong).desc(), sa.func.min(case_number), sa.func.min(number))
        .order_by(question)
    )


def _fits(request: pb.ListCasesRequest) -> sa.ColumnElement[int]:
    return sa.case((matching(request.run_id, request.filter), 1), else_=0)


def _twin_ids(connection: sa.Connection, *sides: Condition) -> sa.ColumnElement[Any]:
    """A case may have moved between runs, so its id counts only if its question is shared."""
    is_shared = sa.func.min(column.case_number) != sa.func.max(column.case_number)
    query = sa.select(column.question).group_by(column.question).having(is_shared)
    shared = {each for side in sides for each in connection.scalars(query.where(side))}
    if not 0 < len(shared) <= _MAX_TWINS:
        return column.case_id if shared else sa.literal("")
    return sa.case((column.question.in_(sorted(shared)), column.case_id))


def _marks(
    connection: sa.Connection, where: Condition, key: list[Any], run_id: str
) -> Sequence[Any]:
    """Returns the first trials of each cell, with their `place` in it."""
    cell = [*key, column.run_id, column.agent]
    order = column.went_wrong.desc(), column.number
    ranked = sa.select(
        trial_index,
        key[0],
        sa.func.row_number().over(partition_by=cell, order_by=order).label("place"),
        sa.func.count().over(partition_by=cell).label("size"),
        is_reviewed(run_id).label("reviewed"),
    )
    inner = ranked.where(where).subquery()
    query = sa.select(inner).where(inner.c.place <= _MAX_MARKS)
    return connection.execute(
        query.order_by(*(inner.c[part.name] for part in cell), inner.c.place)
    ).all()


def _trials(connection: sa.Connection, marks: Sequence[Any]) -> dict[tuple[str, int], Trial]:
    """Returns only what a cell shows of each trial, because whole trials can be large."""
    found = {}
    for run_id, own in itertools.groupby(sorted(marks), lambda mark: mark.run_id):
        is_wanted = trials.c.number.in_([mark.number for mark in own])
        query = sa.select(trials.c.trial).where(trials.c.run_id == run_id, is_wanted)
        for trial in map(Trial.FromString, connection.scalars(query)):
            reasons = (f"{each.agent} #{each.number}: {each.reason}" for each in _faults(trial))
            found[run_id, trial.number] = Trial(
                input=_preview(trial.input),
                answer=_preview(trial.answer),
                reason=_preview(trial.reason or next(reasons, "")),
                tags=trial.tags,
            )
    return found


def _faults(trial: Trial) -> list[Any]:
    return [attempt for attempt in trial.attempts if attempt.outcome != OUTCOME_PASSED]


def _preview(text: str) -> str:
    return one_line(text[: _PREVIEW * 4], _PREVIEW)


def _add_cell(row: pb.CaseRow, mark: Any, trial: Trial, main_run_id: str) -> None:
    if not row.cells or mark.run_id == main_run_id:
        row.case_id, row.input, row.tags[:] = mark.case_id, trial.input, trial.tags
        row.repeat = 0 if mark.case_number else mark.repeat
    row.cells.add(
        run_id=mark.run_id,
        agent=mark.agent,
        trial_count=mark.size,
        answer=trial.answer,
        reason=trial.reason,
    )
