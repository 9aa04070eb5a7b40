"""Tests that are a command, run beside the program."""

from pathlib import PurePosixPath

from proctor.display import last_words, with_cause
from proctor.gateway.outages import find_outage
from proctor.gateway.proxy import Proxy
from proctor.sandboxes.sandbox import Sandbox
from proctor.v1.benchmark_pb2 import Test
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, TestResult


async def run_command_test(
    test: Test, sandbox: Sandbox, proxy: Proxy, folder: str, test_files: PurePosixPath
) -> TestResult:
    execution = await sandbox.run(
        ["bash", "-c", f"exec 2>&1\n{test.command}"],
        folder=folder,
        timeout=test.timeout_seconds,
        environment={"TESTS": str(test_files)},
    )
    output = str(execution.stdout)
    result = TestResult(
        name=test.name,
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
    elif execution.exit_code == 127 and await _lacks_its_tool(test.command, sandbox):
        result.outcome = OUTCOME_UNSCORED
        result.reason = f"the sandbox lacks what the test runs on: {last_words(output)}"
    return result


async def _lacks_its_tool(command: str, sandbox: Sandbox) -> bool:
    """A missing `pytest` is the machine's fault; a missing `./app` is the program's."""
    tool = next((word for word in command.split() if "=" not in word), "")
    if not tool.replace("-", "").replace(".", "").replace("_", "").isalnum():
        return False
    found = await sandbox.run(["bash", "-c", 'command -v "$0"', tool], timeout=30)
    return found.exit_code != 0
