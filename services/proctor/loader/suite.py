"""Loads a benchmark of the kind `suite`."""

from pathlib import PurePosixPath

from proctor.display import one_line
from proctor.loader import cases, json_nodes, limits, nodes, references, tables, yaml_nodes
from proctor.loader.folder import Folder
from proctor.loader.nodes import Fields, Node
from proctor.v1.benchmark_pb2 import Benchmark, Reference, Suite

KEYS = "pass_threshold", "cases", "context"
REQUIRED_KEYS = ("cases",)
PARTS = ()
FILE_KEYS = "cases", "context"
CASE_FILES = ".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".yaml", ".yml"


def load(fields: Fields, folder: Folder) -> Benchmark:
    threshold = fields["pass_threshold"].share() if "pass_threshold" in fields else None
    items = fields["cases"]
    if not items.is_list:
        path = items.path()
        if PurePosixPath(path).suffix.lower() not in CASE_FILES:
            raise items.error(f"'cases' must be a list, or a file: {' '.join(CASE_FILES)}")
        items = _read_case_file(folder.read(path), folder.label(path))
    if items.is_mapping:
        inner = items.fields(("cases", "pass_threshold", "kind", "description"), ["cases"])
        if threshold is None and "pass_threshold" in inner:
            threshold = inner["pass_threshold"].share()
        items = inner["cases"]
    if items.is_list and len(items.raw.value) > limits.MAX_CASES:
        raise limits.too_many_cases(items.file)
    suite = Suite()
    lines: dict[str, int] = {}
    for number, item in enumerate(items.items(), start=1):
        case = cases.load(item, number, 0.7 if threshold is None else threshold)
        if case.id in lines:
            raise item.error(f"the id '{one_line(case.id)}' is used at line {lines[case.id]} too")
        lines[case.id] = item.line
        suite.cases.append(case)
    if not suite.cases:
        raise items.error("there are no cases")
    if "context" in fields:
        path = fields["context"].path()
        suite.context = nodes.decode(folder.read(path), folder.label(path)).strip()
    stored = [_reference(folder, name) for name in references.names(folder)]
    return Benchmark(suite=suite, references=stored)


def _read_case_file(data: bytes, file: str) -> Node:
    match PurePosixPath(file).suffix.lower():
        case ".json" | ".jsonl" | ".ndjson":
            return json_nodes.parse(data, file)
        case ".yaml" | ".yml":
            return yaml_nodes.parse(data, file)
    return tables.parse(data, file)


def _reference(folder: Folder, name: str) -> Reference:
    reference, _ = references.load(folder, name)
    reference.script_digest = folder.artifact(folder.read(f"references/{name}/program/agent.sh"))
    return reference
