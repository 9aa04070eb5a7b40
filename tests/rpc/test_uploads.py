"""An upload may hold an hour of an agent's work, so a broken one must be tried again."""

import asyncio
import sys

import pytest

from proctor.errors import Unavailable
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.channels import open_channel

DIES_IN_THE_MIDDLE = """
import asyncio, os, sys, grpc
from proctor.v1 import artifact_pb2_grpc as stubs

class Service(stubs.ArtifactServiceServicer):
    async def UploadArtifact(self, requests, context):
        await anext(requests)
        os._exit(0)

async def main():
    server = grpc.aio.server()
    stubs.add_ArtifactServiceServicer_to_server(Service(), server)
    server.add_insecure_port(sys.argv[1])
    await server.start()
    print(flush=True)
    await asyncio.sleep(60)

asyncio.run(main())
"""


async def test_a_server_that_dies_during_an_upload_is_unavailable(tmp_path):
    address = f"unix:{tmp_path}/s"
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-c", DIES_IN_THE_MIDDLE, address, stdout=asyncio.subprocess.PIPE
    )
    await server.stdout.readline()
    async with open_channel(address) as channel:
        with pytest.raises(Unavailable):
            await Artifacts(channel).put(bytes(40 << 20))
    await server.wait()


@pytest.mark.parametrize("size", [0, 100, 3 << 20])
async def test_a_server_that_is_not_there_is_unavailable(tmp_path, size):
    async with open_channel(f"unix:{tmp_path}/s") as channel:
        for _ in range(20):
            with pytest.raises(Unavailable):
                await Artifacts(channel).put(bytes(size))
