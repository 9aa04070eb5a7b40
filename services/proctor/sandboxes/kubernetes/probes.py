"""Finds out whether a pod's supervisor is there."""

import asyncio
from collections.abc import Awaitable, Callable

import grpc

from proctor.rpc.channels import open_channel
from proctor_supervisor.v1.supervisor_pb2 import DescribeRequest
from proctor_supervisor.v1.supervisor_pb2_grpc import SupervisorServiceStub

_ANSWER_SECONDS = 10


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def answers(channel: grpc.aio.Channel) -> bool:
    """Whether a supervisor is there, which shows in its refusal of a call without the secret."""
    return await _status_of_call(channel, waits=False) == grpc.StatusCode.UNAUTHENTICATED


async def is_frozen(address: str, reach: Callable[[], Awaitable[object]]) -> bool:
    """Whether the supervisor is silent though the network works. If not, `reach` raises OSError."""

    async def is_reached() -> bool:
        try:
            await asyncio.wait_for(reach(), _ANSWER_SECONDS)
        except OSError:
            return False
        return True

    if not await is_reached():
        return False
    async with open_channel(address) as channel:
        is_silent = await _status_of_call(channel, waits=True) == grpc.StatusCode.DEADLINE_EXCEEDED
    return is_silent and await is_reached()


async def knock(host: str, port: int) -> None:
    """The pod's kernel accepts a connection, whatever its supervisor is doing."""
    _, writer = await asyncio.open_connection(host, port)
    writer.close()


async def _status_of_call(channel: grpc.aio.Channel, waits: bool) -> grpc.StatusCode:
    describe = SupervisorServiceStub(channel).Describe
    return await describe(DescribeRequest(), timeout=_ANSWER_SECONDS, wait_for_ready=waits).code()
