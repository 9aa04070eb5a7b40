"""Takes a step's artifacts out of the agent's sandbox, and gives them to a separate verifier."""

import posixpath

from proctor.kinds.task.run.workplace import ARTIFACTS, Workplace
from proctor.v1.task_pb2 import TaskArtifact, TaskStep
from proctor_supervisor.archive import ArchiveError, Entry, Files, Kind

Collected = dict[str, Files]  # by absolute path; the files' own paths start with its last part


async def collect(place: Workplace, step: TaskStep) -> Collected:
    """Raises ArchiveError if a separate verifier would miss an artifact that is there."""
    for hook in step.verifier.collect:
        with place.phase(hook.phase):
            await place.bash(hook.command, hook.phase.timeout_seconds)
    found = {}
    for artifact in TaskArtifact(source=ARTIFACTS), *step.artifacts:
        path = place.path(artifact.source)
        try:
            files = await place.sandbox.read(path, artifact.exclude)
        except ArchiveError as error:
            if step.verifier.HasField("environment"):
                raise ArchiveError(f"{path} cannot be given to the verifier: {error}") from error
        else:
            found[path] = {name: each for name, each in files.items() if _stays_inside(name, each)}
    return found


async def deliver(collected: Collected, place: Workplace) -> None:
    for path, files in collected.items():
        parent, name = posixpath.split(path)
        if name in files and files[name].kind is not Kind.EMPTY_FOLDER:
            await place.sandbox.write(parent, files)
        elif files:
            inner = {each.partition("/")[2]: entry for each, entry in files.items() if "/" in each}
            await place.sandbox.write(path, inner, replace=True, for_all=True)


def as_files(collected: Collected) -> Files:
    """Names each file by its whole path. Folders and links could clash, and are left out."""
    return {
        posixpath.join(posixpath.dirname(path), name).lstrip("/"): entry
        for path, files in collected.items()
        for name, entry in files.items()
        if entry.kind in (Kind.FILE, Kind.EXECUTABLE)
    }


def _stays_inside(name: str, entry: Entry) -> bool:
    """A link that leaves the artifact could lead to the verifier's expected results."""
    if entry.kind is not Kind.LINK:
        return True
    target = entry.data.decode(errors="replace")
    ups = len(target) - len(rest := target.removeprefix("../" * target.count("../")))
    return not target.startswith("/") and ".." not in rest.split("/") and ups // 3 < name.count("/")
