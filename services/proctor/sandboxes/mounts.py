"""What a local sandbox sees of the machine: the system's programs, Node, and the supervisor."""

import importlib.util
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from proctor.sandboxes.base import SYSTEM_PATH
from proctor.sandboxes.node import Replacement, npm_commands

# Not the whole of /usr or /etc: those also hold checkouts (src) and credentials (etc/npmrc).
_PROGRAM_FOLDERS = "bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"
_SYSTEM = [
    *(Path(top, name) for top in ("/", "/usr", "/usr/local") for name in _PROGRAM_FOLDERS),
    *(Path("/etc", name) for name in ("alternatives", "ld.so.cache", "ssl/certs", "fonts")),
    *(Path("/etc", name) for name in ("os-release", "chromium.d", "mime.types", "protocols")),
]
_SUPERVISOR_MODULES = (
    *("proctor_supervisor", "grpc", "google.protobuf", "google._upb", "typing_extensions"),
)
_MODULES, _TOOLS, _NPM = Path("/opt/supervisor"), Path("/opt/bin"), Path("/opt/npm")
_PYTHON = Path(sys.executable).resolve()

SEARCH_PATH = f"{_TOOLS}:{SYSTEM_PATH}"
SUPERVISOR = [
    *("/usr/bin/env", f"PYTHONPATH={_MODULES}", str(_PYTHON), "-S", "-m", "proctor_supervisor"),
]


def system(programs: Sequence[Path], hidden: Sequence[Path], node: Replacement | None) -> list[str]:
    """Returns bubblewrap's mount arguments. A `hidden` folder inside a mounted one looks empty."""
    arguments: list[str] = []
    mounted: list[Path] = []
    tools = {} if node else _node_tools()
    for path in [*_SYSTEM, *_python(), *_install_paths(tools.values()), *programs]:
        if not path.exists() or _is_inside(path, mounted):
            continue
        mounted.append(path)
        if path.is_symlink() and path.parent == Path("/"):
            arguments += ["--symlink", str(path.readlink()), str(path)]
        else:
            arguments += _bind(path, path)
    for path in _outermost([*hidden, *_other_installs()]):
        if path.is_dir() and _is_inside(path, mounted):
            arguments += ["--tmpfs", str(path), "--remount-ro", str(path)]
    for module in _SUPERVISOR_MODULES:
        source = _location(module)
        target = _MODULES.joinpath(*module.split(".")[:-1], source.name)
        arguments += _bind(source, target)
        # Mount a single-file module's bytecode too, or it is compiled at each start.
        if source.suffix == ".py" and _bytecode(source).exists():
            arguments += _bind(_bytecode(source), _bytecode(target))
    arguments += ["--dir", str(_TOOLS)]
    if node:
        arguments += [*_bind(node.node, _TOOLS / "node"), *_bind(node.npm, _NPM)]
        tools |= npm_commands(_NPM)
    if not shutil.which("python3", path=SEARCH_PATH):
        tools["python3"] = _PYTHON
    for name, target in tools.items():
        arguments += ["--symlink", str(target), str(_TOOLS / name)]
    return arguments


def parents(target: Path) -> list[str]:
    """If bubblewrap created a target's parent folders implicitly, only root might enter them."""
    return [word for above in target.parents[-2::-1] for word in ("--dir", str(above))]


def _bind(source: Path, target: Path) -> list[str]:
    return [*parents(target), "--ro-bind", str(source), str(target)]


def _python() -> Iterator[Path]:
    yield _PYTHON
    prefix = Path(sys.base_prefix).resolve()
    yield prefix / "lib"


def _other_installs() -> Iterator[Path]:
    """Yields the folders that could hold another copy of Proctor, with its benchmarks."""
    base = {"base": sys.base_prefix, "platbase": sys.base_prefix}
    for packages in [*site.getsitepackages(), sysconfig.get_path("purelib", vars=base)]:
        yield Path(packages, "proctor")


def _node_tools() -> dict[str, Path]:
    """Finds Node's commands on PATH, and follows any links that a version manager made."""
    found = {name: shutil.which(name) for name in ("node", "npm", "npx")}
    return {name: Path(path).resolve() for name, path in found.items() if path}


def _install_paths(tools: Iterable[Path]) -> Iterator[Path]:
    for tool in tools:
        top = tool.parent.parent
        if (top / "package.json").exists():
            yield top
        elif (top / "include/node").is_dir():
            yield from (tool, top / "lib", top / "include")
        else:
            yield tool


def _location(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    assert spec
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).resolve()


def _bytecode(source: Path) -> Path:
    return source.parent / "__pycache__" / f"{source.stem}.{sys.implementation.cache_tag}.pyc"


def _is_inside(path: Path, folders: Iterable[Path]) -> bool:
    """`is_relative_to` would take a twentieth of a sandbox's start."""
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted({path.resolve() for path in paths}):
        if not _is_inside(path, kept):
            kept.append(path)
    return kept
