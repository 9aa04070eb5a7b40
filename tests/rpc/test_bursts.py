import asyncio

from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from proctor.rpc.access import Tokens
from proctor.rpc.channels import open_channel
from proctor.rpc.server import Server
from proctor.settings import Settings


async def test_a_server_cancels_none_of_many_calls_that_come_at_once():
    server = Server(Tokens(Settings()))
    async with open_channel(server.listen("127.0.0.1:0")) as channel, server.serving():
        await channel.channel_ready()
        check = HealthStub(channel).Check
        answers = await asyncio.gather(*(check(HealthCheckRequest()) for _ in range(1500)))
    assert {answer.status for answer in answers} == {HealthCheckResponse.SERVING}
