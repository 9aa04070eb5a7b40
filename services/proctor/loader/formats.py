"""What the loader needs from a benchmark kind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from proctor.loader.folder import Folder
from proctor.loader.nodes import Fields
from proctor.v1.benchmark_pb2 import Benchmark


@dataclass(frozen=True)
class Format:
    load: Callable[[Fields, Folder], Benchmark]
    keys: tuple[str, ...]  # the kind's own keys in benchmark.yaml
    required_keys: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # files and folders beside benchmark.yaml that belong to it
    path_keys: tuple[str, ...] = ()  # keys whose value may name a further file
    # Given the files read so far, returns the further files that they name.
    named_files: Callable[[Folder], Iterable[str]] = lambda _: ()
