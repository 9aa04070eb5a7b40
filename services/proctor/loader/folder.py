"""A benchmark's files, wherever they came from."""

import hashlib
from dataclasses import dataclass, field
from pathlib import PurePath

from proctor.changes import supplied
from proctor.display import printable
from proctor.errors import BadInput
from proctor_supervisor.archive import MAX_BYTES, Files, Kind

MANIFEST = "benchmark.yaml"
CASE_FILES = ".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".yaml", ".yml"
PREMADE = "premade-pre-refactor"


@dataclass
class Folder:
    name: str
    origin: str  # the folder's name in error messages
    files: Files
    manifest_name: str = MANIFEST  # as the user named it
    encoding: str = ""  # the user's --encoding, for files that are not Unicode
    # The data that the loaded benchmark refers to, by digest.
    artifacts: dict[str, bytes] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # paths skipped in its stored programs

    def label(self, path: str) -> str:
        return str(PurePath(self.origin, self.manifest_name if path == MANIFEST else path))

    def read(self, path: str) -> bytes:
        if path not in self.files:
            raise BadInput(f"{self.label(path)}: this file is missing")
        if self.files[path].kind not in (Kind.FILE, Kind.EXECUTABLE):
            raise BadInput(f"{self.label(path)}: this must be a file, not a link or a folder")
        return self.files[path].data

    def under(self, path: str) -> Files:
        prefix = f"{path}/"
        return {
            name.removeprefix(prefix): entry
            for name, entry in self.files.items()
            if name.startswith(prefix)
        }

    def program(self, path: str) -> Files:
        """Returns the files of the stored program under `path`, or none if there is no program."""
        taken = supplied.from_files(self.under(path))
        self.left_out += [printable(f"{path}/{name}") for name in taken.left_out]
        return taken.files

    def artifact(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        self.artifacts[digest] = data
        if sum(map(len, self.artifacts.values())) > MAX_BYTES:
            raise BadInput(
                f"{self.origin}: with its changes applied, it holds over {MAX_BYTES >> 20} MiB"
            )
        return digest
