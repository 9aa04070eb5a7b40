"""Reads what the user named: benchmarks, agents and folders. All is checked before any work."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from proctor import loader
from proctor.cli.process import complain
from proctor.display import printable
from proctor.errors import BadInput
from proctor.loader.folder import MANIFEST
from proctor.v1.agent_pb2 import Agent, ExistingProgram, ReferenceAgent, ScriptAgent
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.run_pb2 import BenchmarkSource
from proctor_supervisor import archive, snapshot


@dataclass
class Inputs:
    uploads: list[bytes] = field(default_factory=list)
    loaded: Benchmark | None = None  # unless only the server knows it

    def benchmark(self, given: str, *, has_server: bool) -> BenchmarkSource:
        path = Path(os.path.expanduser(given))  # noqa: PTH111 (it never raises)
        is_path = bool(given) and os.path.exists(path)  # noqa: PTH110 (it takes any name)
        if is_path and (given not in loader.bundled() or (path / MANIFEST).exists()):
            folder = loader.read(path)
            self.loaded = loader.load(folder)
            return BenchmarkSource(
                name=folder.name, digest=self._upload(archive.pack(folder.files))
            )
        if not has_server:
            self.loaded = loader.load(loader.read_bundled(given))
        return BenchmarkSource(name=printable(given))

    def agents(self, given: Sequence[str]) -> list[Agent]:
        agents = [self._agent(each) for each in given]
        uses = Counter(agent.name for agent in agents)
        for agent, as_typed in zip(agents, given, strict=True):
            if uses[agent.name] > 1:
                agent.name = printable(as_typed)
        return agents

    def existing(self, folder: Path) -> Agent:
        digest = self._upload(archive.pack(read_program(folder)))
        if left_out := sorted(f"{n}/" for n in snapshot.BUILD_OUTPUT if (folder / n).is_dir()):
            complain(f"leaving out {', '.join(left_out)} as build output")
        name = printable(folder.resolve().name)
        return Agent(name=name, existing=ExistingProgram(workspace_digest=digest))

    def _agent(self, given: str) -> Agent:
        kind, _, name = printable(given).partition(":")
        if kind == "reference":
            return Agent(name=printable(given), reference=ReferenceAgent(name=name))
        path = Path(os.path.expanduser(given))  # noqa: PTH111 (it never raises)
        try:
            script = path.read_bytes()
        except IsADirectoryError:
            raise BadInput(
                f"{given} is a folder, not a script. To score its code, use `proctor existing`."
            ) from None
        except OSError as error:
            raise BadInput(
                f"cannot read the script {given}: {error.strerror}. "
                "An agent is the path of a bash script, or reference[:NAME]."
            ) from error
        _check_script(script, given)
        return Agent(
            name=printable(path.name), script=ScriptAgent(script_digest=self._upload(script))
        )

    def _upload(self, data: bytes) -> str:
        self.uploads.append(data)
        return hashlib.sha256(data).hexdigest()


def read_program(folder: Path) -> archive.Files:
    if not folder.is_dir():
        raise BadInput(
            f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist"
        )
    try:
        return snapshot.take(folder)
    except archive.ArchiveError as error:
        raise BadInput(f"cannot take the program in {folder}: {error}") from error


def _check_script(script: bytes, path: str) -> None:
    """bash would stumble over these, and the agent would be blamed."""
    first_line = script.partition(b"\n")[0]
    if b"\0" in first_line:
        raise BadInput(f"{path}:1: this is not a bash script; save it as UTF-8 text")
    if script.startswith(b"\xef\xbb\xbf"):
        raise BadInput(f"{path}:1: bash cannot read a byte order mark; save it as plain UTF-8")
    if first_line.endswith(b"\r"):
        raise BadInput(f"{path}:1: bash cannot read Windows line endings; save it with LF")
    is_other_language = first_line.startswith(b"#!") and b"sh" not in first_line
    if is_other_language or Path(path).suffix in (".py", ".js", ".yaml", ".yml"):
        raise BadInput(f"{path}:1: an agent's script is run by bash, and this is not bash")
