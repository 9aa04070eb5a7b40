"""What the loader needs from a benchmark kind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from proctor.loader.folder import Folder
from proctor.loader.nodes import Fields
from proctor.v1.benchmark_pb2 import Benchmark
from proctor_supervisor.archive import Files


@dataclass(frozen=True)
class Format:
    load: Callable[[Fields, Folder], Benchmark]
    keys: tuple[str, ...]  # the kind's own keys in benchmark.yaml
    required_keys: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # files and folders beside benchmark.yaml that belong to it
    path_keys: tuple[str, ...] = ()  # keys whose value may name a further file
    # Given the files read so far, returns the further files that they name.
    named_files: Callable[[Folder], Iterable[str]] = lambda _: ()
    # Reads the folder of a kind whose layout is not Proctor's own.
    read_files: Callable[[Path], Files] = lambda _: {}
