"""Reads what a Python project declares, without running any of its code."""

import ast
import configparser
import contextlib
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

from proctor.errors import BadInput
from proctor.programs.files import text
from proctor_supervisor.archive import Files

TEST, DEVELOPMENT = "tests?|testing", "dev|develop|development"
# What these functions raise if a project's files do not have the usual shape.
MALFORMED = BadInput, AttributeError, LookupError, RecursionError, TypeError, ValueError


def listed(files: Files, path: str) -> list[str]:
    """Returns the lines of a requirements file, without its comments."""
    joined = re.sub(r"\\\r?\n", " ", re.sub(r"(^|\s)#.*", "", text(files, path)))
    return [" ".join(line.split()) for line in joined.splitlines() if line.strip()]


def is_package(files: Files) -> bool:
    pyproject = toml(files, "pyproject.toml")
    if table(pyproject, "tool", "poetry").get("package-mode") is False:
        return False
    has_source_folder = "project" in pyproject and any(p.startswith("src/") for p in files)
    return "setup.py" in files or "build-system" in pyproject or has_source_folder


def name_of(files: Files) -> str:
    return str(table(toml(files, "pyproject.toml"), "project").get("name", ""))


def dependencies(files: Files) -> list[str]:
    return [
        *table(toml(files, "pyproject.toml"), "project").get("dependencies", []),
        *_setup_arguments(files).get("install_requires", []),
        *_lines(_ini(files, "setup.cfg", "options").get("install_requires", "")),
    ]


def poetry_dependencies(files: Files) -> Iterator[str]:
    """Writes Poetry's own table as requirements. Optional, local and git packages are left out."""
    listed = table(toml(files, "pyproject.toml"), "tool", "poetry", "dependencies")
    for name, given in listed.items():
        entry = given if isinstance(given, dict) else {"version": given}
        if name != "python" and isinstance(entry.get("version"), str) and not entry.get("optional"):
            extras = f"[{','.join(entry['extras'])}]" if "extras" in entry else ""
            limits = (_poetry_limit(each.strip()) for each in entry["version"].split(","))
            yield name + extras + ",".join(filter(None, limits))


def _poetry_limit(limit: str) -> str:
    if not (found := re.fullmatch(r"([~^]?)(\d[\d.]*)", limit)):
        return "" if limit == "*" else f"=={limit}" if limit[:1].isdigit() else limit
    sign, version, numbers = found[1], found[2], found[2].split(".")
    # A caret holds the numbers up to the first that is not zero, and a tilde holds the first two.
    first = next((n for n, each in enumerate(numbers) if int(each)), len(numbers) - 1)
    held = ".".join(numbers[: first + 1 if sign == "^" else 2])
    return f">={version},=={held}.*" if sign else f"=={version}"


def declares_command(files: Files, name: str) -> bool:
    manifests = "\n".join(text(files, each) for each in ("pyproject.toml", "setup.py", "setup.cfg"))
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}[\"']?\s*=\s*[\"']?[\w.]+:\w", manifests))


def for_extras(files: Files, names: Iterable[str]) -> list[str]:
    wanted = [f"{name_of(files)}[{name.strip()}]" for name in names]
    return without_itself(files, wanted)


def without_itself(files: Files, requirements: Iterable[str]) -> list[str]:
    """Spells out the project's own extras, which pip would look for in the index."""
    own, extras = _normal(name_of(files)), extras_of(files)
    found, pending = [], list(requirements)
    while pending:
        requirement = pending.pop(0)
        name, names = re.findall(r"^([\w.-]*)\s*(?:\[(.*?)\])?", requirement)[0]
        if _normal(name) != own:
            found.append(requirement)
            continue
        pending += [each for extra in names.split(",") for each in extras.pop(extra.strip(), [])]
    return found


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def purpose_of_tests(files: Files) -> str:
    """Development dependencies are many, so they serve only where tests have no list."""
    return TEST if any(for_purpose(files, TEST)) else DEVELOPMENT


def for_purpose(files: Files, purpose: str) -> tuple[list[str], list[str], list[str]]:
    """Returns the extras, requirements files and requirements whose name matches `purpose`."""
    pyproject = toml(files, "pyproject.toml")
    tool = table(pyproject, "tool")

    def matching(named: dict[str, Any]) -> list[str]:
        return [name for name in named if re.fullmatch(purpose, name)]

    requirements: list[str] = []
    for groups in table(pyproject, "dependency-groups"), table(tool, "pdm", "dev-dependencies"):
        for name in matching(groups):
            requirements += _group(groups, name)
    for name in matching(table(tool, "poetry", "group")):
        requirements += table(tool, "poetry", "group", name, "dependencies")
    if purpose == TEST:
        requirements += _setup_arguments(files).get("tests_require", [])
        requirements += table(tool, "hatch", "envs", "test").get("dependencies", [])
    else:
        requirements += table(tool, "poetry", "dev-dependencies")
        requirements += table(tool, "uv").get("dev-dependencies", [])
        requirements += table(tool, "hatch", "envs", "default").get("dependencies", [])
        requirements += _lines(_ini(files, "tox.ini", "testenv").get("deps", ""))
    return matching(extras_of(files)), requirements_files(files, purpose), requirements


def declared(files: Files, purpose: str) -> list[str]:
    """Returns every requirement of the code and its tests that can be read without running code."""
    pyproject = toml(files, "pyproject.toml")
    extras, requirement_files, found = for_purpose(files, purpose)
    found += dependencies(files)
    found += [
        name for name in table(pyproject, "tool", "poetry", "dependencies") if name != "python"
    ]
    for extra in extras:
        found += extras_of(files)[extra]
    for path in requirements_files(files, "") + requirement_files:
        found += _lines(text(files, path))
    return found


def extras_of(files: Files) -> dict[str, list[str]]:
    in_setup_py = re.findall(r"[\"'](\w+)[\"']\s*[]:]", text(files, "setup.py"))
    in_setup_cfg = _ini(files, "setup.cfg", "options.extras_require")
    return {
        **{name: [] for name in in_setup_py if "extras_require" in text(files, "setup.py")},
        **{name: _lines(value) for name, value in in_setup_cfg.items()},
        **table(toml(files, "pyproject.toml"), "project", "optional-dependencies"),
    }


def requirements_files(files: Files, purpose: str) -> list[str]:
    names = f"requirements[-_./]({purpose})|({purpose})[-_/]requirements"
    pattern = rf"({names if purpose else 'requirements'})\.txt"
    return [path for path in files if re.fullmatch(pattern, path)]


def _group(groups: dict[str, Any], name: str) -> Iterator[str]:
    others = {other: items for other, items in groups.items() if other != name}
    for item in groups.get(name, []):
        yield from [item] if isinstance(item, str) else _group(others, item["include-group"])


def _setup_arguments(files: Files) -> dict[str | None, list[str]]:
    """Returns the keyword arguments in setup.py that are written as lists of strings."""
    try:
        nodes = ast.walk(ast.parse(text(files, "setup.py")))
    except (SyntaxError, ValueError):
        return {}
    return {
        node.arg: [str(each.value) for each in node.value.elts if isinstance(each, ast.Constant)]
        for node in nodes
        if isinstance(node, ast.keyword) and isinstance(node.value, ast.List | ast.Tuple)
    }


def _lines(listing: str) -> list[str]:
    """Returns the requirements, without comments, options, and tox's conditions and variables."""
    lines = [re.sub(r"(^|\s)#.*|\\$", "", line).strip() for line in listing.splitlines()]
    return [line for line in lines if re.fullmatch(r"\w[^{:/]*", line)]


def toml(files: Files, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text(files, path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"its {path} is not valid TOML: {error}") from error


def table(within: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        within = within.get(key, {})
    return within


def _ini(files: Files, path: str, section: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with contextlib.suppress(configparser.Error):
        parser.read_string(text(files, path))
    return dict(parser[section]) if section in parser else {}
