"""Finds a challenge inside the programs that it measures, where extenders could read its tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from proctor.loader.folder import MANIFEST
from proctor_supervisor.archive import Entry, Files


@dataclass(frozen=True)
class Challenges:
    paths: frozenset[str] = frozenset()  # in one program. Another may have an older copy there
    manifests: frozenset[bytes] = frozenset()

    @classmethod
    def at(cls, folder: Path | None, programs: Sequence[Path]) -> "Challenges":
        """`folder` is a challenge, or a folder of them. It is None for a bundled one."""
        if folder is None:
            return cls()
        folder, tops = folder.resolve(), [program.resolve() for program in programs]
        manifests = *folder.glob(MANIFEST), *folder.glob(f"*/{MANIFEST}")
        return cls(
            frozenset(folder.relative_to(top).as_posix() for top in tops if top in folder.parents),
            frozenset(path.read_bytes() for path in manifests if path.is_file()),
        )

    def folders_in(self, files: Files) -> list[str]:
        manifests = [Entry(data) for data in self.manifests]
        found = {
            path.removesuffix(f"/{MANIFEST}")
            for path, entry in files.items()
            if path.endswith(f"/{MANIFEST}") and any(map(entry.has_contents_of, manifests))
        }
        found |= {top for top in self.paths if any(path.startswith(f"{top}/") for path in files)}
        return sorted(found)
