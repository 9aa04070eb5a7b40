"""Tests that are a command, run beside the program."""

from collections.abc import Sequence

from proctor.display import last_words, with_cause
from proctor.gateway.outages import find_outage, find_refusal
from proctor.gateway.proxy import Proxy
from proctor.sandboxes.sandbox import Sandbox
from proctor.tester.tools import missing_tool
from proctor.v1.benchmark_pb2 import Test
from proctor.v1.trial_pb2 import (
    METHOD_COMMAND,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    TestResult,
)
from proctor_supervisor.archive import Files


async def run_command_tests(
    tests: Sequence[Test], files: Files, sandbox: Sandbox, proxy: Proxy, folder: str
) -> list[TestResult]:
    """Only now, when none of the program is running, do the tests' files enter its sandbox."""
    sandbox.environment["TESTS"] = str(await sandbox.share("tests", files))
    return [await _run(test, files, sandbox, proxy, folder) for test in tests]


async def _run(test: Test, files: Files, sandbox: Sandbox, proxy: Proxy, folder: str) -> TestResult:
    proxy.forget()
    execution = await sandbox.run(
        ["bash", "-c", f"exec 2>&1\n{test.command}"],
        folder=folder,
        timeout=test.timeout_seconds,
    )
    output = str(execution.stdout)
    result = TestResult(
        name=test.name,
        test=test.name,
        method=METHOD_COMMAND,
        stage=test.stage,
        outcome=OUTCOME_PASSED,
        duration_seconds=execution.seconds,
        output=output,
    )
    if execution.exit_code == 0:
        return result
    result.outcome = OUTCOME_FAILED
    result.reason = with_cause(f"the command {execution.ending}", last_words(output))
    if outage := await find_outage(proxy, output):
        result.outcome, result.reason = OUTCOME_UNSCORED, f"it failed during an outage: {outage}"
    elif refusal := find_refusal(proxy, output):
        result.outcome, result.reason = OUTCOME_UNSCORED, f"{refusal} ({result.reason})"
    elif tool := await missing_tool(sandbox, execution, _scripts(test, files)):
        result.outcome = OUTCOME_UNSCORED
        result.reason = f"the sandbox lacks {tool}, which the test runs on"
    return result


def _scripts(test: Test, files: Files) -> list[str]:
    shell = [entry.data.decode(errors="replace") for p, entry in files.items() if p.endswith(".sh")]
    imports_pytest = any(b"import pytest" in entry.data for entry in files.values())
    return [test.command, *shell, "pytest" if imports_pytest else ""]
