"""Pairs the agents and cases of two runs, and lists how their conditions differ."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from proctor.display import plural
from proctor.errors import BadInput
from proctor.kinds.base import Kind
from proctor.messages import model_name
from proctor.specs import extenders_of, has_scores
from proctor.stats.counting import is_miss
from proctor.v1.model_pb2 import Model
from proctor.v1.run_pb2 import RUN_MODE_REFACTOR, Run
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Trial

RECHECKS = 3


def check_comparable(before: Run, after: Run) -> None:
    if before.kind != after.kind:
        raise BadInput(f"the runs are of different kinds: {before.kind} and {after.kind}")
    if not (has_scores(before.spec) and has_scores(after.spec)):
        raise BadInput("a run of `proctor test` or `validate` has no scores to compare")


def agent_pairs(before: Run, after: Run) -> list[tuple[str, str]]:
    """Pairs agents by name. If no names match, pairs every old agent with every new one."""
    old, new = ([a.name for a in run.spec.agents if not a.control] for run in (before, after))
    return [(name, name) for name in new if name in old] or [(a, b) for b in new for a in old]


def earlier_ids(kind: Kind, before: Iterable[Trial], after: Iterable[Trial]) -> dict[str, str]:
    """Maps each case's id to the id of the earlier case that asked the same question.

    Ids alone cannot be matched: where cases have no explicit ids, a new row renumbers the rest.
    """
    if before is after:
        return {(case := trial.case_id): case for trial in after}
    old = _ids_by_question(kind, before)
    found: dict[str, str] = {}
    for question, ids in _ids_by_question(kind, after).items():
        earlier = old.get(question, [])
        if set(ids) <= set(earlier) or set(earlier) <= set(ids):
            found |= {case: case for case in set(ids) & set(earlier)}
        else:  # cases with the same question are paired in order
            found |= zip(ids, earlier, strict=False)
    return found


def _ids_by_question(kind: Kind, trials: Iterable[Trial]) -> dict[tuple[str, str], list[str]]:
    cases = {
        (trial.case_number, trial.case_id): (trial.history_digest, trial.input) for trial in trials
    }
    ids = defaultdict(list)
    for (_, case), question in sorted(cases.items()):
        # A single task is the same case even after its prompt has been edited.
        ids[question if kind.has_cases else ("", "")].append(case)
    return ids


class Cases(Mapping[str, Sequence[Trial]]):
    """The repeats of each case, by its id."""

    def __init__(self, trials: Sequence[Trial], positions: dict[str, list[int]]) -> None:
        self.trials, self.positions = trials, positions

    def __getitem__(self, case: str) -> list[Trial]:
        return [self.trials[at] for at in self.positions[case]]

    def __contains__(self, case: object) -> bool:
        return case in self.positions

    def __iter__(self) -> Iterator[str]:
        return iter(self.positions)

    def __len__(self) -> int:
        return len(self.positions)


def by_case(trials: Sequence[Trial], agent: str) -> Cases:
    positions: dict[str, list[int]] = {}
    for at, trial in enumerate(trials):
        if trial.agent == agent:
            positions.setdefault(trial.case_id, []).append(at)
    return Cases(trials, positions)


def passes(repeats: Sequence[Trial]) -> bool | None:
    """Whether most of the counted repeats passed, or None if no repeat counts."""
    passed = sum(trial.outcome == OUTCOME_PASSED for trial in repeats)
    failed = sum(map(is_miss, repeats))
    return passed > failed if passed or failed else None


def of_one_selection(newest_first: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """Keeps the runs of all the cases, or else those that chose the same cases as the newest.

    Returns them with a note on the rest.
    """

    def selection(run: Run) -> list[set[str]]:
        return [set(run.spec.tags), set(run.spec.tasks), set(run.spec.skipped_tasks)]

    wanted = min(map(selection, newest_first), key=any)
    kept = [run for run in newest_first if selection(run) == wanted]
    what = "other tags or tasks than the newest" if any(wanted) else "some tags or tasks only"
    count = len(newest_first) - len(kept)
    return kept, [f"Left out: {plural(count, 'run')} of {what}."] if count else []


def differences(before: Run, after: Run) -> Iterator[str]:
    """Describes each difference, other than the agents, that could have changed the scores."""
    old, new = _conditions(before), _conditions(after)
    for name, value in old.items():
        if value != new[name]:
            yield f"{name} differs: {value or 'none'} against {new[name] or 'none'}"


def _conditions(run: Run) -> dict[str, str]:
    spec = run.spec
    skipped = *spec.skipped_tasks, *spec.unsupported_tasks
    return {
        "the benchmark": f"version {spec.benchmark.digest[:12]}",
        "the encoding": spec.benchmark.encoding,
        "the judge": _described(spec.judge) + (" and a person" if spec.sheet.marks else ""),
        "the simulated user": _described(spec.user),
        "the tester": _described(spec.testing.tester),
        "the set of extenders": ", ".join(sorted(agent.name for agent in extenders_of(spec))),
        "the choice of tags": ", ".join(sorted(spec.tags)),
        "the time limit": f"{spec.timeout_seconds:g} s" if spec.timeout_seconds else "",
        "the choice of tasks": " ".join([*spec.tasks, *(f"-{n}" for n in skipped)]),
        "the reward": spec.reward,
        "the task": "refactoring" if spec.mode == RUN_MODE_REFACTOR else "building",
    }


def _described(model: Model) -> str:
    return f"{model_name(model)} {model.options_json}".strip()
