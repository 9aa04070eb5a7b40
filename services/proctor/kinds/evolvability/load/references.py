"""Loads a challenge's references, with their stored changes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from proctor import changes
from proctor.display import printable
from proctor.errors import BadInput
from proctor.loader import references
from proctor.loader.folder import Folder
from proctor.v1.benchmark_pb2 import Reference, StoredChange
from proctor_supervisor import archive

_PLANTED = "planted-bug"
_IN_CHAIN = re.compile(r"(?P<chain>[^/]+)/(?P<update>[0-9]{1,3})(?:[-_ ]|(?=\.))(?P<rest>[^/]*)")


def load_reference(folder: Folder, name: str, updates: int) -> Reference:
    reference, program = references.load(folder, name)
    top = f"references/{name}/changes"
    paths = [path for path in sorted(folder.under(top)) if not re.search(r"(^|/)\.", path)]
    if updates > 1:
        reference.changes.extend(_chains(folder, top, paths, program, updates))
        return reference
    for path in paths:
        stem = PurePosixPath(path).stem
        change = StoredChange(name=printable(stem), update=1, planted_bug=_is_planted(stem))
        _apply(folder, f"{top}/{path}", program, change)
        reference.changes.append(change)
    return reference


def _chains(
    folder: Folder, top: str, paths: Sequence[str], program: archive.Files, updates: int
) -> Iterator[StoredChange]:
    """Each folder is a chain. A planted bug branches off it, and nothing builds on that."""
    chains: dict[str, dict[int, list[tuple[str, StoredChange]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for path in paths:
        if not (found := _IN_CHAIN.fullmatch(path)) or not 0 < int(found["update"]) <= updates:
            raise BadInput(
                f"{folder.label(f'{top}/{path}')}: in a chain, a stored change is in a folder, and "
                f"its name starts with its update's number, up to {updates}: plain/1-tags.patch"
            )
        is_planted = _is_planted(found["rest"])
        name = PurePosixPath(found["rest"]).stem if is_planted else found["chain"]
        change = StoredChange(
            name=printable(name), update=int(found["update"]), planted_bug=is_planted
        )
        chains[found["chain"]][change.update].append((f"{top}/{path}", change))
    for chain, by_update in chains.items():
        current = program
        for update in range(1, updates + 1):
            if (count := sum(not each.planted_bug for _, each in by_update[update])) != 1:
                raise BadInput(
                    f"{folder.label(f'{top}/{chain}')}: a chain needs one patch for update "
                    f"{update}, besides any planted bugs, and this has {count}"
                )
            before = current
            for path, change in by_update[update]:
                changed = _apply(folder, path, before, change)
                current = current if change.planted_bug else changed
                yield change


def _is_planted(name: str) -> bool:
    return name.lower().startswith(_PLANTED)


def _apply(
    folder: Folder, path: str, program: archive.Files, change: StoredChange
) -> archive.Files:
    """Fills in the change's digests, and returns the changed program."""
    changed = references.patched(folder, path, program, is_first=change.update == 1)
    change.patch_digest = folder.artifact(references.read_patch(folder, path))
    change.fingerprint = changes.fingerprint(changed)
    change.workspace_digest = folder.artifact(archive.pack(changed))
    return changed
