"""Runs a Python agent in its own interpreter, and starts that again if it has ended."""

import asyncio
import contextlib
import re
import uuid
from pathlib import Path

from proctor import shortages
from proctor.display import one_line
from proctor.errors import Misconfigured, NotReady
from proctor.models.documents import Json
from proctor.models.providers.failures import names_account_limit
from proctor.runner import hosts
from proctor.runner.answering.base import TurnRequest
from proctor.runner.answering.threads import Shortage
from proctor.v1.agent_pb2 import Agent
from proctor_supervisor import awake

_IMPORT_SECONDS = 300
_SDK_ERROR = re.compile(r"^[ |]*(?:openai|anthropic)\.\w+: .*", re.M)


class Blocked(Exception):
    """An async call could not run, because another call blocks their event loop."""

    def __init__(self, by_another_agent: bool) -> None:
        self.by_another_agent = by_another_agent


class Interpreter:
    def __init__(self, agent: Agent, closing: contextlib.AsyncExitStack) -> None:
        self._agent, self._closing = agent, closing
        self._host: hosts.Host | None = None
        self._starting = asyncio.Lock()

    async def ready(self) -> hosts.Host:
        """Raises NotReady."""
        async with self._starting:
            if not self._host or self._host.ending:
                self._host = await self._start()
            return self._host

    async def call(self, turn: TurnRequest, given: Json) -> Json:
        """Raises HostEnded, also if the process that knew the turn's session has ended since."""
        host: hosts.Host = turn.session.memory.setdefault("host", await self.ready())
        name, question, limit = uuid.uuid4().hex, turn.question.input, turn.request.timeout_seconds
        try:
            try:
                async with awake.timeout(limit):
                    await host.ask("start", call=name, question=question, given=given, limit=limit)
            except TimeoutError:
                raise Blocked(by_another_agent=False) from None
            async with awake.timeout(limit):
                result = await host.ask("wait", call=name)
        finally:
            host.tell("cancel", call=name)
        if "crash" in result:
            how = one_line(f"raised {result['crash']}")
            if any(map(names_account_limit, _SDK_ERROR.findall(result["traceback"]))):
                raise Misconfigured(f"{self._agent.name} {how}")
            if shortages.is_shortage_text(result["traceback"]):
                raise Shortage(how)
        return result

    async def _start(self) -> hosts.Host:
        named = self._agent.python
        starting = hosts.on_this_machine(named.interpreter, "agent", Path(named.folder))
        try:
            host = await self._closing.enter_async_context(starting)
            async with awake.timeout(_IMPORT_SECONDS):
                loaded = await host.ask("load", module=named.module, function=named.function)
        except TimeoutError:
            raise NotReady(f"importing {named.module} took over {_IMPORT_SECONDS} s") from None
        except OSError as error:
            raise NotReady(f"cannot start {named.interpreter}: {error.strerror}") from error
        except hosts.HostEnded as ended:
            raise NotReady(f"cannot import {named.module}: {named.interpreter} {ended}") from ended
        if "problem" in loaded:
            raise NotReady(one_line(loaded["problem"], 1000))
        return host
