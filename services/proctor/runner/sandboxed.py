"""Runs an agent's command in a sandbox, and tells when a failure is not the agent's own."""

import asyncio
import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from proctor import shortages
from proctor.display import last_words, with_cause
from proctor.errors import BudgetSpent, Misconfigured
from proctor.gateway.egress import Address
from proctor.gateway.meter import HeldUp, Meter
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
from proctor.secrecy import Censor
from proctor.tasks import background
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import (
    STOP_REASON_FILTERED,
    STOP_REASON_TOOL_CALL,
    STOP_REASON_UNSPECIFIED,
    Model,
    Spend,
    StopReason,
)
from proctor_supervisor import awake

_EXTRA_WAIT_SECONDS = 300
_STALL_SECONDS = 120
_CONTROL_SECONDS, _CONTROL_TOKENS, _MOST_CONTROLS = 20, 16, 3
# Outages that come from what the request holds.
_PROVOKED = re.compile(r"too (large|long|big)|the gateway failed", re.I)


@dataclass(frozen=True)
class InfrastructureFault:
    """Why a failure is UNSCORED."""

    reason: str
    retryable: bool = False
    counts_as_zero: bool = True  # unless it is shown that the agent could not bring it about


@dataclass(frozen=True)
class Stage:
    """A sandbox that is ready for an agent."""

    agent: Agent
    backend: str
    sandbox: Sandbox
    proxy: Proxy
    meter: Meter
    censor: Censor
    api: str  # the wire format in which it is to call its model, if it has declared any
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
        # Its clock stands still while it waits for a provider, though not for ever.
        outer_limit = 2 * timeout + _EXTRA_WAIT_SECONDS
        command = self.sandbox.run(
            argv, timeout=outer_limit, environment=environment, into=execution
        )
        async with background(command) as running:
            while not running.done():
                execution.seconds = awake.now() - started
                if (left := timeout - self.own_seconds(execution)) <= 0:
                    break
                if isinstance(self.meter.trouble, BudgetSpent | AccountLimit):
                    break  # it might ask again for ever
                await asyncio.wait([running], timeout=min(max(left, 0.05), 1))
            else:
                running.result()
                execution.seconds = min(execution.seconds, awake.now() - started)
        if running.cancelled():
            await self.sandbox.settle()
        await self.meter.aclose()  # calls that it left unfinished count too
        for output in (execution.stdout, execution.stderr):
            output.rewrite(self.censor)
        return execution

    def own_seconds(self, execution: Execution) -> float:
        return max(0, execution.seconds - self.meter.waited_seconds)

    def spend(self) -> Spend:
        spend, registry = total(self.meter.calls), self.proxy.egress.registry
        other_hosts = self.proxy.reached - ({Address.of(registry)} if registry else set())
        # It may have paid for something that we did not see.
        could_go_around = other_hosts or not (self.sandbox.is_sealed or self.meter.calls)
        only_unpriced_tries = not (self.meter.calls or self.abandoned().HasField("cost_usd"))
        return total([spend, Spend()]) if could_go_around or only_unpriced_tries else spend

    def abandoned(self) -> Spend:
        return total(self.meter.abandoned)

    def stop_reason(self, answer: str | None = None) -> StopReason.ValueType:
        """That of its last model call. With an `answer`, only if that is the call's reply."""
        if isinstance(self.meter.rejection, Filtered) and (self._got_a_fragment or not answer):
            return STOP_REASON_FILTERED
        reply = self.meter.last_answer
        if reply and reply.content.stop_reason != STOP_REASON_TOOL_CALL:
            text = reply.text.strip()
            if answer is None or (text in answer if text else not answer):
                return reply.content.stop_reason
        return STOP_REASON_UNSPECIFIED

    def ending(self, execution: Execution) -> str:
        """How it failed. A program seldom passes on why its model call was refused."""
        rejection = self.meter.rejection
        return f"{ending(execution)} (before that, {rejection})" if rejection else ending(execution)

    async def transcript(self, artifacts: Artifacts) -> str:
        return await artifacts.put(self.censor(text)) if (text := self.meter.transcript()) else ""

    async def excuse(self, execution: Execution, delivered: bool) -> InfrastructureFault | None:
        """`delivered` is whether it left anything to score."""
        if execution.breach:
            return None
        trouble = self.meter.trouble
        if not (trouble or (execution.exit_code == 0 and delivered)):
            trouble = next(filter(None, self.meter.troubles.values()), None)
        if isinstance(trouble, Misconfigured):
            raise trouble
        if trouble:
            return _excuse_for(trouble)
        if self.watch.was_interrupted and not (execution.exit_code == 0 and delivered):
            return InfrastructureFault(f"{PAUSED} (the agent {ending(execution)})", retryable=True)
        stalled = self.meter.silent_seconds > min(max(execution.seconds / 2, 0.5), _STALL_SECONDS)
        held_up = self.meter.waited_seconds > max(self.own_seconds(execution), _EXTRA_WAIT_SECONDS)
        if stalled or (held_up and execution.exit_code is None):
            # A wait for money shows nothing: a script's other calls may be what holds it.
            on_provider = self.meter.waited_seconds - self.meter.unfunded_seconds
            was_waiting = (
                on_provider > max(self.meter.silent_seconds, self.meter.waited_seconds) / 2
            )
            is_verified = was_waiting or await self._provider_stalls()
            reason = "the agent's provider stalled, and it got no answer in time"
            return InfrastructureFault(reason, retryable=True, counts_as_zero=not is_verified)
        if self.agent.script.model.provider and not self.meter.last_answer:
            cause = self.meter.rejection or f"it {ending(execution)}"
            return InfrastructureFault(f"the agent never got an answer from its model: {cause}")
        if execution.exit_code == 0 and self._got_a_fragment:  # which it may take for a whole reply
            return InfrastructureFault(
                f"the provider broke off the agent's last reply: {self.meter.rejection}"
            )
        if execution.exit_code == 0 and delivered:
            return None
        # An agent that makes calls side by side lets the others finish before it gives up.
        failure = self.meter.rejection or (None if delivered else self.meter.final_failure)
        if isinstance(failure, Outage):
            return _excuse_for(failure)
        if isinstance(failure, Filtered):
            return InfrastructureFault(f"the provider blocked the agent's last call: {failure}")
        if isinstance(self.meter.rejection, OptionMentioned):
            return InfrastructureFault(
                f"an option of the agent's may be wrong: {self.meter.rejection}"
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
        if not (delivered or execution.out_of_memory) and shortages.named_in(
            _last_lines(execution)
        ):
            reason = f"this machine ran short, it seems: the agent {ending(execution)}"
            return InfrastructureFault(reason, retryable=True)
        return None

    async def _provider_stalls(self) -> bool:
        """A script can stage a stall by asking for a long reply. So we ask for a short one."""
        own, hello = self.agent.script.model, [{"role": "user", "content": "Say hello."}]
        for name in [*filter(None, self.meter.troubles)][-_MOST_CONTROLS:]:
            model = own if name == own.name else Model(name=name)
            vendor = own.provider or ("anthropic" if "claude" in name else "openai")
            with contextlib.suppress(Misconfigured):  # it has no such model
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


def _excuse_for(trouble: Exception) -> InfrastructureFault:
    reason = f"the agent could not reach its model: {trouble}"
    if isinstance(trouble, Outage):
        return InfrastructureFault(
            reason, retryable=True, counts_as_zero=bool(_PROVOKED.search(str(trouble)))
        )
    is_held_up = isinstance(trouble, HeldUp)  # which a script can stage, by reserving all the money
    return InfrastructureFault(reason, retryable=is_held_up, counts_as_zero=is_held_up)


def _last_lines(execution: Execution) -> str:
    return "\n".join(str(execution.stderr).splitlines()[-20:])


def ending(execution: Execution) -> str:
    return with_cause(execution.ending, last_words(str(execution.stderr)))
