"""The tools that a suite provides, over the state of one session."""

import asyncio
import re
from collections.abc import Iterable
from typing import Any

from proctor.display import one_line, suggestion
from proctor.errors import Misconfigured
from proctor.models.documents import parsed
from proctor.models.providers.api import Tools
from proctor.runner.hosts import Host
from proctor.runner.suite_code import process
from proctor.runner.suite_code.process import SuiteCodeFailed
from proctor.settings import MAX_STATE_BYTES
from proctor.trajectories.steps import as_text
from proctor.v1.suite_pb2 import SuiteCode
from proctor.v1.trajectory_pb2 import ToolCall, TurnResult
from proctor_supervisor import awake

_REFUSED = re.compile(r"\berrors?\b|invalid", re.I)


class SuiteTools:
    def __init__(self, host: Host, described: Tools) -> None:
        self.described = described
        self.is_used = False  # whether the agent works with these tools, and not with its own
        self._host, self._busy = host, asyncio.Lock()
        self._problem = ""  # why the state is no longer known

    @classmethod
    async def load(cls, host: Host, code: SuiteCode) -> "SuiteTools":
        try:
            found = await process.ask(
                host, "load", file=code.tools_file, state_file=code.state_file
            )
        except SuiteCodeFailed as error:
            raise Misconfigured(one_line(f"the suite's {code.tools_file} {error}", 500)) from error
        return cls(host, found["tools"])

    async def call(self, call: ToolCall) -> Any:
        """Fills in the call's result, and returns it as it was. Raises SuiteCodeFailed."""
        async with self._busy:
            started = awake.now()
            response = await self._respond(call)
            call.duration_seconds = awake.now() - started
        call.failed = "refusal" in response
        result = response.get("refusal", response.get("result"))
        call.result = as_text(result)
        return result

    async def add_state(self, turn: TurnResult, calls: Iterable[ToolCall]) -> None:
        """An agent's own tools are out of reach, so its `calls` are repeated on the suite's."""
        reported, state = parsed(turn.state_json), None
        try:
            for call in () if self.is_used else calls:
                self._problem = self._problem or await self._replay(call)
            state = (await process.ask(self._host, "state"))["state"]
        except SuiteCodeFailed as error:
            self._problem = str(error)
        # The agent's own report is better, unless what it calls `state` is something else.
        if isinstance(reported, dict) and (not state or reported.keys() & state.keys()):
            return
        if len(state_json := as_text(state)) > MAX_STATE_BYTES:
            self._problem = f"it is over {MAX_STATE_BYTES >> 20} MiB"
        turn.state_json = "" if self._problem else state_json
        turn.state_is_replayed = not (self.is_used or self._problem)
        turn.state_problem = one_line(self._problem, 500)

    async def _respond(self, call: ToolCall) -> dict[str, Any]:
        if call.name not in self.described:
            hint = suggestion(call.name, self.described)
            return {"refusal": f"there is no tool '{call.name}'; {hint}"}
        try:
            arguments = parsed(call.arguments_json)
            return await process.ask(self._host, "call", name=call.name, arguments=arguments)
        except SuiteCodeFailed as error:
            raise SuiteCodeFailed(f"the suite's {call.name} {error}", error.traceback) from error

    async def _replay(self, call: ToolCall) -> str:
        """Returns why the state is unknown from here on, if it is."""
        is_handoff = call.name.startswith("transfer_to_") and call.name not in self.described
        if call.failed or is_handoff or not call.name:
            return ""
        if call.name not in self.described:
            return (
                f"the agent called {call.name}, which the suite's tools lack. "
                "Add it there, even if it changes nothing, or have the agent report its `state`"
            )
        refusal = (await self._respond(call)).get("refusal")
        if refusal is None or (refusal and refusal in call.result) or _REFUSED.search(call.result):
            return ""
        return f"the suite's {call.name} refuses a call that the agent's own accepted: {refusal}"
