"""Tells a tool that the machine lacks from a program that is broken."""

import re
from collections.abc import Iterable

from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox

_NOT_FOUND = re.compile(r"([\w.+-]+)\W?: (?:command not found|not found|No such file or directory)")
_NO_PYTEST = re.compile(r"No module named '?pytest\b")


async def missing_tool(sandbox: Sandbox, execution: Execution, scripts: Iterable[str]) -> str:
    """`scripts` are the benchmark's own. The output only gives a lead: the tool must be one
    that they call, and must really be absent. A missing `./app` is the program's fault."""
    output, ours = str(execution.stdout), "\n".join(scripts)
    if _NO_PYTEST.search(output):
        found = await sandbox.run(["python3", "-I", "-c", "import pytest"], timeout=60)
        return "pytest" if found.exit_code != 0 and "pytest" in ours else ""
    ours += "\nnode" if re.search(r"\bnp[mx]\b", ours) else ""
    for tool in list(dict.fromkeys(_NOT_FOUND.findall(output)))[-5:]:
        if re.search(rf"(^|[;&|(]|\bexec)\s*(\w+=\S*\s+)*{re.escape(tool)}(\s|;|\)|$)", ours, re.M):
            found = await sandbox.run(["bash", "-c", 'command -v -- "$0"', tool], timeout=60)
            if found.exit_code != 0:
                return str(tool)
    return ""
