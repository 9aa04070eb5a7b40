"""Picks the tasks of a run."""

import fnmatch
from collections.abc import Sequence

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.task_pb2 import Environment, Task


def selected(tasks: Sequence[Task], spec: RunSpec) -> list[Task]:
    """Raises BadInput if a name or a tag matches nothing, or if a chosen task cannot be run."""
    names, tags = [task.name for task in tasks], {tag for task in tasks for tag in task.tags}
    for tag in set(spec.tags) - tags:
        hint = suggestion(tag, tags)
        raise BadInput(f"no task has the tag '{one_line(tag)}'; {hint}", field="spec.tags")
    wanted = _matching(names, spec.tasks, "spec.tasks") or set(names)
    wanted -= _matching(names, spec.skipped_tasks, "spec.skipped_tasks")
    chosen = [
        task
        for task in tasks
        if task.name in wanted and (not spec.tags or set(spec.tags) & set(task.tags))
    ]
    if spec.skip_unsupported:
        spec.unsupported_tasks[:] = [task.name for task in chosen if task.unsupported]
        chosen = [task for task in chosen if not task.unsupported]
    if not chosen:
        raise BadInput("no task is left to run", field="spec.tasks")
    if causes := unsupported(chosen):
        hint = "To run the rest, add --skip-unsupported." if len(tasks) > 1 else ""
        raise BadInput(" ".join([*causes, hint]).strip(), field="spec.tasks")
    return chosen


def unsupported(tasks: Sequence[Task]) -> list[str]:
    """Returns a sentence for each thing that some tasks need and Proctor does not have."""
    return [
        f"Proctor does not support {need}, as in "
        f"{one_line(', '.join(t.name for t in tasks if need in t.unsupported), limit=2000)}."
        for need in dict.fromkeys(need for task in tasks for need in task.unsupported)
    ]


def environments_of(task: Task) -> list[Environment]:
    verifiers = (step.verifier for step in task.steps)
    return [task.environment, *(v.environment for v in verifiers if v.HasField("environment"))]


def is_solved(task: Task) -> bool:
    return all(step.solution_digest for step in task.steps)


def _matching(names: list[str], patterns: Sequence[str], field: str) -> set[str]:
    found = set()
    for pattern in patterns:
        if not (matches := [pattern] if pattern in names else fnmatch.filter(names, pattern)):
            hint = one_line(suggestion(pattern, names), limit=1000)
            raise BadInput(f"there is no task '{one_line(pattern)}'; {hint}", field=field)
        found.update(matches)
    return found
