"""Reads and checks the benchmarks, agents and folders that the user named, before a run starts."""

import contextlib
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf import json_format

from proctor import loader
from proctor.changes import supplied
from proctor.client.challenges import Challenges
from proctor.display import one_line, printable
from proctor.errors import BadInput
from proctor.loader import agents as agent_files
from proctor.loader.encoding import decode
from proctor.loader.folder import Folder
from proctor.messages import CHALLENGE_MARK
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.limits import check_results
from proctor.v1.agent_pb2 import Agent, ExistingProgram, PastedResponse
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.reporter_pb2 import Report, Series
from proctor.v1.run_pb2 import BenchmarkSource, Results
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED
from proctor_supervisor import archive


@dataclass
class Inputs:
    uploads: list[bytes] = field(default_factory=list)
    programs: list[archive.Files] = field(default_factory=list)  # packed as they are uploaded
    loaded: Benchmark | None = None  # None if only the server has the benchmark
    left_out: list[str] = field(default_factory=list)  # paths skipped in the user's programs

    def benchmark(self, given: str, *, has_server: bool, encoding: str = "") -> BenchmarkSource:
        if path := _benchmark_path(given):
            folder = loader.read(path, encoding)
            self.loaded = loader.load(folder)
            self.left_out += folder.left_out
            digest = self._upload(archive.pack(folder.files))
            return BenchmarkSource(
                name=folder.name,
                digest=digest,
                path=printable(str(path.resolve())),
                encoding=encoding,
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

    def existing(self, folder: Path, hidden: Challenges | None = None) -> Agent:
        taken, name = read_program(folder), printable(folder.resolve().name)
        self.left_out += [f"{name}/{path}" for path in taken.left_out]
        for part in hidden.folders_in(taken.files) if hidden else []:
            self.left_out.append(f"{name}/{printable(part)}{CHALLENGE_MARK}")
            for path in [path for path in taken.files if f"{path}/".startswith(f"{part}/")]:
                del taken.files[path]
        self.programs.append(taken.files)
        digest = archive.digest(taken.files)
        program = ExistingProgram(workspace_digest=digest, keep_all=taken.is_unusual)
        return Agent(name=name, existing=program)

    def pasted(self, response: Path, system_prompt: Path | None) -> Agent:
        return Agent(
            name=printable(str(response)),
            pasted=PastedResponse(text_digest=self._upload(_text(response).encode())),
            system_prompt=_text(system_prompt).strip() if system_prompt else "",
        )

    def results(self, given: str, benchmark: str = "") -> Results:
        """Takes a run's id, or a file that `--json` printed.

        If the file holds the runs of a folder of benchmarks, `benchmark` selects one.
        """
        if not given:
            raise BadInput("name a run, or a file that `--json` printed")
        path = agent_files.user_path(given)
        if not (os.path.exists(path) or re.search(r"[./]", given)):  # noqa: PTH110 (never raises)
            return Results(run_id=printable(given))
        report = _read_report(path, benchmark)
        return Results(run_id=report.run.id, report_digest=self._upload(report.SerializeToString()))

    async def upload(self, artifacts: Artifacts) -> None:
        while self.uploads:
            await artifacts.put(self.uploads.pop())
        while self.programs:
            await artifacts.put_files(self.programs.pop())

    def _upload(self, data: bytes) -> str:
        self.uploads.append(data)
        return hashlib.sha256(data).hexdigest()


def _read_report(path: Path, benchmark: str) -> Report:
    series, advice = Series(), "it must hold what `proctor run --json` printed"
    try:
        printed = json.loads(_text(path))
        is_series = isinstance(printed, dict) and "reports" in printed
        document = printed if is_series else {"reports": [printed]}
        json_format.ParseDict(document, series, ignore_unknown_fields=True)
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}:{error.lineno}: not valid JSON: {error.msg}; {advice}") from error
    except (json_format.ParseError, RecursionError, OverflowError, ValueError) as error:
        cause = re.sub(r"Failed to parse \w+ field: (?=Failed)", "", str(error))
        raise BadInput(f"{path}: {advice} ({one_line(cause)})") from error
    for report, written in zip(series.reports, document["reports"] or [], strict=True):
        if not is_series or report.run.spec.benchmark.name == benchmark:
            if not (report.run.spec.agents and report.trials):
                raise BadInput(f"{path} has no run with trials; {advice}")
            try:
                check_results(report)
                _check_no_null_score(report, written["trials"])
            except BadInput as error:
                raise BadInput(f"{path}: {error}; {advice}") from error
            return report
    raise BadInput(f"{path} holds a folder's results, and none for {benchmark or 'a single run'}")


def _check_no_null_score(report: Report, written: list[object]) -> None:
    """Other tools write NaN as null. That trial would silently drop out of the mean."""
    for index, (trial, fields) in enumerate(zip(report.trials, written, strict=True)):
        is_null = isinstance(fields, dict) and fields.get("score", 0) is None
        if is_null and trial.outcome != OUTCOME_UNSCORED:
            raise BadInput(f"trials[{index}].score is null, but the trial is not UNSCORED")


def _text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


def read_benchmark(given: str) -> Folder:
    return loader.read(path) if (path := _benchmark_path(given)) else loader.read_bundled(given)


def members_of(given: str) -> list[str]:
    """Returns the benchmarks in the folder of benchmarks that `given` names, or an empty list."""
    own = [str(path) for path in loader.members(agent_files.user_path(given))] if given else []
    return own or loader.groups().get(given.rstrip("/"), [])


def folder_of(given: str) -> Path | None:
    """Returns the folder that holds a benchmark, or several. A bundled one has none."""
    path = _benchmark_path(given)
    return path.parent if path and path.is_file() else path


def version_of(given: str) -> BenchmarkSource:
    """Identifies a benchmark without uploading it. A path gets its digest; a name gets none."""
    if not (path := _benchmark_path(given)):
        return BenchmarkSource(name=printable(given))
    folder = loader.read(path)
    digest = archive.digest(folder.files)
    return BenchmarkSource(name=folder.name, digest=digest, path=printable(str(path.resolve())))


def _benchmark_path(given: str) -> Path | None:
    path = agent_files.user_path(given)
    is_path = bool(given) and os.path.exists(path)  # noqa: PTH110 (never raises)
    return (
        path if is_path and (given not in loader.bundled() or loader.is_benchmark(path)) else None
    )


def read_program(folder: Path) -> supplied.Supplied:
    with _reading(folder):
        return supplied.from_folder(folder)


def read_changed_program(folder: Path, before: archive.Files) -> supplied.Supplied:
    """Reads the same files as a sandbox's snapshot would after an extender's work."""
    with _reading(folder):
        return supplied.from_changed_folder(folder, before)


@contextlib.contextmanager
def _reading(folder: Path) -> Iterator[None]:
    if not folder.is_dir():
        raise BadInput(
            f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist"
        )
    try:
        yield
    except archive.ArchiveError as error:
        raise BadInput(f"cannot read the program in {folder}: {error}") from error
