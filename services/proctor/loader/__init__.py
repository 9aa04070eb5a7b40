"""Turns benchmark files into protobuf messages. Every error names its file, line and cause."""

from pathlib import Path

from proctor.display import printable, suggestion
from proctor.errors import BadInput, NotFound
from proctor.loader import evolvability, nodes
from proctor.loader.folder import MANIFEST, Folder
from proctor.settings import bundled_folder
from proctor.v1.benchmark_pb2 import Benchmark
from proctor_supervisor import archive, snapshot

_KINDS = {"evolvability": evolvability}


def load(folder: Folder) -> Benchmark:
    root = nodes.parse(folder.read(MANIFEST), folder.label(MANIFEST))
    kind = _KINDS[root.fields(None, required=["kind"])["kind"].choice(_KINDS)]
    fields = root.fields({"kind", "description", *kind.KEYS}, kind.REQUIRED_KEYS)
    benchmark: Benchmark = kind.load(fields, folder)
    benchmark.name = folder.name
    if "description" in fields:
        benchmark.description = fields["description"].text(may_be_empty=True).strip()
    return benchmark


def read(path: Path) -> Folder:
    """Takes a benchmark's folder or its YAML file. Only what belongs to a benchmark is read, so
    notes or reports kept beside it are not uploaded, and do not change its digest."""
    top, manifest = (path, path / MANIFEST) if path.is_dir() else (path.parent, path)
    if not manifest.is_file():
        raise BadInput(f"{path} is not a benchmark: it has no {MANIFEST}")
    if manifest.suffix not in (".yaml", ".yml"):
        raise BadInput(f"{path} is not a benchmark: give its folder, or its {MANIFEST}")
    name = top.resolve().name if manifest.name == MANIFEST else manifest.stem
    folder = Folder(printable(name), str(top), {}, manifest_name=manifest.name)
    parts = {MANIFEST: manifest} | {p: top / p for kind in _KINDS.values() for p in kind.PARTS}
    try:
        for part, source in parts.items():
            if source.is_dir():
                # Tests may bring their own packages; a stored program is installed.
                litter = snapshot.NEVER_SOURCE - ({"node_modules"} if part == "tests" else set())
                files = archive.read_folder(source, lambda *_, names=litter: names)
                folder.files |= {f"{part}/{name}": entry for name, entry in files.items()}
            elif source.is_file():
                folder.files[part] = archive.Entry(source.read_bytes())
    except (archive.ArchiveError, OSError) as error:
        raise BadInput(f"cannot take the benchmark in {top}: {error}") from error
    return folder


def bundled() -> dict[str, Path]:
    manifests = [*bundled_folder().glob(f"*/{MANIFEST}"), *bundled_folder().glob(f"*/*/{MANIFEST}")]
    return dict(sorted((manifest.parent.name, manifest.parent) for manifest in manifests))


def read_bundled(name: str) -> Folder:
    known = bundled()
    short_name = name.removeprefix("evolvability/")
    if short_name not in known:
        raise NotFound(
            f"there is no benchmark '{name}', bundled or as a path; {suggestion(name, known)}",
            field="spec.benchmark.name",
        )
    return read(known[short_name])
