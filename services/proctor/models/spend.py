"""Prices single calls, and adds them up. What is unknown stays unknown."""

import functools
import operator
import time
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING

from proctor.display import one_line
from proctor.models.usage import Counts
from proctor.v1.model_pb2 import Price, Spend, Usage
from proctor.v1.trial_pb2 import Trial

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

Prices = Mapping[str, Price]
_TOKEN_KINDS = [field.name for field in Usage.DESCRIPTOR.fields]


def priced(counts: Counts, provider: str | None, names: Iterable[str], prices: Prices) -> Spend:
    """`names` are what the model is called: by the provider in its reply, then by the caller."""
    names = [one_line(name) for name in names if name]
    usage = Usage(
        input_tokens=counts.input,
        cache_read_tokens=counts.cache_read,
        cache_write_tokens=counts.cache_write,
        output_tokens=counts.output,
    )
    cost = cost_of(counts, provider, names, prices)
    return Spend(usage=usage, cost_usd=cost, known_cost_usd=cost or 0, models=names[:1])


def cost_of(counts: Counts, provider: str | None, names: list[str], prices: Prices) -> float | None:
    for name in names:
        for key in filter(prices.__contains__, (f"{provider}:{name}", name)):
            return _by_own_price(counts, prices[key])
    costs = (_by_list_price(counts, provider, name) for name in names)
    return next((cost for cost in costs if cost is not None), None)


def missing_price(provider: str, name: object, prices: Prices) -> str:
    """Why a budget could not be kept with this model, if so."""
    if cost_of(Counts(1, 1), provider, [str(name)], prices) is not None:
        return ""
    return f"the price of {one_line(str(name))} is unknown, and a budget needs it: use --prices"


def total(spends: Iterable[Spend]) -> Spend:
    """Of no calls, it is a known zero."""
    spends = list(spends)
    known = sum(spend.known_cost_usd for spend in spends)
    return Spend(
        usage=total_usage([s.usage if s.HasField("usage") else None for s in spends]),
        cost_usd=known if all(spend.HasField("cost_usd") for spend in spends) else None,
        known_cost_usd=known,
        estimated=any(spend.estimated for spend in spends),
        models=sorted({model for spend in spends for model in spend.models}),
    )


def all_spent_on(trial: Trial) -> Spend:
    """The cost of every party, its tries that broke off included."""
    own = Spend(known_cost_usd=trial.cost_usd + trial.abandoned_cost_usd)
    if trial.HasField("cost_usd"):
        own.cost_usd = own.known_cost_usd
    others = [trial.judge_spend, trial.tests.spend]
    others += [part.spend for each in trial.attempts for part in (each.build, each.tests)]
    return total([own, *(spend for spend in others if spend.models or spend.known_cost_usd)])


def total_usage(usages: list[Usage | None]) -> Usage | None:
    if any(usage is None for usage in usages):
        return None
    return Usage(**{kind: sum(getattr(usage, kind) for usage in usages) for kind in _TOKEN_KINDS})


def load_price_list() -> None:
    """It takes a moment, which must not fall into an agent's latency."""
    _ask_the_list(Counts(0, 0), "openai", "gpt-4o")


def _by_own_price(counts: Counts, price: Price) -> float:
    read = price.cache_read if price.HasField("cache_read") else price.input
    write = price.cache_write if price.HasField("cache_write") else price.input
    write_1h = price.cache_write_1h if price.HasField("cache_write_1h") else write
    return (
        counts.input * price.input
        + counts.cache_read * read
        + (counts.cache_write - counts.cache_write_1h) * write
        + counts.cache_write_1h * write_1h
        + counts.output * price.output
    ) / 1e6


def _by_list_price(counts: Counts, provider: str | None, name: str) -> float | None:
    # Some prices change with the time of day.
    if not (rates := _flat_rates(provider, name, int(time.time() // 60))):
        listed = _ask_the_list(counts, provider, name)
        return float(listed.total_price) if listed else None
    return float(rates[0] + sum(map(operator.mul, _disjoint(counts), rates[1:])))


def _disjoint(counts: Counts) -> tuple[int, ...]:
    brief = counts.cache_write - counts.cache_write_1h
    cached = counts.cache_read, brief, counts.cache_write_1h
    return counts.input, counts.output, *cached, counts.web_searches


@functools.lru_cache(maxsize=256)
def _flat_rates(provider: str | None, name: str, minute: int) -> list[Decimal]:
    """The price of a call, then of each count, unless it has tiers. The list is slow to ask."""
    from genai_prices.types import TieredPrices

    bare = _ask_the_list(Counts(0, 0), provider, name)
    if not bare or any(isinstance(each, TieredPrices) for each in vars(bare.model_price).values()):
        return []
    ones = (1, 0), (0, 1), (0, 0, 1), (0, 0, 0, 1), (0, 0, 0, 1, 1), (0, 0, 0, 0, 0, 1)
    found = [_ask_the_list(Counts(*one), provider, name) for one in ones]
    if not all(found):
        return []
    return [bare.total_price, *(each.total_price - bare.total_price for each in found if each)]


def _ask_the_list(counts: Counts, provider: str | None, name: str) -> "PriceCalculation | None":
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=counts.input + counts.cache_read + counts.cache_write,  # it wants them inside
        cache_read_tokens=counts.cache_read,
        cache_write_tokens=counts.cache_write,
        cache_write_1h_tokens=counts.cache_write_1h,
        output_tokens=counts.output,
        web_searches=counts.web_searches,
    )
    try:
        return genai_prices.calc_price(usage, name, provider_id=provider)
    except (LookupError, ValueError):
        return None
