"""Reads what the user named: benchmarks, agents and folders. All is checked before any work."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from proctor import loader
from proctor.cli.process import complain
from proctor.client import AsyncClient
from proctor.display import printable
from proctor.errors import BadInput
from proctor.loader import agents as agent_files
from proctor.loader.folder import MANIFEST
from proctor.loader.nodes import decode
from proctor.v1.agent_pb2 import Agent, ExistingProgram, PastedResponse
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.run_pb2 import BenchmarkSource
from proctor_supervisor import archive, snapshot


@dataclass
class Inputs:
    uploads: list[bytes] = field(default_factory=list)
    loaded: Benchmark | None = None  # unless only the server knows it

    def benchmark(self, given: str, *, has_server: bool) -> BenchmarkSource:
        path = agent_files.user_path(given)
        is_path = bool(given) and os.path.exists(path)  # noqa: PTH110 (it takes any name)
        if is_path and (given not in loader.bundled() or (path / MANIFEST).exists()):
            folder = loader.read(path)
            self.loaded = loader.load(folder)
            digest = self._upload(archive.pack(folder.files))
            return BenchmarkSource(
                name=folder.name, digest=digest, path=printable(str(path.resolve()))
            )
        if not has_server:
            self.loaded = loader.load(loader.read_bundled(given))
        return BenchmarkSource(name=printable(given))

    def agents(self, given: Sequence[str]) -> list[Agent]:
        agents = [agent_files.load(each, self._upload) for each in given]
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

    def pasted(self, response: Path, system_prompt: Path | None) -> Agent:
        return Agent(
            name=printable(str(response)),
            pasted=PastedResponse(text_digest=self._upload(_text(response).encode())),
            system_prompt=_text(system_prompt).strip() if system_prompt else "",
        )

    async def upload(self, client: AsyncClient) -> None:
        for data in self.uploads:
            await client.artifacts.put(data)

    def _upload(self, data: bytes) -> str:
        self.uploads.append(data)
        return hashlib.sha256(data).hexdigest()


def _text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


def read_program(folder: Path) -> archive.Files:
    if not folder.is_dir():
        raise BadInput(
            f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist"
        )
    try:
        return snapshot.take(folder)
    except archive.ArchiveError as error:
        raise BadInput(f"cannot take the program in {folder}: {error}") from error
