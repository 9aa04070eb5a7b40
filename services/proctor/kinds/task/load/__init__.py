"""Reads a folder that is one task, or that holds a folder for each task."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from proctor.display import one_line, plural, printable
from proctor.errors import BadInput
from proctor.kinds.task.load.task import CONFIG, TaskReader
from proctor.loader.folder import Folder
from proctor.loader.formats import Format
from proctor.loader.nodes import Fields
from proctor.v1.benchmark_pb2 import Benchmark
from proctor_supervisor import archive, snapshot

_PARTS = {CONFIG, "instruction.md", "environment", "tests", "solution", "steps"}


def load(fields: Fields, folder: Folder) -> Benchmark:
    tops: dict[str, archive.Files] = defaultdict(dict)
    for path, entry in folder.files.items():
        top, _, rest = ("", "", path) if CONFIG in folder.files else path.partition("/")
        tops[top][rest] = entry
    benchmark, warned = Benchmark(), defaultdict[str, list[str]](list)
    for top, files in sorted(tops.items()):
        if CONFIG in files:
            reader = TaskReader(printable(top) or folder.name, folder.label(top), files, folder)
            benchmark.task.tasks.append(task := reader.read())
            for warning in dict.fromkeys(reader.warnings):
                warned[warning].append(task.name)
    if not (tasks := benchmark.task.tasks):
        raise BadInput(f"{folder.origin}: neither it nor a folder in it has a {CONFIG}")
    for warning, names in warned.items():
        where = plural(len(names), "task") + ", such as " if names[1:] else ""
        benchmark.warnings.append(one_line(f"In {where}{names[0]}, {warning}.", limit=500))
    if any(step.solution_digest for task in tasks for step in task.steps):
        benchmark.references.add(name="solution")
    return benchmark


def read_files(top: Path) -> archive.Files:
    """Reads only each task's own parts. In `environment`, even history and caches may matter."""
    depth = 0 if (top / CONFIG).is_file() else 1

    def skip(folder: str, names: Collection[str]) -> set[str]:
        parts = Path(folder).parts
        if len(parts) < depth:
            tasks = {name for name in names if (top / name / CONFIG).is_file()}
            for link in sorted(name for name in tasks if (top / name).is_symlink()):
                raise BadInput(f"{top / link}: this must be a folder, not a link")
            for name in sorted(set(names) - tasks):
                if (top / name / "instruction.md").is_file():
                    raise BadInput(f"{top / name / CONFIG}: this file is missing")
            return set(names) - tasks
        if len(parts) == depth:
            return set(names) - _PARTS
        return {".DS_Store"} | (set() if parts[depth] == "environment" else snapshot.CACHES)

    return archive.read_folder(top, skip)


FORMAT = Format(load, keys=(), read_files=read_files)
