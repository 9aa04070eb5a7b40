"""Finds out whether a pod's supervisor is there."""

import asyncio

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


async def is_frozen(host: str, port: int) -> bool:
    """Whether the supervisor is silent though the network works: its kernel still connects."""
    if not (host and await _connects(host, port)):
        return False
    async with open_channel(address_of(host, port)) as channel:
        is_silent = await _status_of_call(channel, waits=True) == grpc.StatusCode.DEADLINE_EXCEEDED
    return is_silent and await _connects(host, port)


async def _status_of_call(channel: grpc.aio.Channel, waits: bool) -> grpc.StatusCode:
    describe = SupervisorServiceStub(channel).Describe
    return await describe(DescribeRequest(), timeout=_ANSWER_SECONDS, wait_for_ready=waits).code()


async def _connects(host: str, port: int) -> bool:
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            _, writer = await asyncio.open_connection(host, port)
    except OSError:
        return False
    writer.close()
    return True
