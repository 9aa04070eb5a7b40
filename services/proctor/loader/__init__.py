"""Turns benchmark files into protobuf messages. Every error names its file, line and cause."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from proctor.display import printable, suggestion
from proctor.errors import BadInput, NotFound
from proctor.kinds import KIND_OF_CASE_FILES, KINDS
from proctor.loader import limits, references, yaml_nodes
from proctor.loader.encoding import decoding
from proctor.loader.folder import CASE_FILES, MANIFEST, Folder
from proctor.loader.nodes import Node
from proctor.settings import bundled_folder
from proctor.v1.benchmark_pb2 import Benchmark
from proctor_supervisor import archive, snapshot

_COMMON_KEYS = "kind", "description", "default_reference"


def load(folder: Folder) -> Benchmark:
    with decoding(folder.encoding) as decoded:
        benchmark = _load(folder)
    benchmark.warnings[:0] = decoded.guesses.values()
    return benchmark


def _load(folder: Folder) -> Benchmark:
    implied = None if MANIFEST in folder.files else implied_manifest(folder.files)
    root = yaml_nodes.parse(implied or folder.read(MANIFEST), folder.label(MANIFEST))
    kind = _kind(root)
    format = KINDS[kind].format()
    fields = root.fields({*_COMMON_KEYS, *format.keys}, format.required_keys)
    benchmark = format.load(fields, folder)
    benchmark.name, benchmark.kind_name = folder.name, kind
    stored = [reference.name for reference in benchmark.references]
    benchmark.default_reference = references.default(fields.get("default_reference"), stored)
    if "description" in fields:
        benchmark.description = fields["description"].text(may_be_empty=True).strip()
    return benchmark


def read(path: Path, encoding: str = "") -> Folder:
    """Reads a benchmark from its folder, its YAML file, or a case file.

    Only the benchmark's own files are read, so notes or reports beside them are not uploaded, and
    do not change its digest.
    """
    top, file = (path, path / MANIFEST) if path.is_dir() else (path.parent, path)
    if any(kind.marker == path.name for kind in KINDS.values() if kind.marker) and path.is_file():
        return read(top, encoding)
    if not (implied := _implied_by(path)) and not file.is_file():
        has_prompt = (top / "initial-prompt.txt").exists()
        hint = ". `proctor init evolvability DIR` adds one" if has_prompt else ""
        raise BadInput(f"{path} is not a benchmark: it has no {MANIFEST}{hint}")
    if file.suffix.lower() not in CASE_FILES:
        kinds = " ".join(CASE_FILES)
        raise BadInput(f"{path} is not a benchmark: give a folder, or a file of cases ({kinds})")
    name = top.resolve().name if file.name == MANIFEST else file.stem
    folder = Folder(printable(name), str(top), {}, manifest_name=file.name, encoding=encoding)
    try:
        data = implied or limits.read_file(file)
        is_yaml = file.suffix.lower() in (".yaml", ".yml")
        with decoding(encoding):
            root = yaml_nodes.parse(data, str(file)) if is_yaml else None
        if root and (root.is_mapping or file.name == MANIFEST):
            folder.files[MANIFEST] = archive.Entry(data)
            for part in _parts(root, is_whole_folder=file.name == MANIFEST):
                folder.files |= _read_part(top, part, folder.left_out)
            kind = _kind(root)
            folder.files |= KINDS[kind].format().read_files(top)
        else:
            folder.files, kind = with_manifest(printable(file.name), data), KIND_OF_CASE_FILES
        with decoding(encoding):
            named = set(KINDS[kind].format().named_files(folder))
        for part in sorted(named):
            folder.files |= _read_part(top, part, folder.left_out)
    except (archive.ArchiveError, OSError) as error:
        raise BadInput(f"cannot read the benchmark in {top}: {error}") from error
    return folder


def with_manifest(name: str, data: bytes) -> archive.Files:
    """Returns the files of a benchmark that consists of this one case file."""
    manifest = json.dumps({"kind": KIND_OF_CASE_FILES, "cases": name}, ensure_ascii=False)
    return {MANIFEST: archive.Entry(manifest.encode()), name: archive.Entry(data)}


def implied_manifest(paths: Collection[str]) -> bytes | None:
    """Stands in for benchmark.yaml, if a kind's marker is at the top or one folder down."""
    names = {path.rpartition("/")[2] for path in paths if path.count("/") < 2}
    kind = next((kind for kind in KINDS.values() if kind.marker and kind.marker in names), None)
    return f"kind: {kind.name}\n".encode() if kind else None


def is_benchmark(folder: Path) -> bool:
    return (folder / MANIFEST).exists() or bool(_implied_by(folder))


def _implied_by(folder: Path) -> bytes | None:
    if not folder.is_dir() or (folder / MANIFEST).exists():
        return None
    markers = [f"{top}{k.marker}" for k in KINDS.values() if k.marker for top in ("", "*/")]
    return implied_manifest([each for each in markers if any(folder.glob(each))])


def bundled() -> dict[str, Path]:
    manifests = [*bundled_folder().glob(f"*/{MANIFEST}"), *bundled_folder().glob(f"*/*/{MANIFEST}")]
    return dict(sorted((manifest.parent.name, manifest.parent) for manifest in manifests))


def groups() -> dict[str, list[str]]:
    """Maps each bundled folder of benchmarks to the names of the benchmarks in it."""
    folders = sorted(bundled_folder().iterdir())
    return {top.name: [each.name for each in found] for top in folders if (found := members(top))}


def members(folder: Path) -> list[Path]:
    """Returns the benchmarks in `folder`, or nothing if `folder` is itself a benchmark."""
    if os.path.exists(folder / MANIFEST) or not os.path.isdir(folder):  # noqa: PTH110, PTH112 (never raise)
        return []
    return sorted(manifest.parent for manifest in folder.glob(f"*/{MANIFEST}"))


def read_bundled(name: str) -> Folder:
    known = bundled()
    short_name = name.removeprefix("evolvability/")
    if short_name not in known:
        raise NotFound(
            f"there is no benchmark '{name}', bundled or as a path; {suggestion(name, known)}",
            field="spec.benchmark.name",
        )
    return read(known[short_name])


def _kind(root: Node) -> str:
    fields = root.fields(None)
    if "kind" not in fields and "cases" in fields:
        return KIND_OF_CASE_FILES
    return root.fields(None, required=["kind"])["kind"].choice(KINDS)


def _parts(root: Node, is_whole_folder: bool) -> list[str]:
    format, fields = KINDS[_kind(root)].format(), root.fields(None)
    named = [
        fields[key].path() for key in format.path_keys if key in fields and fields[key].is_text
    ]
    # A lone case file can be in any folder, so a references/ beside it does not belong to it.
    return [*format.paths, *named, *(["references"] if is_whole_folder or format.paths else [])]


def _read_part(top: Path, part: str, left_out: list[str]) -> archive.Files:
    source = top / part
    if not source.is_dir():
        return {part: archive.Entry(limits.read_file(source))} if source.is_file() else {}
    # Tests may ship their own node_modules. A stored program's packages are installed instead.
    ignored = snapshot.NEVER_SOURCE - ({"node_modules"} if part == "tests" else set())

    def skip(folder: str, names: Collection[str]) -> set[str]:
        if part != "tests":
            found = sorted(ignored.intersection(names))
            left_out.extend(printable(str(Path(part, folder, name))) for name in found)
        return ignored

    files = archive.read_folder(source, skip)
    return {f"{part}/{name}": entry for name, entry in files.items()}
