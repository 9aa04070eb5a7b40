"""Keeps an agent ready, with its connections and files, for as long as its run keeps asking."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from proctor.runner import answering
from proctor.runner.answering.base import Ask, Resources
from proctor.tasks import Swarm
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import Answer

_IDLE_SECONDS = 30


@dataclass
class _Entry:
    closing: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)
    preparing: asyncio.Lock = field(default_factory=asyncio.Lock)
    ask: Ask | None = None
    asking: int = 0
    asked: int = 0


class PreparedAgents:
    def __init__(self, resources: Callable[[contextlib.AsyncExitStack], Resources]) -> None:
        self._resources = resources
        self._entries: dict[tuple[str, bytes], _Entry] = {}
        self._swarm = Swarm()

    async def ask(self, request: AskAgentRequest) -> Answer:
        key = request.step.run_id, request.agent.SerializeToString(deterministic=True)
        if not (entry := self._entries.get(key)):
            entry = self._entries[key] = _Entry()
            self._swarm.start(self._keep(key, entry))
        entry.asking += 1
        try:
            async with entry.preparing:
                if not entry.ask:
                    resources = self._resources(entry.closing)
                    entry.ask = await answering.prepare(request.agent, resources)
            return await entry.ask(request)
        finally:
            entry.asking -= 1
            entry.asked += 1

    async def aclose(self) -> None:
        await self._swarm.aclose()

    async def _keep(self, key: tuple[str, bytes], entry: _Entry) -> None:
        async with entry.closing:
            seen = -1
            while entry.asking or entry.asked != seen:
                seen = entry.asked
                await asyncio.sleep(_IDLE_SECONDS)
            del self._entries[key]
