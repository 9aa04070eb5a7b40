"""Connects a sandbox to the gateway, through a local port and the proxy variables."""

import asyncio
import contextlib
import dataclasses
import functools
import math
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from proctor import sandboxes
from proctor.errors import Misconfigured
from proctor.gateway.egress import Address, Egress
from proctor.gateway.proxy import Proxy
from proctor.sandboxes.base import Install, Requirements
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import Settings
from proctor_supervisor.archive import Entry

_PROXY_VARIABLES = "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"
_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("PIP_CERT", "GIT_SSL_CAINFO"),
)
_QUIET_NPM = {
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    "npm_config_omit_lockfile_registry_resolved": "true",
    "npm_config_fetch_retry_mintimeout": "1000",  # an outage should show in seconds, not minutes
    "npm_config_fetch_retry_maxtimeout": "5000",
}
_QUIET_PIP = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_RETRIES": "2",
    "PIP_TIMEOUT": "60",  # a mirror may fetch a whole file before it answers
}


class Sandboxes:
    """Starts a process's sandboxes. The machine is not inspected until the first is needed."""

    def __init__(self, settings: Settings) -> None:
        self.backend = sandboxes.backend(settings)
        self.settings = settings
        self._egress: Egress | None = None
        self._egress_lock, self._check_lock = asyncio.Lock(), asyncio.Lock()
        self._checked = False
        self.in_image: set[Install] = set()  # the installs found in the image so far

    @property
    def python(self) -> str:
        """A Python in the default sandbox that can make a virtual environment."""
        return str(Path(sys.executable).resolve()) if self.backend.on_this_machine else "python3"

    @functools.cached_property
    def for_images(self) -> "Sandboxes":
        """Starts the sandboxes of tasks and challenges that have their own image."""
        settings, pods = self.settings, self.settings.pods
        if settings.sandbox == "container":
            return self
        if settings.sandbox != "kubernetes":
            return Sandboxes(dataclasses.replace(settings, sandbox="container"))
        if not (pods.task_namespace and pods.task_repository):
            raise Misconfigured(
                "a benchmark's own image runs as root, in a namespace of its own. To allow that, "
                "apply k8s/tasks, and set PROCTOR_TASK_NAMESPACE and PROCTOR_TASK_REPOSITORY"
            )
        pods = dataclasses.replace(pods, namespace=pods.task_namespace)
        return Sandboxes(dataclasses.replace(settings, pods=pods))

    async def check(self) -> None:
        """Raises NotReady, with the cause and the remedy, if no sandbox can start."""
        async with self._check_lock:
            if not self._checked:
                async with self.with_gateway() as (sandbox, _):
                    await sandbox.run(["true"], timeout=60)
                await self.backend.check()
                self._checked = True

    async def egress(self) -> Egress:
        async with self._egress_lock:
            self._egress = self._egress or await asyncio.to_thread(
                Egress.of_this_machine, self.settings.allowed_hosts
            )
        return self._egress

    @contextlib.asynccontextmanager
    async def with_gateway(
        self,
        port: int = 0,
        install: Install | None = None,
        egress: Egress | None = None,
        requirements: Requirements = Requirements(),
        retry_seconds: float = math.inf,
    ) -> AsyncIterator[tuple[Sandbox, Proxy]]:
        egress = egress or await self.egress()
        async with self.backend.start(
            port=port, install=install, requirements=requirements, retry_seconds=retry_seconds
        ) as sandbox:
            yield sandbox, await open_gateway(sandbox, egress)


async def open_gateway(sandbox: Sandbox, egress: Egress) -> Proxy:
    proxy = Proxy(egress, loopback=sandbox.connect)
    port = await sandbox.listen(proxy.serve)
    variables = sandbox.environment
    variables |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{port}")
    # An allowed host on the machine's loopback, such as a local registry, needs the proxy too.
    direct = {"localhost", "127.0.0.1", "::1"} - {address.host for address in egress.allowed}
    direct |= {"0.0.0.0", "sandbox"} if sandbox.isolated else set()
    variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(sorted(direct)))
    # A task's image keeps its own registries and certificates, which the task may be about.
    if not sandbox.image:
        await use_registries(sandbox, egress)
    return proxy


async def use_registries(sandbox: Sandbox, egress: Egress) -> None:
    """Gives npm and pip the machine's registries and certificates. An image's variables stay."""
    variables = dict(_QUIET_NPM)
    if egress.registry:
        variables["npm_config_registry"] = egress.registry
    if indexes := egress.indexes:
        without_tls = (Address.of(url).host for url in indexes if url.startswith("http:"))
        variables |= _QUIET_PIP | {
            "PIP_INDEX_URL": indexes[0],
            "PIP_EXTRA_INDEX_URL": " ".join(indexes[1:]),
            "PIP_TRUSTED_HOST": " ".join(without_tls),
        }
    if egress.certificates:
        folder = await sandbox.share("certificates", {"ca.pem": Entry(egress.certificates)})
        variables |= dict.fromkeys(_CERTIFICATE_VARIABLES, str(folder / "ca.pem"))
    sandbox.environment |= variables | (sandbox.image.variables if sandbox.image else {})
