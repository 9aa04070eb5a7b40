"""Stores a benchmark whose files came inside the request, as if they had been uploaded."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from proctor import loader
from proctor.display import one_line
from proctor.errors import BadInput
from proctor.loader import yaml_nodes
from proctor.loader.folder import CASE_FILES, MANIFEST, Folder
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.v1.run_pb2 import BenchmarkSource
from proctor_supervisor import archive

MAX_BYTES = 1 << 20
MAX_FILES = 1000


def store_inline_files(source: BenchmarkSource, artifacts: ArtifactStore) -> None:
    """Replaces `files`, if there are any, with the digest of an artifact that holds them."""
    if not source.files:
        return
    try:
        if source.digest:
            raise BadInput("give either `files` or `digest`, not both")
        folder = _as_benchmark(_checked_files(source.files))
        folder.encoding = source.encoding
        packed = archive.pack(folder.files)
        archive.unpack(packed)  # applies an upload's limits on paths
        loader.load(folder)  # so that a mistake is reported for this field, and is not stored
    except (BadInput, archive.ArchiveError) as error:
        raise BadInput(str(error), field="spec.benchmark.files") from error
    source.name = source.name or folder.name
    source.digest = artifacts.put(packed)
    source.ClearField("files")


def _checked_files(texts: Mapping[str, str]) -> archive.Files:
    files = {path: archive.Entry(text.encode()) for path, text in sorted(texts.items())}
    size = sum(len(path.encode()) + len(entry.data) for path, entry in files.items())
    if size > MAX_BYTES or len(files) > MAX_FILES:
        raise BadInput(
            f"`files` can hold at most {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB. "
            "Send a larger benchmark to UploadArtifact, and give its `digest` instead"
        )
    for path in files:
        if not path.isprintable() or "\\" in path or {"", ".", ".."} & set(path.split("/")):
            raise BadInput(
                f"'{one_line(path)}' cannot be a path in `files`. Use a plain relative path, "
                "such as cases.csv or tests/check.py"
            )
    return files


def _as_benchmark(files: archive.Files) -> Folder:
    """A single file gets the name and layout that `loader.read` gives it, and so its digest."""
    if MANIFEST in files or loader.implied_manifest(files):
        return Folder("", "", files)
    path = PurePosixPath(next(iter(files)))
    if len(files) > 1 or path.suffix.lower() not in CASE_FILES:
        raise BadInput(
            f"`files` must hold either one case file, such as cases.csv, or a {MANIFEST} "
            "and the files that it uses"
        )
    if path.suffix.lower() == ".xlsx":
        raise BadInput("`files` holds only text. Save the workbook as CSV, or upload it")
    entry = files[str(path)]
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    if is_yaml and yaml_nodes.parse(entry.data, path.name).is_mapping:
        files = {MANIFEST: entry}
    else:
        files = loader.with_manifest(path.name, entry.data)
    return Folder(path.stem, "", files, manifest_name=path.name)
