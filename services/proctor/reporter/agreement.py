"""Measures how often a run's verdicts are the same as people's."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from proctor.client.aio import AsyncClient
from proctor.display import one_line, plural
from proctor.kinds import kind_named
from proctor.kinds.base import Criterion
from proctor.messages import model_name, outcome_name, percent
from proctor.reporter.documents import Document
from proctor.reporter.reports import Reports
from proctor.reporter.tables import UNKNOWN, Link, Table, cost, known, span
from proctor.stats import intervals
from proctor.stats.kappa import cohens_kappa
from proctor.stats.samples import Sample, unit_of
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.review_pb2 import Agreement, Disagreement, Review
from proctor.v1.run_pb2 import RUN_STATE_RUNNING, Run
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Trial

_MAX_DISAGREEMENTS, _MAX_PARTS, _MAX_RELATED = 200, 50, 10
_WHOLE = "whole trials"


class Item(NamedTuple):
    """A trial or a criterion that people gave a verdict on."""

    sample: Hashable  # the items of one case are not independent
    subject: Hashable  # the same in every run that has this work
    judged: bool
    lead: int  # how many more people passed it than failed it
    verdict: Disagreement  # what both sides said, whether or not they differ


async def measure(run: Run, scheduler: AsyncClient, reports: Reports) -> Agreement:
    async def items_of(one: Run) -> tuple[list[Item], int]:
        """Also returns how many reviews are of a criterion that has been edited or removed."""
        reviews = [each async for each in scheduler.reviews(one.id) if each.verdict]
        numbers = sorted({each.trial for each in reviews})
        trials = [each async for each in scheduler.trials(one.id, numbers=numbers)]
        kept = list(items(one, trials, reviews))
        return kept, len(reviews) - sum(len(each.verdict.reviews) for each in kept)

    own, outdated = await items_of(run)
    found, are_alike = summarize(run, own), True
    if own:
        async for other in scheduler.runs(RunFilter(related_to=run.id)):
            is_wanted = other.id != run.id and other.state != RUN_STATE_RUNNING
            if is_wanted and len(found.related) < _MAX_RELATED:
                theirs, _ = await items_of(other)
                found.related.append(_with_judged(other, theirs))
                are_alike &= _subjects(theirs) == _subjects(own)
        everyone = [found, *found.related]
        scores = await reports.scores([each.run_id for each in everyone])
        for each in everyone:
            if each.run_id in scores and scores[each.run_id].HasField("judge_spend"):
                each.judge_spend.CopyFrom(scores[each.run_id].judge_spend)
    if outdated:
        found.notes.append(
            f"Left out: {plural(outdated, 'review')} of criteria that this run words differently."
        )
    found.notes.extend(_notes(found, own, are_alike))
    return found


def items(run: Run, trials: Sequence[Trial], reviews: Sequence[Review]) -> Iterator[Item]:
    kind = kind_named(run.kind)
    given: dict[int, dict[str, list[Review]]] = defaultdict(lambda: defaultdict(list))
    for review in reviews:
        given[review.trial][review.criterion].append(review)
    for trial in trials:
        criteria = kind.named_criteria(trial)
        by_person = any(each.by_person for each in criteria.values())
        judged = any(each.judged for each in criteria.values())
        criteria[""] = Criterion("", trial.outcome, trial.reason, "", judged, by_person)
        for name, written in given[trial.number].items():
            criterion = criteria.get(name)
            if not (criterion and (own := list(filter(criterion.is_as_reviewed, written)))):
                continue  # the benchmark has been edited since
            votes = Counter(each.verdict for each in own)
            verdict = Disagreement(
                trial=trial.number,
                case_id=trial.case_id,
                agent=trial.agent,
                criterion=name,
                # A verdict that a person's sheet decided would only agree with itself.
                outcome=OUTCOME_UNSCORED if criterion.by_person else criterion.outcome,
                reason=one_line(criterion.reason or ("" if name else _reasons(criteria)), 500),
                reviews=own,
            )
            subject = trial.agent, trial.repeat, trial.history_digest, trial.input, trial.answer
            lead = votes[OUTCOME_PASSED] - votes[OUTCOME_FAILED]
            yield Item(unit_of(kind, trial), (*subject, name), criterion.judged, lead, verdict)


def summarize(run: Run, found: Sequence[Item]) -> Agreement:
    whole = _with_judged(run, found)
    differing = [each.verdict for each in found if len(set(_pair(each) or ())) > 1]
    differing.sort(key=lambda each: each.outcome != OUTCOME_PASSED)
    whole.disagreements.extend(differing[:_MAX_DISAGREEMENTS])
    names = Counter(each.verdict.criterion for each in found)
    most_reviewed = sorted(names, key=lambda name: (bool(name), -names[name]))[:_MAX_PARTS]
    for name in most_reviewed if any(names) else []:
        part = figures(run, [each for each in found if each.verdict.criterion == name])
        whole.parts.append(part)
        whole.parts[-1].criterion = name
    return whole


def _with_judged(run: Run, found: Sequence[Item]) -> Agreement:
    whole = figures(run, found)
    if judged := [each for each in found if each.judged]:
        whole.judged.CopyFrom(figures(run, judged))
    return whole


def figures(run: Run, found: Sequence[Item]) -> Agreement:
    compared = [(each.sample, pair) for each in found if (pair := _pair(each))]
    counts, contested = Counter(pair for _, pair in compared), sum(not each.lead for each in found)
    agreed, judge = counts[True, True] + counts[False, False], run.spec.judge
    sample = Sample.of((unit, ours == theirs) for unit, (ours, theirs) in compared)
    return Agreement(
        run_id=run.id,
        labelled=len(compared),
        agreed=agreed,
        rate=agreed / len(compared) if compared else None,
        rate_interval=intervals.bounded(sample),
        kappa=cohens_kappa([pair for _, pair in compared]),
        false_passes=counts[True, False],
        false_fails=counts[False, True],
        unscored=len(found) - len(compared) - contested,
        contested=contested,
        judge=model_name(judge),
    )


def _pair(item: Item) -> tuple[bool, bool] | None:
    """Returns whether the run and people passed the item, if both have a verdict."""
    if item.lead and item.verdict.outcome in (OUTCOME_PASSED, OUTCOME_FAILED):
        return item.verdict.outcome == OUTCOME_PASSED, item.lead > 0
    return None


def _subjects(found: Sequence[Item]) -> Counter[Hashable]:
    return Counter((each.subject, each.judged) for each in found if _pair(each))


def _reasons(criteria: dict[str, Criterion]) -> str:
    return "; ".join(each.reason for each in criteria.values() if each.reason)


def _notes(found: Agreement, own: Sequence[Item], are_alike: bool) -> Iterator[str]:
    if found.unscored:
        yield (
            f"Left out: {found.unscored:,} on which the run has no verdict of its own, because it "
            "is UNSCORED or a scoring sheet decided it."
        )
    if found.contested:
        yield f"Left out: {found.contested:,} that as many people passed as failed."
    if len(verdicts := {pair[0] for pair in map(_pair, own) if pair}) == 1:
        did, unseen = ("passed", "fails") if True in verdicts else ("failed", "passes")
        yield f"People reviewed only what the run {did}, so false {unseen} cannot show."
    if 0 < found.judged.labelled < found.labelled:
        yield (
            f"A judge had a say in {found.judged.labelled:,} of these verdicts, and people agree "
            f"with {percent(found.judged.rate)} of those. Any tables of judges count only those."
        )
    if (differing := found.false_passes + found.false_fails) > len(found.disagreements):
        yield f"Only {len(found.disagreements)} of the {differing:,} disagreements are listed."
    if not are_alike:
        yield "The runs have verdicts on different items, so compare their figures with care."
    if found.related and any(each.judge for each in (found, *found.related)):
        yield "A verdict that was already cached cost nothing, so a judge's cost may be too low."


def document(found: Agreement) -> Document:
    title = f"Agreement of run {found.run_id} with people"
    if not found.labelled:
        advice = f"Review trials in `proctor view`, or run `proctor label {found.run_id} FILE.csv`."
        answers = ["No verdict of this run can be compared with a person's yet.", advice]
        return Document(title, answers, list(found.notes), [])
    interval = "too few cases for an interval"
    if found.HasField("rate_interval"):
        interval = f"95% interval: {span(found, 'rate_interval', percent)}"
    kappa = "There is no kappa, because every verdict on both sides is the same."
    if found.HasField("kappa"):
        kappa = f"Cohen's kappa is {_kappa(found)} (1 is full agreement, and 0 is chance)."
    answers = [
        f"People agree with {found.agreed:,} of {plural(found.labelled, 'verdict')}: "
        f"{percent(found.rate)} ({interval}).",
        kappa,
        f"The run passed {found.false_passes:,} that people failed, and failed "
        f"{found.false_fails:,} that people passed. These are its false passes and false fails.",
    ]
    columns = ["Agreed", "Rate", "95% interval", "Kappa", "False passes", "False fails"]
    parts = [[each.criterion or _WHOLE, *_cells(each)] for each in found.parts]
    tables = [
        _disagreements(found),
        Table("By criterion", ["Criterion", *columns], parts, set(columns)),
        *_judges([found, *found.related] if found.related else []),
    ]
    return Document(title, answers, list(found.notes), [each for each in tables if each.rows])


def _judges(runs: Sequence[Agreement]) -> list[Table]:
    """One table would be too wide for a terminal."""
    details, headlines = [], []
    has_judges = any(each.HasField("judged") for each in runs)
    for each in runs:
        run = Link(each.run_id, f"/runs/{each.run_id}/agreement")
        agreed, rate, interval, kappa, *errors = _cells(own := each.judged if has_judges else each)
        spent = cost(each.judge_spend) if each.HasField("judge_spend") else UNKNOWN
        details.append([run, agreed, interval, *errors, f"{own.unscored:,}"])
        headlines.append([run, each.judge or UNKNOWN, rate, kappa, spent])
    counts = ["Agreed", "95% interval", "False passes", "False fails", "UNSCORED"]
    totals = ["Agreement", "Kappa", "Cost"]
    return [
        Table("By run", ["Run", *counts], details, set(counts)),
        Table("By judge", ["Run", "Judge", *totals], headlines, set(totals)),
    ]


def _disagreements(found: Agreement) -> Table:
    rows = [
        [
            Link(each.case_id, f"/runs/{found.run_id}/trials/{each.trial}"),
            str(each.trial),
            each.agent,
            each.criterion,
            outcome_name(each.outcome),
            one_line(each.reason, 200),
            one_line("; ".join(map(_said, each.reviews))),
        ]
        for each in found.disagreements
    ]
    columns = ["Case", "Trial", "Agent", "Criterion", "Outcome", "The run's reason", "People"]
    return Table("Disagreements", columns, rows, {"Trial"}).without_empty_columns()


def _said(review: Review) -> str:
    verb = "passed" if review.verdict == OUTCOME_PASSED else "failed"
    return f"{review.author} {verb} it" + (f": {review.note}" if review.note else "")


def _cells(each: Agreement) -> list[str]:
    return [
        f"{each.agreed:,} of {each.labelled:,}",
        known(each, "rate", percent),
        span(each, "rate_interval", percent),
        _kappa(each),
        f"{each.false_passes:,}",
        f"{each.false_fails:,}",
    ]


def _kappa(each: Agreement) -> str:
    return f"{each.kappa:.2f}" if each.HasField("kappa") else "undefined"
