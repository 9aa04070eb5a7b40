"""Finds where a program was hard to extend: the files that had to change, and typical changes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from proctor.kinds.evolvability.view.attempts import author, is_chain
from proctor.messages import charged, figure
from proctor.reporter.tables import Table
from proctor.v1.reporter_pb2 import CommonFile, Report
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt, Change

_MAX_SIDES, _MAX_FILES_NAMED = 6, 4


@dataclass(frozen=True)
class Side:
    title: str
    author: str
    lines: int
    change: Change
    common_files: list[str]


def common_files(report: Report) -> Iterator[CommonFile]:
    for (agent, update), attempts in _working(report).items():
        touched = [
            {f.renamed_from or f.path: charged(f) for f in each.change.files if not f.added}
            for each in attempts
        ]
        found = [
            CommonFile(
                agent=agent, update=update, path=path, mean_lines=fmean(t[path] for t in touched)
            )
            for path in touched[0]
            if all(path in each for each in touched)
        ]
        yield from sorted(found, key=lambda file: -file.mean_lines)


def files_table(report: Report) -> Table:
    files = defaultdict(list)
    for file in report.common_files:
        files[file.agent, file.update].append(f"{file.path} ({figure(file.mean_lines)})")
    chain = is_chain(report.trials)
    rows = [
        [agent, *([str(update)] if chain else []), _some(named)]
        for (agent, update), named in files.items()
    ]
    columns = ["Agent", *(["Feature"] if chain else []), "Files that every attempt changed (lines)"]
    return Table("Files that every working attempt changed", columns, rows, {"Feature"})


def side_by_side(report: Report) -> dict[int, list[Side]]:
    """By feature, a typical change to each program. With one program, that of each extender."""
    features = defaultdict(list)
    for (agent, update), attempts in _working(report).items():
        files = [f.path for f in report.common_files if (f.agent, f.update) == (agent, update)]
        groups = defaultdict(list)
        for each in attempts:
            groups[agent if report.run.spec.agents[1:] else each.agent].append(each)
        for title, group in groups.items():
            middle = sorted(group, key=charged)[(len(group) - 1) // 2]
            features[update].append(
                Side(title, author(middle), charged(middle), middle.change, files)
            )
    return {update: sides[:_MAX_SIDES] for update, sides in sorted(features.items())}


def _working(report: Report) -> dict[tuple[str, int], list[Attempt]]:
    """Returns the attempts that work, by agent and feature. Older runs do not number features."""
    found = defaultdict(list)
    for trial in report.trials:
        for attempt in trial.attempts:
            if attempt.outcome == OUTCOME_PASSED and attempt.update:
                found[trial.agent, attempt.update].append(attempt)
    return found


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MAX_FILES_NAMED
    return ", ".join(names[:_MAX_FILES_NAMED]) + (f" and {more} more" if more > 0 else "")
