"""Loads the files that a suite names: its tools, their state, Python checks and JSON schemas.

The Python is only parsed here. It never runs in the scheduler.
"""

import ast
import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.kinds.suite.load.warnings import LoadWarnings
from proctor.loader import json_nodes, yaml_nodes
from proctor.loader.encoding import decode
from proctor.loader.folder import MANIFEST, Folder
from proctor.loader.nodes import Fields, Node, Raw, each
from proctor.models.documents import keys_of
from proctor.settings import MAX_STATE_BYTES
from proctor.v1.suite_pb2 import SuiteCode
from proctor_supervisor import archive

_CHECK = re.compile(r"(.+\.py):(\w+)")
_SCHEMA_FILE = re.compile(r"(?i).+\.(json|ya?ml)")
_PARSERS = {
    **dict.fromkeys(("json", "jsonl", "ndjson"), json_nodes.parse),
    **dict.fromkeys(("yaml", "yml"), yaml_nodes.parse),
}
_STATE_FILE = ".proctor-state.json"


class Code:
    def __init__(self, suite: Fields, folder: Folder, warnings: LoadWarnings) -> None:
        self._folder, self._warnings = folder, warnings
        self._files = archive.Files()
        self._modules: dict[str, ast.Module] = {}
        self._schemas: dict[str, str] = {}
        self._message, self._tools = SuiteCode(), dict[str, list[str]]()  # parameters by tool
        self._state_keys: list[str] = []
        for item in each(suite.get("files")):
            path = item.path()
            found = {n: e for n, e in folder.files.items() if f"{n}/".startswith(f"{path}/")}
            self._files |= found or {path: archive.Entry(folder.read(path))}
        if "tools" in suite:
            self._load_tools(suite["tools"])
        if "state" in suite:
            self._load_state(suite["state"])

    def message(self) -> SuiteCode | None:
        if not self._modules:
            return None
        self._message.files_digest = self._folder.artifact(archive.pack(self._files))
        return self._message

    def tool(self, node: Node, arguments: Iterable[str] = ()) -> str:
        name, file = node.text().strip(), self._message.tools_file
        self._warn_unless_known("the tool", name, self._tools, file)
        for argument in arguments:
            self._warn_unless_known("the argument", argument, self._tools.get(name, ()), name)
        return name

    def check_state_path(self, path: str) -> None:
        for key in keys_of(path)[:1] if "[" not in path[:1] else ():
            self._warn_unless_known("the key", str(key), self._state_keys, "the first state")

    def _warn_unless_known(self, what: str, name: str, known: Collection[str], owner: str) -> None:
        """With a misspelt name, a `not` could never be broken."""
        if known and name not in known:
            self._warnings.add(
                f"An expectation names {what} '{one_line(name, 60)}', which {owner} does not "
                f"have; {suggestion(name, known)}"
            )

    def check(self, node: Node) -> str:
        if not (named := _CHECK.fullmatch(node.text().strip())):
            raise node.error("'python' names a file and a function, as in checks.py:is_polite")
        path = node.with_text(named[1], node.name).path()
        known = set(_top_level_names(self._module(path)))
        if named[2] not in known and "*" not in known:
            raise node.error(f"{path} has no function '{named[2]}'; {suggestion(named[2], known)}")
        return f"{path}:{named[2]}"

    def schema(self, node: Node) -> str:
        """Takes a schema, or the name of its file."""
        key = json.dumps(value_of(node)) if node.is_mapping else node.path()
        if key not in self._schemas:
            from jsonschema import exceptions, validators  # a slow import

            source = node if node.is_mapping else self._parse(key)
            source.fields(None)  # raises unless it is a mapping
            schema = value_of(source)
            try:
                validators.validator_for(schema).check_schema(schema)
            except exceptions.SchemaError as error:
                raise source.error(f"this is no JSON schema: {one_line(error.message)}") from error
            self._schemas[key] = json.dumps(schema)
        return self._schemas[key]

    def _load_tools(self, node: Node) -> None:
        if not (node.is_text and (path := node.path()).endswith(".py")):
            raise node.error("'tools' names a Python file, such as tools.py")
        self._message.tools_file = path
        self._tools = {
            each.name: [a.arg for a in (*each.args.args[1:], *each.args.kwonlyargs)]
            for each in self._module(path).body
            if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
            if not each.name.startswith("_") and [a.arg for a in each.args.args[:1]] == ["state"]
        }
        if not self._tools:
            raise node.error(
                f"{path} has no tools; a tool is a function whose first parameter is called 'state'"
            )

    def _load_state(self, node: Node) -> None:
        if not self._tools:
            raise node.error("'state' is what the tools work on, so it needs 'tools'")
        source = node if node.is_mapping else self._parse(node.path())
        self._state_keys = list(source.fields(None))
        if len(data := json.dumps(value_of(source), ensure_ascii=False).encode()) > MAX_STATE_BYTES:
            raise node.error(
                f"the state is over {MAX_STATE_BYTES >> 20} MiB. List the data that no tool "
                "changes under 'files', and have the tools read it from there"
            )
        self._files[_STATE_FILE], self._message.state_file = archive.Entry(data), _STATE_FILE

    def _module(self, path: str) -> ast.Module:
        if path not in self._modules:
            label = self._folder.label(path)
            text = decode(self._folder.read(path), label)
            try:
                self._modules[path] = ast.parse(text)
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                line, cause = getattr(error, "lineno", 1), getattr(error, "msg", error)
                raise BadInput(f"{label}:{line}: not valid Python: {cause}") from error
            self._files[path] = archive.Entry(text.encode())
        return self._modules[path]

    def _parse(self, path: str) -> Node:
        data, label = self._folder.read(path), self._folder.label(path)
        if not path.lower().endswith(".json"):
            return yaml_nodes.parse(data, label)
        return json_nodes.parse_one(data, label)


def value_of(node: Node) -> Any:
    """Converts to JSON data, with the types that a JSON file gave its values."""
    if node.is_mapping:
        return {key: value_of(value) for key, value in node.fields(None).items()}
    if node.is_list:
        return list(map(value_of, node.items()))
    return json.loads(node.raw.value or "null") if node.raw.is_json_literal else node.data()


def named_files(folder: Folder) -> Iterator[str]:
    """Yields the files that `files` lists, and those that the expectations name."""
    manifest = yaml_nodes.parse(folder.read(MANIFEST), folder.label(MANIFEST))
    fields, roots = manifest.fields(None), [manifest]
    yield from (item.path() for item in each(fields.get("files")))
    if "cases" in fields and fields["cases"].is_text and fields["cases"].path() in folder.files:
        data, label = folder.read(name := fields["cases"].path()), folder.label(name)
        parser = _PARSERS.get(name.lower().rpartition(".")[2])
        # Parsing a large case file takes long, and most name no file.
        if parser and re.search(rb"\.py:|json_schema", data.replace(b"\0", b"")):
            roots.append(parser(data, label))
    for root in roots:
        yield from (Node(raw, root.file, "a file").path() for raw in _references(root.raw))


def _references(raw: Raw) -> Iterator[Raw]:
    for key, value in raw.value if raw.id == "mapping" else ():
        text = value.value.strip() if value.id == "scalar" else ""
        if key.value == "python" and (named := _CHECK.fullmatch(text)):
            yield Raw.scalar(named[1], value.line)
        elif key.value == "json_schema" and _SCHEMA_FILE.fullmatch(text):
            yield value
        yield from _references(value)
    for item in raw.value if raw.id == "sequence" else ():
        yield from _references(item)


def _top_level_names(module: ast.Module) -> Iterator[str]:
    for statement in module.body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield statement.name
            continue
        for part in ast.walk(statement):
            if isinstance(part, ast.alias):
                yield part.asname or part.name
            elif isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef):
                yield part.name
            elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                yield part.id
