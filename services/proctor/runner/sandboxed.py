"""Runs an agent's command in a sandbox, and decides whether a failure is the agent's fault."""

import asyncio
import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from proctor import shortages
from proctor.display import output_tail, with_cause
from proctor.errors import BudgetSpent, Misconfigured
from proctor.gateway.meter import BudgetWaitAbandoned, Meter
from proctor.gateway.outages import find_outage, find_refusal
from proctor.gateway.proxy import Proxy
from proctor.models.calls import complete, request_for
from proctor.models.prices import Prices
from proctor.models.providers import Providers
from proctor.models.providers.failures import AccountLimit, Filtered, OptionMentioned, Rejected
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.rpc.artifacts import Artifacts
from proctor.runner.answering.base import PAUSED
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor.secrecy import Redactor
from proctor.tasks import background
from proctor.trajectories import texts
from proctor.trajectories.transcript import transcript
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import (
    STOP_REASON_FILTERED,
    STOP_REASON_TOOL_CALL,
    STOP_REASON_UNSPECIFIED,
    Model,
    Spend,
    StopReason,
)
from proctor.v1.trajectory_pb2 import Trajectory
from proctor_supervisor import awake

_EXTRA_WAIT_SECONDS = 300
_STALL_SECONDS = 120
_MAX_TRAJECTORY_BYTES = 8 << 20
_CONTROL_SECONDS, _CONTROL_TOKENS, _MAX_CONTROL_CALLS = 20, 16, 3
# Outages that an agent can provoke by what it puts in a request.
_PROVOKED = re.compile(r"too (large|long|big)|the gateway failed", re.I)


@dataclass(frozen=True)
class InfrastructureFault:
    """Why a failure is UNSCORED."""

    reason: str
    retryable: bool = False
    counts_as_zero: bool = True  # False only if the agent provably could not have caused the fault


@dataclass(frozen=True)
class AgentRuntime:
    """A sandbox that is ready for an agent, with its proxy and its metered model gateway."""

    agent: Agent
    backend: str
    sandbox: Sandbox
    proxy: Proxy
    meter: Meter
    censor: Redactor
    api: str  # the wire format in which the agent must call its model; empty if it declares none
    providers: Providers
    prices: Prices
    watch: awake.Stopwatch = field(default_factory=awake.Stopwatch)

    async def run(
        self,
        argv: Sequence[str],
        variables: Mapping[str, str],
        timeout: float,
        into: Execution | None = None,
    ) -> Execution:
        script, system = self.agent.script, self.agent.system_prompt
        own = {
            "SYSTEM_PROMPT": system,
            "PROVIDER": script.model.provider,
            "MODEL": script.model.name,
            "MODEL_API": self.api,
        }
        environment = {**script.variables, **{k: v for k, v in own.items() if v}, **variables}
        execution, started = into or Execution(), awake.now()
        # The agent's clock stops while it waits for a provider, so an outer limit is needed too.
        outer_limit = 2 * timeout + _EXTRA_WAIT_SECONDS
        command = self.sandbox.run(
            argv, timeout=outer_limit, environment=environment, into=execution
        )
        async with background(command) as running:
            while not running.done():
                execution.seconds = awake.now() - started
                if (left := timeout - self.own_seconds(execution)) <= 0:
                    break
                if isinstance(self.meter.call_error, BudgetSpent | AccountLimit):
                    break  # the agent might retry for ever
                await asyncio.wait([running], timeout=min(max(left, 0.05), 1))
            else:
                running.result()
                execution.seconds = min(execution.seconds, awake.now() - started)
        if running.cancelled():
            await self.sandbox.sync()
        await self.meter.aclose()  # calls that the agent left unfinished count too
        for output in (execution.stdout, execution.stderr):
            output.rewrite(self.censor)
        return execution

    def own_seconds(self, execution: Execution) -> float:
        return max(0, execution.seconds - self.meter.waited_seconds)

    def spend(self) -> Spend:
        spend = total(self.meter.calls)
        other_hosts = self.proxy.reached - self.proxy.egress.registry_hosts
        # If the agent could bypass the gateway, it may have spent money that we did not see.
        could_bypass_gateway = other_hosts or not (self.sandbox.is_sealed or self.meter.calls)
        only_unpriced_tries = not (self.meter.calls or self.abandoned().HasField("cost_usd"))
        return total([spend, Spend()]) if could_bypass_gateway or only_unpriced_tries else spend

    def abandoned(self) -> Spend:
        return total(self.meter.abandoned)

    def stop_reason(self, answer: str | None = None) -> StopReason.ValueType:
        """Why the last model call stopped. Given an `answer`, the reply must be part of it."""
        if isinstance(self.meter.rejection, Filtered) and (self._got_a_fragment or not answer):
            return STOP_REASON_FILTERED
        reply = self.meter.last_answer
        if reply and reply.content.stop_reason != STOP_REASON_TOOL_CALL:
            text = reply.text.strip()
            if answer is None or (text in answer if text else not answer):
                return reply.content.stop_reason
        return STOP_REASON_UNSPECIFIED

    def ending(self, execution: Execution) -> str:
        """Describes the exit, and adds any rejected model call, which agents seldom report."""
        rejection = self.meter.rejection
        return f"{ending(execution)} (before that, {rejection})" if rejection else ending(execution)

    async def store_transcript(self, trajectory: Trajectory, artifacts: Artifacts) -> str:
        text = transcript(trajectory)
        return await artifacts.put(self.censor(text).encode()) if text else ""

    async def store_trajectory(self, trajectory: Trajectory, artifacts: Artifacts) -> str:
        """Hides its secrets and shortens it, in place."""
        if not trajectory.steps:
            return ""
        texts.rewrite(trajectory, self.censor)
        texts.fit(trajectory, _MAX_TRAJECTORY_BYTES)
        return await artifacts.put(trajectory.SerializeToString())

    async def find_fault(self, execution: Execution, delivered: bool) -> InfrastructureFault | None:
        """Returns the fault that makes the result UNSCORED, if there is one.

        `delivered` is whether the agent left anything to score.
        """
        if execution.breach:
            return None
        error = self.meter.call_error
        if not (error or (execution.exit_code == 0 and delivered)):
            error = next(filter(None, self.meter.errors_by_model.values()), None)
        if isinstance(error, Misconfigured):
            raise error
        if error:
            return _fault_for(error)
        if self.watch.was_interrupted and not (execution.exit_code == 0 and delivered):
            return InfrastructureFault(f"{PAUSED} (the agent {ending(execution)})", retryable=True)
        stalled = self.meter.silent_seconds > min(max(execution.seconds / 2, 0.5), _STALL_SECONDS)
        waited_long = self.meter.waited_seconds > max(
            self.own_seconds(execution), _EXTRA_WAIT_SECONDS
        )
        if stalled or (waited_long and execution.exit_code is None):
            # Waiting for budget proves no stall: the agent's other calls may have reserved it.
            on_provider = self.meter.waited_seconds - self.meter.budget_wait_seconds
            was_waiting = (
                on_provider > max(self.meter.silent_seconds, self.meter.waited_seconds) / 2
            )
            is_verified = was_waiting or await self._provider_stalls()
            reason = "the agent's provider stalled, and it got no answer in time"
            return InfrastructureFault(reason, retryable=True, counts_as_zero=not is_verified)
        if self.agent.script.model.provider and not self.meter.last_answer:
            cause = self.meter.rejection or f"it {ending(execution)}"
            return InfrastructureFault(f"the agent never got an answer from its model: {cause}")
        # The agent may have mistaken the fragment for a whole reply.
        if execution.exit_code == 0 and self._got_a_fragment:
            return InfrastructureFault(
                f"the provider broke off the agent's last reply: {self.meter.rejection}"
            )
        if execution.exit_code == 0 and delivered:
            return None
        # An agent that makes concurrent calls lets the others finish before it gives up, so the
        # call that failed need not be the latest.
        failure = self.meter.rejection or (None if delivered else self.meter.final_failure)
        if isinstance(failure, Outage):
            return _fault_for(failure)
        if isinstance(failure, Filtered):
            return InfrastructureFault(f"the provider blocked the agent's last call: {failure}")
        if isinstance(self.meter.rejection, OptionMentioned):
            return InfrastructureFault(
                f"one of the agent's model options may be wrong: {self.meter.rejection}"
            )
        output = f"{execution.stdout}{execution.stderr}"
        if outage := await find_outage(self.proxy, output):
            reason = f"the agent could not work during an outage: {outage}"
            return InfrastructureFault(
                reason, retryable=True, counts_as_zero=not outage.is_verified
            )
        if not delivered and (refusal := find_refusal(self.proxy, output)):
            return InfrastructureFault(f"{refusal} (the agent {ending(execution)})")
        if not delivered and execution.exit_code == 127 and "not found" in output:
            return InfrastructureFault(
                f"the agent could not start in the sandbox: it {ending(execution)}"
            )
        if not (delivered or execution.out_of_memory) and shortages.is_shortage_text(
            _last_lines(execution)
        ):
            reason = (
                f"this machine seems to have run out of a resource: the agent {ending(execution)}"
            )
            return InfrastructureFault(reason, retryable=True)
        return None

    async def _provider_stalls(self) -> bool:
        """Asks for a short reply, since an agent can fake a stall by asking for a long one."""
        own, hello = self.agent.script.model, [{"role": "user", "content": "Say hello."}]
        for name in [*filter(None, self.meter.errors_by_model)][-_MAX_CONTROL_CALLS:]:
            model = own if name == own.name else Model(name=name)
            vendor = own.provider or ("anthropic" if "claude" in name else "openai")
            with contextlib.suppress(Misconfigured):  # the provider has no such model
                request = request_for(self.providers[vendor], model, "", hello, _CONTROL_TOKENS)
                done = await complete(request, self.prices, _CONTROL_SECONDS)
                self.meter.abandoned.append(done.all_spend)
                if done.failure and not isinstance(done.failure, Rejected):
                    return True
        return False

    @property
    def _got_a_fragment(self) -> bool:
        reply = self.meter.last_answer
        return bool(self.meter.rejection and reply and reply.content.error)


def _fault_for(error: Exception) -> InfrastructureFault:
    reason = f"the agent could not reach its model: {error}"
    if isinstance(error, Outage):
        return InfrastructureFault(
            reason, retryable=True, counts_as_zero=bool(_PROVOKED.search(str(error)))
        )
    # An agent can cause this itself, by reserving the whole budget.
    waited_for_budget = isinstance(error, BudgetWaitAbandoned)
    return InfrastructureFault(
        reason, retryable=waited_for_budget, counts_as_zero=waited_for_budget
    )


def _last_lines(execution: Execution) -> str:
    return "\n".join(str(execution.stderr).splitlines()[-20:])


def ending(execution: Execution) -> str:
    return with_cause(execution.ending, output_tail(str(execution.stderr)))
