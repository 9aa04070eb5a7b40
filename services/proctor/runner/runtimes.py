"""Sets up a sandbox for an agent: its installed programs, allowed hosts and model gateway."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

from proctor.errors import Misconfigured, NotReady
from proctor.gateway.egress import Egress
from proctor.gateway.meter import Meter
from proctor.gateway.proxy import Proxy
from proctor.models.prices import Prices
from proctor.models.providers import Providers
from proctor.rpc.steps import charge
from proctor.runner.installs import Installs
from proctor.runner.sandboxed import AgentRuntime
from proctor.sandboxes.base import Install
from proctor.sandboxes.network import Sandboxes
from proctor.sandboxes.sandbox import MAY_BE_SELF_INFLICTED, Sandbox, SandboxLost
from proctor.secrecy import Redactor, secrets_of
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, AgentResult, Answer

Result = TypeVar("Result", AgentResult, Answer)


class RuntimeLost(SandboxLost):
    """The sandbox was lost, but the agent's spend so far is still known."""

    def __init__(self, cause: SandboxLost, runtime: AgentRuntime) -> None:
        super().__init__(str(cause))
        self._runtime, self._agent_may_be_cause = runtime, isinstance(cause, MAY_BE_SELF_INFLICTED)

    def as_result(self, kind: type[Result]) -> Result:
        return kind(
            outcome=OUTCOME_UNSCORED,
            reason=str(self),
            retryable=True,
            counts_as_zero=self._agent_may_be_cause,
            spend=self._runtime.spend(),
            abandoned_cost_usd=self._runtime.abandoned().known_cost_usd,
        )


class AgentRuntimes:
    def __init__(self, settings: Settings, sandboxes: Sandboxes, providers: Providers) -> None:
        self._settings, self._sandboxes, self._providers = settings, sandboxes, providers
        self.backend = sandboxes.backend.name
        self._installs = Installs(settings, sandboxes)

    async def prepare(self, agent: Agent) -> tuple[Install | None, Egress]:
        """Raises NotReady if the agent cannot run here."""
        if provider := agent.script.model.provider:
            try:
                await self._providers[provider].ready()
            except Misconfigured as error:
                raise Misconfigured(f"{error}, and {agent.name} needs it") from error
        granted = await self._sandboxes.egress()
        wanted = granted.with_hosts(agent.script.allowed_hosts)
        for address in () if self._settings.embedded else wanted.allowed:
            if not granted.allows(address):
                raise NotReady(f"{agent.name} needs {address}: add it to PROCTOR_ALLOWED_HOSTS")
        return await self._installs.ready(agent), wanted

    @contextlib.asynccontextmanager
    async def sandbox_for(self, agent: Agent) -> AsyncIterator[tuple[Sandbox, Proxy]]:
        install, egress = await self.prepare(agent)
        async with self._sandboxes.with_gateway(install=install, egress=egress) as place:
            yield place

    @contextlib.asynccontextmanager
    async def metered(
        self,
        place: tuple[Sandbox, Proxy],
        agent: Agent,
        prices: Prices,
        spent_usd: float = 0,
        secrets: Iterable[str] = (),
    ) -> AsyncIterator[AgentRuntime]:
        """Opens a model gateway for one command. `spent_usd` is what the step has spent before."""
        (sandbox, proxy), model, apis = place, agent.script.model, agent.script.apis
        api = self._providers[model.provider].api_for(model, apis).NAME if apis else ""
        meter = Meter(self._providers, prices, lambda usd: charge(spent_usd + usd), model.provider)
        async with contextlib.aclosing(meter):
            sandbox.environment |= meter.variables(await sandbox.listen(meter.serve))
            runtime = AgentRuntime(
                agent,
                self.backend,
                sandbox,
                proxy,
                meter,
                Redactor([*secrets_of(agent), *secrets]),
                api,
                self._providers,
                prices,
            )
            try:
                yield runtime
            except SandboxLost as error:
                await meter.aclose()
                raise RuntimeLost(error, runtime) from error
