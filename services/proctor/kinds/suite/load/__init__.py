"""Loads a benchmark of the kind `suite`."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from proctor.display import one_line, printable
from proctor.kinds.suite.load import tables
from proctor.kinds.suite.load.cases import EXPECT_NAMES, CaseLoader
from proctor.kinds.suite.load.code import Code, named_files
from proctor.kinds.suite.load.records import Records
from proctor.kinds.suite.load.templates import Templates
from proctor.kinds.suite.load.warnings import LoadWarnings
from proctor.loader import json_nodes, limits, references, yaml_nodes
from proctor.loader.encoding import decode
from proctor.loader.folder import CASE_FILES, Folder
from proctor.loader.formats import Format
from proctor.loader.nodes import Fields, Node
from proctor.v1.benchmark_pb2 import Benchmark, Reference, Suite
from proctor_supervisor import archive

_WRAPPERS = "data", "examples", "goldens", "questions", "samples", "tests", "test_cases"
_LIKE_A_SETTING = re.compile("prompt|prefix|system|instruction|context|threshold|default")
_JSON_FILES = ".json", ".jsonl", ".ndjson"
_CASE_FILE_KEYS = (
    "cases",
    "pass_threshold",
    "prompt",
    "expect",
    "kind",
    "description",
    "name",
    "version",
)


def load(fields: Fields, folder: Folder) -> Benchmark:
    warnings = LoadWarnings()
    items, is_json = _read_cases(fields, folder, warnings)
    if isinstance(items, Node) and items.is_mapping:
        inner = items.fields(_CASE_FILE_KEYS, ["cases"])
        fields, items = inner | fields, inner["cases"]
    threshold = fields["pass_threshold"].share() if "pass_threshold" in fields else 0.7
    templates = Templates(fields)
    code = Code(fields, folder, warnings)
    loader = CaseLoader(templates, code, threshold, warnings)
    benchmark, objects = Benchmark(), None
    suite = benchmark.suite
    lines: dict[str, int] = {}
    for item in _listed(items) if isinstance(items, Node) else items:
        objects = objects or Records(item.file, templates, warnings, is_table=False)
        case = loader.add(objects.from_object(item) if is_json else item, suite)
        if case.id in lines:
            raise item.error(f"the id '{one_line(case.id)}' is used at line {lines[case.id]} too")
        lines[case.id] = item.line
    loader.resolve_choices()
    suite.MergeFrom(Suite(code=code.message()))
    if "context" in fields:
        path = fields["context"].path()
        suite.context = decode(folder.read(path), folder.label(path)).strip()
    for name in references.names(folder):
        benchmark.references.extend(_references(folder, name))
    benchmark.warnings.extend(warnings.notes(suite.cases))
    return benchmark


def _listed(cases: Node) -> list[Node]:
    if cases.is_list and len(cases.raw.value) > limits.MAX_CASES:
        raise limits.too_many_cases(cases.file)
    if not (items := cases.items()):
        raise cases.error("there are no cases")
    return items


def _read_cases(
    fields: Fields, folder: Folder, warnings: LoadWarnings
) -> tuple[Node | Iterator[Node], bool]:
    """Returns the cases, and whether they are JSON, which may be in another tool's format."""
    if fields["cases"].is_list:
        return fields["cases"], False
    path = fields["cases"].path()
    if (suffix := PurePosixPath(path).suffix.lower()) not in CASE_FILES:
        raise fields["cases"].error(f"'cases' must be a list, or a file: {' '.join(CASE_FILES)}")
    data, file = folder.read(path), folder.label(path)
    if suffix in _JSON_FILES:
        parsed = json_nodes.parse_lazily(data, file)
        return _unwrapped(parsed, warnings) if isinstance(parsed, Node) else parsed, True
    if suffix in (".yaml", ".yml"):
        return yaml_nodes.parse(data, file), False
    return tables.parse(
        data, file, Records(file, Templates(fields), warnings, is_table=True)
    ), False


def _unwrapped(documents: Node, warnings: LoadWarnings) -> Node:
    """Other tools put the list of cases under a key of their own, beside a title or a version."""
    if (
        not documents.is_list
        or len(documents.raw.value) != 1
        or not documents.items()[0].is_mapping
    ):
        return documents
    fields = documents.items()[0].fields(None)
    lists = [fields[key] for key in _WRAPPERS if key in fields and fields[key].is_list]
    if len(lists) != 1 or fields.keys() & {"input", "question", "query", *EXPECT_NAMES}:
        return documents
    for key in filter(_LIKE_A_SETTING.search, fields):
        warnings.add(f"The key '{one_line(key, 60)}' beside the list of cases is ignored.")
    return lists[0]


def _references(folder: Folder, name: str) -> Iterator[Reference]:
    """Yields a stored agent, and then one for each of its stored changes."""
    reference, program = references.load(folder, name)
    reference.script_digest = folder.artifact(folder.read(f"references/{name}/program/agent.sh"))
    yield reference
    for path in sorted(folder.under(f"references/{name}/changes")):
        changed = references.patched(folder, f"references/{name}/changes/{path}", program)
        yield Reference(
            name=printable(f"{name}-{PurePosixPath(path).stem}"),
            workspace_digest=folder.artifact(archive.pack(changed)),
            script_digest=folder.artifact(changed.get("agent.sh", archive.Entry(b"")).data),
        )


FORMAT = Format(
    load,
    keys=("pass_threshold", "cases", "context", "prompt", "expect", "tools", "state", "files"),
    required_keys=("cases",),
    path_keys=("cases", "context", "tools", "state"),
    named_files=named_files,
)
