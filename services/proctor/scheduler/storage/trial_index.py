"""A narrow row for each trial, so that a large run can be filtered without reading its trials."""

import hashlib

import sqlalchemy as sa

from proctor.display import one_line, printable
from proctor.scheduler.storage import run_index
from proctor.scheduler.storage.database import Database
from proctor.scheduler.storage.dialects import Contains
from proctor.scheduler.storage.run_index import Condition
from proctor.scheduler.storage.tables import reviews, trial_index, trials
from proctor.v1.browse_pb2 import TrialFilter
from proctor.v1.run_pb2 import Run
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Trial

_BATCH = 500
_MAX_WORDS = 10


def fingerprint(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:8], signed=True)


def row_of(trial: Trial) -> dict[str, object]:
    asked = trial.history_digest, trial.input
    # Without cases, each repeat is a row of its own.
    question = fingerprint(*asked if trial.case_number else (trial.case_id, trial.repeat))
    folders = [each.workspace_digest for each in (trial.build, *(a.build for a in trial.attempts))]
    outcomes = {trial.outcome, *(attempt.outcome for attempt in trial.attempts)}
    return {
        "number": trial.number,
        "agent": printable(trial.agent),
        "case_id": printable(trial.case_id),
        "case_number": trial.case_number,
        "repeat": trial.repeat,
        "outcome": trial.outcome,
        "score": trial.score if trial.HasField("score") else None,
        "went_wrong": int(outcomes != {OUTCOME_PASSED}),
        "tags": "".join(map(_tag, trial.tags)),
        "question": question,
        # A rescore keeps the latency, and a second try that says the same does not.
        "work": fingerprint(
            trial.agent, trial.repeat, asked, trial.answer, trial.latency_seconds, folders
        ),
    }


async def catch_up(database: Database, run: Run) -> None:
    """Indexes the trials that an older Proctor stored."""
    count = sa.select(sa.func.count()).where(trial_index.c.run_id == run.id)
    if (await database.read(lambda link: link.scalar(count)) or 0) >= run.finished_trial_count:
        return
    is_indexed = sa.exists().where(
        trial_index.c.run_id == run.id, trial_index.c.number == trials.c.number
    )
    missing = sa.select(trials.c.trial).where(trials.c.run_id == run.id, ~is_indexed)
    last = 0

    def work(connection: sa.Connection) -> int:
        batch = missing.where(trials.c.number > last).order_by(trials.c.number).limit(_BATCH)
        found = [Trial.FromString(data) for data in connection.scalars(batch)]
        if found:
            connection.execute(
                trial_index.insert(), [{"run_id": run.id, **row_of(each)} for each in found]
            )
        return found[-1].number if found else 0

    while last := await database.write(work):
        pass


def of_run(run_id: str, agent: str = "") -> Condition:
    own = trial_index.c.run_id == run_id
    return own & (trial_index.c.agent == printable(agent)) if agent else own


def review_applies(run_id: str) -> Condition:
    """Relates `reviews` to the rows of this run."""
    same_case = reviews.c.case_id.is_(None) | (reviews.c.case_id == trial_index.c.case_id)
    same_work = reviews.c.work == trial_index.c.work
    return (reviews.c.origin == run_index.origin_of(run_id)) & same_work & same_case


def is_reviewed(run_id: str) -> Condition:
    return sa.exists().where(review_applies(run_id), reviews.c.decides_trial).correlate(trial_index)


def matching(run_id: str, wanted: TrialFilter) -> Condition:
    """Returns the conditions that a trial meets by itself: all but `agent` and `differs`."""
    column, found = trial_index.c, []
    if wanted.failed:
        found.append(column.went_wrong == 1)
    if wanted.tag:  # LIKE would ignore case in SQLite
        found.append(sa.func.replace(column.tags, _tag(wanted.tag), "") != column.tags)
    if wanted.unreviewed:
        found.append(~is_reviewed(run_id))
    # The longest word is likely the rarest, and so settles most trials by itself.
    if words := sorted(wanted.search.split(), key=len, reverse=True)[:_MAX_WORDS]:
        is_this = (trials.c.run_id == column.run_id) & (trials.c.number == column.number)
        found.append(sa.exists().where(is_this, *map(_mentions, words)).correlate(trial_index))
    return sa.and_(sa.true(), *found)


def varies() -> Condition:
    """Whether the rows of a group differ in their outcome or score."""
    figures = trial_index.c.outcome, trial_index.c.score
    return sa.or_(*(sa.func.min(each) != sa.func.max(each) for each in figures))


def numbers(run_id: str, wanted: TrialFilter) -> sa.Select[int]:
    column, own = trial_index.c, of_run(run_id, wanted.agent)
    query = sa.select(column.number).where(own, matching(run_id, wanted))
    if wanted.differs:
        cases = sa.select(column.case_number, column.question).where(own).correlate(None)
        cases = cases.group_by(column.case_number, column.question).having(varies())
        query = query.where(sa.tuple_(column.case_number, column.question).in_(cases))
    return query


def _tag(name: str) -> str:
    return f"\n{one_line(name)}\n"


def _mentions(word: str) -> Condition:
    """Searches the stored bytes, which need no second copy. SQL folds only ASCII's case."""
    forms = {each.encode().lower() for each in (word, word.lower(), word.title(), word.upper())}
    return sa.or_(*(Contains(trials.c.trial, sa.literal(form)) for form in sorted(forms)))
