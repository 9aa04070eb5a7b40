"""The scorer's cache of verdicts, over gRPC."""

import asyncio
import contextlib
import random

import grpc
import pytest

from proctor.rpc.channels import open_channel
from proctor.scheduler.storage.cache import Cache
from proctor.scheduler.storage.opening import open_database
from proctor.scorer.verdicts import VerdictCache
from proctor.settings import Settings
from proctor.v1.cache_pb2 import ExchangeVerdictsRequest, Verdict
from proctor.v1.cache_pb2_grpc import add_CacheServiceServicer_to_server


class Watched(Cache):
    is_released = False

    def __init__(self, database):
        super().__init__(database)
        self.batches, self.entered, self.may_answer = [], asyncio.Event(), asyncio.Event()
        self.may_answer.set()

    async def ExchangeVerdicts(self, request, context):
        if self.is_released:
            await context.abort(grpc.StatusCode.UNIMPLEMENTED, "Method not found!")
        self.batches.append(len(request.entries))
        self.entered.set()
        await self.may_answer.wait()
        return await super().ExchangeVerdicts(request, context)


@pytest.fixture
async def ends(tmp_path, new_storage):
    with contextlib.closing(await open_database(Settings(home=tmp_path, **new_storage()))) as store:
        server, service = grpc.aio.server(), Watched(store)
        add_CacheServiceServicer_to_server(service, server)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        async with open_channel(f"127.0.0.1:{port}") as channel:
            yield VerdictCache(channel, 0), service
        await server.stop(None)


@pytest.mark.parametrize("is_released", [False, True])
async def test_each_key_keeps_its_own_first_verdict(ends, is_released):
    cache, service = ends
    service.is_released = is_released
    # An empty message is a verdict too: "no", with no reason.
    given = {f"k{n}": Verdict(holds=n % 2, reason="r" * n) for n in range(20)}
    assert await asyncio.gather(*map(cache.exchange, given)) == [None] * 20
    assert await asyncio.gather(*map(cache.exchange, given, given.values())) == [*given.values()]
    later = [cache.exchange(key, Verdict(reason="later")) for key in given]
    found = await asyncio.gather(*later, *map(cache.exchange, given), cache.exchange("other"))
    assert found == [*given.values(), *given.values(), None]


async def test_requests_that_arrive_together_share_calls_of_a_bounded_size(ends):
    cache, service = ends
    await asyncio.gather(*(cache.exchange(f"k{n}") for n in range(600)))
    assert service.batches == [1, 500, 99]


async def test_a_batch_is_still_sent_if_its_sender_is_cancelled(ends):
    cache, service = ends
    yes = Verdict(holds=True)
    first, sender, other = (asyncio.create_task(cache.exchange(key, yes)) for key in "abc")
    await first
    service.may_answer.clear()
    service.entered.clear()
    await service.entered.wait()
    sender.cancel()
    service.may_answer.set()
    assert await other == yes


async def test_scorers_that_store_the_same_keys_at_once_agree_on_each_verdict(ends):
    _, service = ends
    keys = [f"k{n}" for n in range(200)]

    async def exchange(scorer):
        order = random.Random(scorer).sample(keys, len(keys))
        entries = [{"key": key, "verdict": {"reason": str(scorer)}} for key in order]
        response = await service.ExchangeVerdicts(ExchangeVerdictsRequest(entries=entries), None)
        return dict(response.verdicts)

    first, *others = await asyncio.gather(*map(exchange, range(8)))
    assert first.keys() == set(keys)
    assert others == [first] * 7
