"""Runs an agent's command in a sandbox, and tells when a failure is not the agent's own."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

from proctor.display import last_words, with_cause
from proctor.errors import Misconfigured
from proctor.gateway.egress import Address
from proctor.gateway.meter import Meter
from proctor.gateway.outages import find_outage, find_refusal
from proctor.gateway.proxy import Proxy
from proctor.models.providers import Providers
from proctor.models.retries import Outage
from proctor.models.spend import Prices, total
from proctor.sandboxes.network import Sandboxes
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import Spend

_NOTICEABLE_WAIT_SECONDS = 0.1


@dataclass(frozen=True)
class Excuse:
    reason: str
    retryable: bool = False


@dataclass(frozen=True)
class Stage:
    """A sandbox that is ready for an agent."""

    sandbox: Sandbox
    proxy: Proxy
    meter: Meter

    async def run(
        self,
        agent: Agent,
        argv: Sequence[str],
        variables: Mapping[str, str],
        timeout: float,
        into: Execution | None = None,
    ) -> Execution:
        own = {"SYSTEM_PROMPT": agent.system_prompt} if agent.system_prompt else {}
        environment = {**agent.script.variables, **own, **variables}
        execution = await self.sandbox.run(
            argv, timeout=timeout, environment=environment, into=into
        )
        await self.meter.aclose()  # calls that it left unfinished count too
        return execution

    def own_seconds(self, execution: Execution) -> float:
        return max(0, execution.seconds - self.meter.waited_seconds)

    def spend(self) -> Spend:
        spend, registry = total(self.meter.calls), self.proxy.egress.registry
        other_hosts = self.proxy.reached - ({Address.of(registry)} if registry else set())
        # It may have paid for something that we did not see.
        could_go_around = other_hosts or not (self.sandbox.isolated or self.meter.calls)
        return total([spend, Spend()]) if could_go_around else spend

    async def excuse(self, execution: Execution, delivered: bool) -> Excuse | None:
        """`delivered` is whether it left anything to score."""
        if isinstance(trouble := self.meter.trouble, Misconfigured):
            raise trouble
        if trouble:
            reason = f"the agent could not reach its model: {trouble}"
            return Excuse(reason, retryable=isinstance(trouble, Outage))
        if execution.exit_code is None and self.meter.waited_seconds > _NOTICEABLE_WAIT_SECONDS:
            return Excuse("the agent's time ran out, partly in waiting for its provider", True)
        if execution.exit_code == 0 and delivered:
            return None
        output = f"{execution.stdout}{execution.stderr}"
        if outage := await find_outage(self.proxy, output):
            return Excuse(f"the agent could not work during an outage: {outage}", retryable=True)
        if not delivered and (refusal := find_refusal(self.proxy, output)):
            return Excuse(f"{refusal} (the agent {ending(execution)})")
        if not delivered and execution.exit_code == 127 and "not found" in output:
            return Excuse(f"the agent could not start in the sandbox: it {ending(execution)}")
        return None


def ending(execution: Execution) -> str:
    return with_cause(execution.ending, last_words(str(execution.stderr)))


@contextlib.asynccontextmanager
async def staged(
    sandboxes: Sandboxes, providers: Providers, prices: Prices, budget_usd: float, port: int = 0
) -> AsyncIterator[Stage]:
    async with (
        sandboxes.with_gateway(port) as (sandbox, proxy),
        contextlib.aclosing(Meter(providers, prices, budget_usd)) as meter,
    ):
        sandbox.environment |= meter.variables(await sandbox.listen(meter.serve))
        yield Stage(sandbox, proxy, meter)
