"""Tests that are a command, run in a sandbox of their own or beside the program."""

import contextlib
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence

from proctor.display import one_line, output_tail, with_cause
from proctor.gateway.outages import find_outage, find_refusal, refusal
from proctor.gateway.proxy import Proxy
from proctor.programs.files import under
from proctor.programs.python_project import declares_command
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor.tester.command.checker import Checker
from proctor.tester.command.guard import Guard
from proctor.tester.program.app import Program
from proctor.tester.program.missing_tools import fetches_packages, missing_tool, needed_hosts
from proctor.tester.verdicts import unscored
from proctor.v1.benchmark_pb2 import Test
from proctor.v1.trial_pb2 import (
    METHOD_COMMAND,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    TestResult,
)
from proctor_supervisor import awake
from proctor_supervisor.archive import Files

# Runs a test's command once, and also says whether a `$RUN --timeout` ran out.
_Execute = Callable[[Test], Awaitable[tuple[Execution, bool]]]

_UNGUARDED = "the program's sandbox could not be made ready for a test"
_MAX_RUNS = 4
_PAUSE_SECONDS = 1  # a checker's own time limits must allow for a shorter pause


class CommandTests:
    def __init__(
        self, files: Files, program: Program, sandbox: Sandbox, proxy: Proxy, is_probe: bool
    ) -> None:
        """`files` are the tests', and `sandbox` and `proxy` are the program's."""
        self._files, self._program, self._sandbox, self._proxy = files, program, sandbox, proxy
        self._is_probe = is_probe

    async def run(
        self, tests: Sequence[Test], checker: Checker | None, stop_at_failure: bool
    ) -> list[TestResult]:
        """Runs isolated tests first, since the others expose the tests' files to the program."""
        results = []
        async with contextlib.aclosing(self._results(tests, checker)) as found:
            async for result in found:
                results.append(result)
                if stop_at_failure and result.outcome == OUTCOME_FAILED:
                    break
        return results

    async def _results(
        self, tests: Sequence[Test], checker: Checker | None
    ) -> AsyncGenerator[TestResult, None]:
        if checker:
            execute = await self._prepare_isolated(checker)
            for test in tests:
                if test.isolated:
                    yield await self._test(test, checker, execute)
        if others := [test for test in tests if not test.isolated]:
            execute = await self._prepare_beside(others)
            for test in others:
                yield await self._test(test, Checker(self._sandbox, self._proxy), execute)

    async def _prepare_isolated(self, checker: Checker) -> _Execute:
        relay = await checker.connect(self._sandbox, self._program.files, self._program.folder)
        await self._share_tests(checker.sandbox)

        async def execute(test: Test) -> tuple[Execution, bool]:
            relay.timed_out = False
            execution = await checker.sandbox.run(_argv(test), timeout=test.timeout_seconds)
            await relay.end_test()
            return execution, relay.timed_out

        return execute

    async def _prepare_beside(self, tests: Sequence[Test]) -> _Execute:
        await self._share_tests(self._sandbox)
        scripts = dict.fromkeys(each for test in tests for each in _scripts(test, self._files))
        guard = Guard(
            self._sandbox, [self._program.app.install, *scripts], self._program.virtualenv
        )
        await guard.share()

        async def execute(test: Test) -> tuple[Execution, bool]:
            if not await guard.prepare():
                raise unscored(_UNGUARDED, counts_as_zero=True)
            self._check_own_commands(test)
            execution = await self._sandbox.run(
                _argv(test),
                folder=self._program.folder,
                environment=guard.environment,
                timeout=test.timeout_seconds,
            )
            return execution, False

        return execute

    def _check_own_commands(self, test: Test) -> None:
        """Refuses a test that would run the system's command in place of the program's own."""
        program = self._program
        texts = [
            test.command,
            *(each.data.decode(errors="replace") for each in self._files.values()),
        ]
        for name in sorted(program.virtualenv.removed if program.virtualenv else ()):
            is_used = any(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", t) for t in texts)
            if is_used and declares_command(under(program.files, program.folder), name):
                reason = (
                    f"the program's command `{one_line(name)}` has the name of a system command. "
                    f"To test it, give '{test.name}' `isolated: true`, and run it with $RUN"
                )
                raise unscored(reason, counts_as_zero=True)

    async def _share_tests(self, sandbox: Sandbox) -> None:
        sandbox.environment["TESTS"] = str(await sandbox.share("tests", self._files))

    async def _test(self, test: Test, checker: Checker, execute: _Execute) -> TestResult:
        """Runs the test. Repeats it after its first timeout, or if a pause may have spoilt it."""
        has_timed_out = False
        for _ in range(_MAX_RUNS):
            paused = awake.paused_seconds()
            self._proxy.forget()
            checker.proxy.forget()
            execution, run_timed_out = await execute(test)
            # A probe exits with 0 whatever it has seen.
            if execution.exit_code == 0 and not self._is_probe:
                break
            if awake.paused_seconds() - paused > _PAUSE_SECONDS:
                continue
            timed_out = execution.exit_code is None or run_timed_out
            if has_timed_out or not timed_out:
                break
            has_timed_out = True
        return await self._result(test, checker, execution)

    async def _result(self, test: Test, checker: Checker, execution: Execution) -> TestResult:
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
        failure = with_cause(f"the command {execution.ending}", output_tail(output))
        outages = [await find_outage(proxy, output) for proxy in {self._proxy, checker.proxy}]
        if outage := max(outages, key=lambda each: (each.is_verified, bool(each))):
            result.outcome, result.counts_as_zero = OUTCOME_UNSCORED, not outage.is_verified
            result.reason = f"it failed during an outage: {outage}"
            return result
        if fault := await self._infrastructure_fault(test, checker, execution, failure):
            # The program may have caused this, and must gain nothing by doing so.
            result.outcome, result.reason, result.counts_as_zero = OUTCOME_UNSCORED, fault, True
            return result
        result.outcome, result.reason = OUTCOME_FAILED, failure
        if refused := ", ".join(sorted(self._proxy.refused)):
            result.reason += f" (it was refused {refused}, which is not in PROCTOR_ALLOWED_HOSTS)"
        return result

    async def _infrastructure_fault(
        self, test: Test, checker: Checker, execution: Execution, failure: str
    ) -> str:
        """Returns why the failure may not be the program's fault, or ""."""
        scripts = _scripts(test, self._files)
        hosts = needed_hosts(self._proxy.refused, scripts, self._files)
        if fetches_packages(scripts) and find_refusal(self._proxy, str(execution.stdout)):
            hosts |= self._proxy.refused
        if test.isolated:
            hosts |= checker.proxy.refused
        if hosts:
            return f"{refusal(hosts)} ({failure})"
        if test.isolated and (execution.breach or execution.out_of_memory):
            return f"the checker {execution.ending}"
        if tool := await missing_tool(checker.sandbox, execution, scripts):
            return f"the sandbox lacks {tool}, which the test runs on"
        return ""


def _argv(test: Test) -> list[str]:
    return ["bash", "-c", f"exec 2>&1\n{test.command}"]


def _scripts(test: Test, files: Files) -> list[str]:
    shell = [entry.data.decode(errors="replace") for p, entry in files.items() if p.endswith(".sh")]
    imports_pytest = any(b"import pytest" in entry.data for entry in files.values())
    return [test.command, *shell, "pytest" if imports_pytest else ""]
