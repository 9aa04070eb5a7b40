"""Each cost is worked out here from the published prices, in dollars per million tokens."""

import dataclasses
import random

import pytest
from genai_prices.data_snapshot import get_snapshot

from proctor.models import prices
from proctor.models.prices import Seller, billed, missing_price, priced
from proctor.models.providers import endpoints
from proctor.models.usage import Counts
from proctor.v1.model_pb2 import Price
from tests.support.provider import Say

TOKENS = Counts(100_000, 10_000)


def cost(seller, name, **more):
    spend = priced(TOKENS, seller, [name], more.pop("own", {}), **more)
    return spend.cost_usd if spend.HasField("cost_usd") else None


def test_the_quick_way_to_a_price_gives_just_what_the_list_does():
    chance, quick = random.Random(1), 0
    providers = [each for each in get_snapshot().providers if each.id != "openrouter"]
    for provider, name in [(each.id, model.id) for each in providers for model in each.models]:
        given, output, read, write = (
            chance.randrange(10 ** chance.randint(0, 6)) for _ in range(4)
        )
        counts = Counts(given, output, read, write, chance.randint(0, write), chance.randint(0, 2))
        seller, tokens = Seller(listed_as=provider), dataclasses.replace(counts, web_searches=0)
        listed = prices._look_up_price(tokens, provider, name)
        found = priced(tokens, seller, [name], {})
        assert (found.cost_usd if found.HasField("cost_usd") else None) == (
            listed and float(listed.total_price)
        )
        if searched := prices._look_up_price(counts, provider, name):
            known = priced(counts, seller, [name], {}).known_cost_usd
            assert known == pytest.approx(float(searched.total_price), rel=1e-15, abs=0)
        quick += bool(prices._rates(seller, [name], ()))
    assert quick > 300


@pytest.mark.parametrize("provider_name", ["openai", "openai-responses"])
@pytest.mark.parametrize("stream", [False, True])
async def test_a_service_tier_has_its_own_price(provider, call, provider_name, stream):
    standard = (1000 * 2 + 100 * 10) / 1e6
    for tier, times in {"default": 1, "flex": 0.5, "priority": 2}.items():
        done = await call(f"{provider_name}:gpt-6.1-sol", service_tier=tier, stream=stream)
        assert done.spend.cost_usd == pytest.approx(standard * times), tier


async def test_a_tier_that_the_list_lacks_is_an_unknown_cost(provider, call):
    done = await call("openai:gpt-6.2-sol", service_tier="flex")
    assert (done.spend.usage.input_tokens, done.spend.HasField("cost_usd")) == (1000, False)
    request = {"model": "gpt-6.2-sol", "service_tier": "flex"}
    assert "with service_tier flex is unknown" in missing_price(Seller(), request, {})


async def test_the_tier_that_answered_counts_and_not_the_one_asked_for(provider, call):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    provider.replies = [Say(usage=usage | {"speed": speed}) for speed in ("standard", "fast")]
    slow, fast = [await call("anthropic:claude-opus-5-5", speed="fast") for _ in range(2)]
    assert slow.spend.cost_usd == pytest.approx((1000 * 4 + 100 * 20) / 1e6)
    assert fast.spend.cost_usd > slow.spend.cost_usd


@pytest.mark.parametrize(
    ("name", "url", "listed_as", "model"),
    [
        (
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta",
            "google",
            "gemini-3.5-flash",
        ),
        ("deepseek", "https://api.deepseek.com", "deepseek", "deepseek-v4-flash"),
        ("openrouter", "https://openrouter.ai/api/v1", "openrouter", "anthropic/claude-sonnet-5.5"),
        (
            "bedrock",
            "https://bedrock-runtime.a.amazonaws.com",
            "aws",
            "anthropic.claude-sonnet-5-5",
        ),
    ],
)
def test_a_model_is_priced_by_its_real_host(monkeypatch, name, url, listed_as, model):
    listed = float(prices._look_up_price(TOKENS, listed_as, model).total_price)
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    named = endpoints.named()
    assert cost(named[name].seller, model) == cost(named["openai"].seller, model) == listed > 0


def test_a_vendors_price_is_not_taken_for_another_host(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.deepseek.com")
    named = endpoints.named()
    assert cost(named["openai"].seller, "gpt-6.1-sol") is None
    assert cost(named["ollama"].seller, "deepseek-v4-flash") is None
    own = {"ollama:deepseek-v4-flash": Price(input=1, output=0)}
    assert cost(named["ollama"].seller, "deepseek-v4-flash", own=own) == pytest.approx(0.1)


@pytest.mark.parametrize("name", ["mine", "openai:mine", "openai-chat:mine"])
def test_a_price_may_be_given_under_each_name_of_its_provider(name):
    seller = endpoints.named()["openai-chat"].seller
    assert cost(seller, "mine", own={name: Price(input=1, output=0)}) == pytest.approx(0.1)


def test_openrouter_says_what_it_charged():
    named = endpoints.named()
    own_key = {"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}
    seller = named["openrouter"].seller
    assert cost(seller, "new/model", billed_usd=billed(seller, {"cost": 0.25})) == 0.25
    assert billed(seller, own_key) == pytest.approx(0.21)
    assert billed(seller, {"cost": "a lot"}) is None
    assert billed(named["openai"].seller, {"cost": 0.25}) is None


async def test_usage_that_is_not_understood_is_no_estimate_either(provider, call):
    provider.replies = [Say(usage={"tokens": 5})]
    spend = (await call("openai:gpt-6-luna")).spend
    assert (spend.HasField("cost_usd"), spend.HasField("usage")) == (False, False)
