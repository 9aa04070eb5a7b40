"""Reads from an install's output whether its downloads went wrong."""

import re

from proctor.display import one_line, printable
from proctor.programs import npm, pip
from proctor.programs.steps import Step
from proctor.sandboxes.output import Execution
from proctor_supervisor.archive import Files

_NPM_ERROR = re.compile(rf"^npm (?:error|ERR!) code ({npm.NETWORK_CODES})", re.M)
_PIP_ERROR = re.compile(
    r"Could not fetch URL.*|HTTP error (5\d\d|429).*|too many 5\d\d error.*|"
    r"\b(ReadTimeout|Protocol|SSL)Error\b.*|\bIncompleteRead\b.*"
)
_MAX_SCRIPT = 100_000  # it must fit one argument


def network_trouble(execution: Execution) -> str:
    if execution.exit_code is None:
        return "its downloads did not finish in time"
    output = printable(str(execution.stdout)) if execution.exit_code else ""
    if found := _NPM_ERROR.search(output):
        return f"npm says {found[1]}"
    # Our gateway's refusal of a host is no outage.
    errors = (each[0] for each in _PIP_ERROR.finditer(output) if "403 Forbidden" not in each[0])
    return next((f"pip says {one_line(error)}" for error in errors), "")


def may_be_network_trouble(execution: Execution) -> bool:
    """To pip, a package whose page gave a server error has no versions."""
    found_none = execution.exit_code and "(from versions: none)" in str(execution.stdout)
    return bool(found_none or network_trouble(execution))


def without_program(step: Step, files: Files) -> str:
    """Returns a script with the step's downloads, in which the program cannot fake an error."""
    if step.command.startswith("npm "):
        return f"export npm_config_ignore_scripts=true\n{step.command}"
    if not pip.RUNS_PIP.search(step.command):
        return ""
    packages = pip.shared_packages([(step.command, step.folder)], files)
    script = packages.download_script
    return script if packages.requirements and len(script) < _MAX_SCRIPT else "true"
