"""Loads a benchmark's stored solutions."""

from proctor import changes
from proctor.changes import git
from proctor.display import one_line, printable, suggestion
from proctor.errors import BadInput
from proctor.loader.folder import PREMADE, Folder
from proctor.loader.nodes import Node
from proctor.v1.benchmark_pb2 import Reference
from proctor_supervisor import archive


def names(folder: Folder) -> list[str]:
    return sorted({path.partition("/")[0] for path in folder.under("references") if "/" in path})


def load(folder: Folder, name: str) -> tuple[Reference, archive.Files]:
    top = f"references/{name}"
    # If a reference has no program of its own, its stored changes apply to the premade program.
    if not (program := folder.program(f"{top}/program") or folder.program(PREMADE)):
        raise BadInput(f"{folder.label(top)}: a reference needs its files in program/")
    reference = Reference(
        name=printable(name),
        workspace_digest=folder.artifact(archive.pack(program)),
        fingerprint=changes.fingerprint(program),
    )
    return reference, program


def read_patch(folder: Folder, path: str) -> bytes:
    """Editors drop a file's last newline, without which git calls a patch corrupt."""
    return folder.read(path).removesuffix(b"\n") + b"\n"


def patched(
    folder: Folder, path: str, program: archive.Files, is_first: bool = True
) -> archive.Files:
    """Returns the program with the stored change at `path` applied."""
    if not path.endswith((".patch", ".diff")):
        raise BadInput(f"{folder.label(path)}: a stored change must be a .patch file")
    try:
        return git.patched(program, read_patch(folder, path))
    except git.GitError as error:
        base = "program/" if is_first else "the result of the patches before it"
        raise BadInput(f"{folder.label(path)}: it does not apply to {base}; {error}") from error


def default(node: Node | None, known: list[str]) -> str:
    if node is None:
        return known[0] if len(known) == 1 else ""
    if (name := node.text()) not in known:
        raise node.error(f"there is no reference '{one_line(name)}'; {suggestion(name, known)}")
    return name
