"""A sandbox that is set up as a task's environment describes."""

import asyncio
import contextlib
import math
import posixpath
from collections.abc import AsyncIterator, Iterator, Sequence

from proctor.errors import Misconfigured, NotReady
from proctor.gateway.egress import Address, Egress
from proctor.gateway.proxy import Proxy
from proctor.kinds.task.run import permissions
from proctor.kinds.task.selection import environments_of
from proctor.runner.context import RunnerContext
from proctor.runner.runtimes import AgentRuntimes
from proctor.runner.sandboxed import ending
from proctor.sandboxes import images
from proctor.sandboxes.base import Requirements
from proctor.sandboxes.network import Sandboxes
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor.tasks import together
from proctor.v1.agent_pb2 import Agent
from proctor.v1.task_pb2 import Environment, Healthcheck, Phase, Task, TaskStep
from proctor_supervisor import awake
from proctor_supervisor.archive import ArchiveError, Entry, Files

TESTS, SOLUTION = "/tests", "/solution"
VERIFIER_LOGS, ARTIFACTS = "/logs/verifier", "/logs/artifacts"
_DEFAULT_WORKDIR = "/app"
# The working directory is a mount point that may belong to root, which git would not trust.
_GIT_CONFIG = b"[safe]\n\tdirectory = *\n"
# As under Harbor, an image's entrypoint is given a command that keeps its container alive.
_START_ENTRYPOINT = '"$@" sh -c "sleep infinity" >/dev/null 2>&1 &'


class SetupFailed(NotReady):
    """The environment, or one of its steps, could not be made ready."""


class Workplace:
    def __init__(
        self,
        runner: RunnerContext,
        environment: Environment,
        sandbox: Sandbox,
        proxy: Proxy,
        granted: Egress,
    ) -> None:
        self.environment, self.sandbox, self.proxy = environment, sandbox, proxy
        self.runtimes = runtimes_for(runner, environment)
        self._runner, self._granted = runner, granted
        self._own_tests: Files | None = {}  # what the image has in /tests; None if it stays there

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls,
        runner: RunnerContext,
        environment: Environment,
        agent: Agent,
        wait_seconds: float = math.inf,
        has_tests: bool = False,
    ) -> AsyncIterator["Workplace"]:
        """`has_tests` is for a verifier's own image, whose /tests are left as they are."""
        sandboxes = _sandboxes_for(runner, environment)
        install, _ = await runtimes_for(runner, environment).prepare(agent)
        if agent.HasField("script") and not environment.HasField("image"):
            await sandboxes.backend.require_current_node()
        requirements = await _requirements(runner, environment)
        granted = await runner.sandboxes.egress()
        starting = sandboxes.with_gateway(0, install, granted, requirements, wait_seconds)
        async with starting as (sandbox, proxy):
            place = cls(runner, environment, sandbox, proxy, granted)
            await place._set_up(has_tests)
            yield place

    @contextlib.contextmanager
    def phase(self, phase: Phase, own_hosts: Sequence[str] = ()) -> Iterator[None]:
        """Commands in the block have the phase's user and network, and may change the variables."""
        sandbox, proxy = self.sandbox, self.proxy
        before = sandbox.user, sandbox.environment, proxy.egress
        sandbox.user, sandbox.environment = phase.user or sandbox.user, dict(sandbox.environment)
        hosts = frozenset(map(Address.of, own_hosts))
        proxy.egress = permissions.egress_for(phase.network, self._granted, hosts)
        proxy.forget()
        try:
            yield
        finally:
            sandbox.user, sandbox.environment, proxy.egress = before

    async def bash(self, command: str, timeout: float, *arguments: str) -> Execution:
        return await self.sandbox.run(["bash", "-c", command, *arguments], timeout=timeout)

    async def _check_shell(self) -> None:
        done = await self.sandbox.run(["bash", "-c", ":"], folder="/", timeout=60)
        if done.exit_code != 0:
            raise SetupFailed(
                f"the image cannot run bash as {self.sandbox.user}: it {ending(done)}"
            )

    async def _copy_in(self, digest: str, setup_script: str = "") -> None:
        """Copies files into the working directory, and runs `setup_script` if it is among them."""
        files = await self._runner.artifacts.get_files(digest)
        await self.sandbox.write(self.sandbox.folder, files)
        if setup_script in files:
            await self._run_setup(setup_script, ["bash", self.path(setup_script)])

    async def prepare(self, step: TaskStep) -> None:
        if step.agent.user:
            await self._check_shell()
        if step.workdir_digest:
            await self._copy_in(step.workdir_digest, "setup.sh")
        await self._wait_until_healthy(step.healthcheck)

    async def put_tests(self, layers: Sequence[Files]) -> None:
        """Removes the last verifier's tests and rewards, and any that an agent has put there."""
        if self._own_tests is not None:
            await self.sandbox.write(TESTS, self._own_tests, replace=True)
        for files in layers:
            await self.sandbox.write(TESTS, files)
        await self.sandbox.write(VERIFIER_LOGS, {}, replace=True, for_all=True)

    async def _wait_until_healthy(self, check: Healthcheck) -> None:
        started, failures = awake.now(), 0
        while check.command:
            is_starting = awake.now() - started < check.start_period_seconds
            if (done := await self.bash(check.command, check.timeout_seconds)).exit_code == 0:
                return
            failures += not is_starting
            if not is_starting and failures >= check.retries:
                raise SetupFailed(f"the healthcheck `{check.command}` {ending(done)}")
            await asyncio.sleep(
                check.start_interval_seconds if is_starting else check.interval_seconds
            )

    def path(self, path: str) -> str:
        return posixpath.join(self.sandbox.folder, path)

    async def _set_up(self, has_tests: bool) -> None:
        environment, sandbox, variables = self.environment, self.sandbox, self.sandbox.environment
        self.proxy.egress = permissions.egress_for(environment.network, self._granted, frozenset())
        sandbox.leaves_running = True
        if sandbox.image:
            variables["AGENT_PYTHON"] = images.PYTHON
            await self._check_shell()
            self._own_tests = None if has_tests else await self._read_own_tests()
        else:
            await sandbox.describe()  # an older supervisor would kill the agent's servers
            await sandbox.write(variables["HOME"], {".gitconfig": Entry(_GIT_CONFIG)})
            variables["PATH"] = f"{variables['HOME']}/.local/bin:{variables['PATH']}"
            variables["PYTHON"] = _sandboxes_for(self._runner, environment).python
        variables |= permissions.resolve(environment.variables, self._runner.settings, {})
        sandbox.folder = environment.workdir or sandbox.folder or _DEFAULT_WORKDIR
        for folder in (VERIFIER_LOGS, ARTIFACTS, "/logs/agent"):
            await sandbox.write(folder, {}, for_all=True)
        await self._copy_in(environment.files_digest)
        if sandbox.image and sandbox.image.entrypoint:
            await self.bash(_START_ENTRYPOINT, 60, "entrypoint", *sandbox.image.entrypoint)
        if environment.setup:
            await self._run_setup("the setup command", ["bash", "-ec", environment.setup])
        await self._wait_until_healthy(environment.healthcheck)

    async def _read_own_tests(self) -> Files:
        try:
            found = await self.sandbox.read(TESTS)
        except ArchiveError as error:
            raise SetupFailed(f"cannot read the image's {TESTS}: {error}") from error
        return {name.partition("/")[2]: each for name, each in found.items() if "/" in name}

    async def _run_setup(self, name: str, argv: list[str]) -> None:
        done = await self.sandbox.run(argv, timeout=self.environment.build_timeout_seconds)
        if done.exit_code != 0:
            raise SetupFailed(f"{name} {ending(done)}")


async def check(runner: RunnerContext, tasks: Sequence[Task], agents: Sequence[Agent]) -> None:
    """Raises NotReady if a task, or an agent in a task's sandbox, cannot run here."""
    granted = await runner.sandboxes.egress()
    for task in tasks:
        permissions.check(task, runner.settings, granted)
    by_sort = {each.HasField("image"): each for task in tasks for each in environments_of(task)}
    for environment in by_sort.values():
        if (sandboxes := _sandboxes_for(runner, environment)).backend.name == "none":
            raise Misconfigured("a task needs /app and /tests, which `--sandbox none` cannot give")
        await sandboxes.check()
    workplaces = {task.environment.HasField("image"): task.environment for task in tasks}
    await together(
        runtimes_for(runner, environment).prepare(agent)
        for environment in workplaces.values()
        for agent in agents
    )


def runtimes_for(runner: RunnerContext, environment: Environment) -> AgentRuntimes:
    sandboxes = _sandboxes_for(runner, environment)
    return AgentRuntimes(sandboxes.settings, sandboxes, runner.providers)


def _sandboxes_for(runner: RunnerContext, environment: Environment) -> Sandboxes:
    return runner.sandboxes.for_images if environment.HasField("image") else runner.sandboxes


async def _requirements(runner: RunnerContext, environment: Environment) -> Requirements:
    sandboxes, image, folders = _sandboxes_for(runner, environment), "", tuple[str, ...]()
    await sandboxes.check()
    if environment.HasField("image"):
        try:
            image = await sandboxes.backend.image(
                environment.image, runner.artifacts.get_files, environment.build_timeout_seconds
            )
        except NotReady as error:
            raise SetupFailed(f"its image could not be made ready: {error}") from error
    else:
        workdir = environment.workdir or _DEFAULT_WORKDIR
        folders = (
            "/logs",
            TESTS,
            SOLUTION,
            *([] if f"{workdir}/".startswith("/tmp/") else [workdir]),
        )
    sizes = environment.cpus, environment.memory_mib, environment.storage_mib
    return Requirements(image, folders, *sizes)
