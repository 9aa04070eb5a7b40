"""Detects failures that come from a missing tool or host, and not from a broken program."""

import re
from collections.abc import Iterable

from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor_supervisor.archive import Files

_NOT_FOUND = re.compile(r"([\w.+-]+)\W?: (?:command not found|not found|No such file or directory)")
_NO_MODULE = re.compile(r"No module named '?(pytest|pip)\b")
_NO_ENSUREPIP = re.compile(r"ensurepip is not\s+available")
_BEFORE_A_COMMAND = r'(^|[;&|(]|\bexec|\$RUN"?( --timeout \S+)?)\s*(\w+=\S*\s+)*'
_PACKAGE_MANAGER = re.compile(
    r"\b(pip[3x]?|uvx?|poetry|pipenv|tox|mvnw?|gradlew?|yarn)\b|\b(cargo|gem|bundle)\s|"
    r"\bgo (build|get|install|mod|run|test)\b"
)


async def missing_tool(sandbox: Sandbox, execution: Execution, scripts: Iterable[str]) -> str:
    """Returns the tool whose absence made the command fail, or "".

    `scripts` are the benchmark's own shell scripts. The output is only a hint: the scripts must
    call the tool, and it must really be absent. A missing `./app` is the program's fault.
    """
    output, ours = str(execution.stdout), "\n".join(scripts)
    if named := _NO_MODULE.search(output):
        found = await sandbox.run(["python3", "-I", "-c", f"import {named[1]}"], timeout=60)
        return named[1] if found.exit_code != 0 and named[1] in ours else ""
    if _NO_ENSUREPIP.search(output) and "venv" in ours:
        found = await sandbox.run_system(["python3", "-I", "-c", "import ensurepip"], 60)
        return "ensurepip" if found.exit_code != 0 else ""
    ours += "\nnode" if re.search(r"\bnp[mx]\b", ours) else ""
    for tool in list(dict.fromkeys(_NOT_FOUND.findall(output)))[-5:]:
        if re.search(rf"{_BEFORE_A_COMMAND}{re.escape(tool)}(\s|;|\)|$)", ours, re.M):
            argv = ["bash", "-c", 'PATH=$1 command -v -- "$0"', tool, sandbox.environment["PATH"]]
            found = await sandbox.run_system(argv, 60)
            if found.exit_code != 0:
                return str(tool)
    return ""


def fetches_packages(scripts: Iterable[str]) -> bool:
    return any(map(_PACKAGE_MANAGER.search, scripts))


def needed_hosts(refused: set[str], scripts: Iterable[str], files: Files) -> set[str]:
    """Returns the refused hosts that the benchmark's own shell scripts or files name."""
    ours = "\n".join(scripts)
    texts = [ours.encode(), *(entry.data for entry in files.values())]

    def is_needed(host: str) -> bool:
        named = re.compile(rb"(?<![\w.-])%b(?![\w-]|\.\w)" % re.escape(host.encode()), re.I)
        return "." in host and any(map(named.search, texts))

    return {address for address in refused if is_needed(address.partition(":")[0])}
