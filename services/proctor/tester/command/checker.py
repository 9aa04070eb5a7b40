"""The sandbox where a test's command runs. For an isolated test, the program runs elsewhere."""

from pathlib import Path, PurePosixPath

from proctor.gateway.proxy import Proxy
from proctor.sandboxes.sandbox import Sandbox
from proctor.tester.command.relay import Relay
from proctor.tester.inside import run
from proctor_supervisor.archive import Entry, Files, Kind

_RUN = '#!/bin/sh\nexec {python} -I -S "$0.py" {port} "$@"\n'


class Checker:
    def __init__(self, sandbox: Sandbox, proxy: Proxy) -> None:
        self.sandbox, self.proxy = sandbox, proxy

    async def connect(self, program: Sandbox, files: Files, folder: str) -> Relay:
        """Sets the checker's $RUN, $PORT and $SOURCE, which lead to the program in `folder`."""
        sandbox, relay = self.sandbox, Relay(program, folder)
        launcher = _RUN.format(
            python=sandbox.python, port=await sandbox.listen(relay.serve_command)
        )
        tools = {
            "run": Entry(launcher.encode(), Kind.EXECUTABLE),
            "run.py": Entry(Path(run.__file__).read_bytes()),
        }
        if sandbox.isolated:  # otherwise the two share the machine's ports
            await sandbox.listen(relay.serve_port, program.port)
        # A link could pass off one of the tests' files as the program's.
        source = {path: entry for path, entry in files.items() if entry.kind is not Kind.LINK}
        sandbox.environment |= {
            "RUN": str(await sandbox.share("tools", tools) / "run"),
            "SOURCE": str(PurePosixPath(await sandbox.share("source", source), folder)),
            "PORT": str(program.port),
        }
        return relay
