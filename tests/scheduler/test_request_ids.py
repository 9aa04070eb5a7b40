"""A `request_id` belongs to the token that sent it."""

import contextlib

import pytest

from proctor.errors import AlreadyExists
from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.tables import runs
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.scheduler_pb2 import RetryRunRequest
from tests.support.provider import MINI
from tests.support.services import served

SECRETS = "the-secret-of-ann", "the-new-secret-of-ann", "the-secret-of-bob"
TOKENS = "ann:submit:{} ann:submit:{} bob:admin:{}".format(*SECRETS)
HELLO = [{"input": "hi", "expect": "hello"}]


@pytest.mark.parametrize("is_from_release", [False, True])
async def test_a_token_gets_its_own_run_back_and_never_anothers(
    tmp_path, new_storage, provider, is_from_release
):
    storage = new_storage()
    async with served(tmp_path, tokens=TOKENS, service_token="services", **storage) as connect:
        ann, rotated, bob = map(connect, SECRETS)
        spec = await ann.suite(HELLO, [Agent(model=MINI)])
        first, _ = await ann.finish(await ann.client.create_run(spec, "nightly"))
        if is_from_release:  # it stored the id as it was sent
            with contextlib.closing(await open_database(Settings(home=tmp_path, **storage))) as db:
                await db.write(
                    lambda link: link.execute(runs.update().values(request_id="nightly"))
                )

        bobs = await bob.client.create_run(spec, "nightly")
        assert (bobs.submitter, first.submitter) == ("bob", "ann")
        for who, own in (ann, first), (rotated, first), (bob, bobs):
            assert (await who.client.create_run(spec, "nightly")).id == own.id
        await bob.client.create_run(spec, "again")
        retry = RetryRunRequest(run_id=first.id, request_id="again")
        assert (await ann.client.retry_run(retry)).source_run_id == first.id
        spec.repeats = 2
        with pytest.raises(AlreadyExists, match=first.id):
            await ann.client.create_run(spec, "nightly")
