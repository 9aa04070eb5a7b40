"""The `proctor` command, with a sandbox backend `simulated`. $NODE is its node's socket."""

import contextlib
import os
import secrets
from pathlib import Path, PurePosixPath

from proctor.cli.main import main
from proctor.rpc.channels import open_channel
from proctor.sandboxes import BACKENDS
from proctor.sandboxes.sandbox import Sandbox, SandboxInfo


class SimulatedBackend:
    name = "simulated"
    on_this_machine = can_install = False

    def __init__(self, settings):
        self._node = Path(os.environ["NODE"])

    async def check(self):
        """There is no isolation to check."""

    async def require_current_node(self):
        """No program is run."""

    @contextlib.asynccontextmanager
    async def start(self, **_):
        async def share(name, files):
            return PurePosixPath("/shared", name)

        # With an address of its own, each sandbox gets a connection of its own, as a pod does.
        secret = secrets.token_hex(8)
        (address := self._node.with_name(secret)).symlink_to(self._node)
        async with open_channel(f"unix:{address}") as channel:
            info = SandboxInfo(channel, secret, PurePosixPath("/"), os.defpath, 3000, True, share)
            async with contextlib.aclosing(Sandbox(info)) as sandbox:
                yield sandbox


if __name__ == "__main__":
    BACKENDS["simulated"] = SimulatedBackend
    main()
