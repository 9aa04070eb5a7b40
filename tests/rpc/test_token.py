import grpc
import pytest
from google.protobuf import descriptor_pool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from proctor import host
from proctor.rpc.channels import open_channel
from proctor.settings import SERVICES, Settings

NAMES = "Scheduler", "Artifact", "Cache", "Runner", "Tester", "Scorer", "Reporter"


@pytest.mark.parametrize("token", ["", "a-guess", "a-token-and-more"])
async def test_without_the_token_only_health_answers(tmp_path, token):
    async with (
        host.embedded(Settings(home=tmp_path, token="a-token"), SERVICES) as address,
        open_channel(address, token) as channel,
    ):
        for name in [*(f"proctor.v1.{each}Service" for each in NAMES), reflection.SERVICE_NAME]:
            for method in descriptor_pool.Default().FindServiceByName(name).methods:
                call = channel.unary_stream(f"/{name}/{method.name}")(b"")
                assert await call.code() == grpc.StatusCode.UNAUTHENTICATED, method.full_name
        health = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING


def test_a_command_says_what_is_wrong_with_its_token(proctor):
    server = "--server", proctor.serve(PROCTOR_TOKEN="a-token").address
    assert "needs a token; set PROCTOR_TOKEN" in proctor("runs", *server, status=2).stderr
    upload = "run", "support-agent", "--agent", "reference", *server
    assert "that token is wrong" in proctor(*upload, status=2, PROCTOR_TOKEN="a-guess").stderr
    assert "ASCII" in proctor("runs", *server, status=2, PROCTOR_TOKEN="jeton-secrèt").stderr
    assert proctor.json("runs", *server, PROCTOR_TOKEN="a-token\n")["runs"] == []
