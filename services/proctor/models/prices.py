"""Prices one call: by the user's own prices, or by the list that genai-prices carries."""

import functools
import math
import operator
import time
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from proctor.display import one_line
from proctor.models.documents import dig
from proctor.models.usage import Counts
from proctor.v1.model_pb2 import Price, Spend, Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

Prices = Mapping[str, Price]
Tier = tuple[tuple[str, str], ...]  # such as (("service_tier", "flex"),); empty for the standard
BY_MODEL = "*"  # as a seller: whoever the model's name points to
_STANDARD_TIERS = "auto", "default", "standard", "standard_only", "on_demand"


class Seller(NamedTuple):
    """Who sends the bill."""

    names: tuple[str, ...] = ()  # Proctor's, under which the user may give a price
    url: str = ""  # if the list knows this host, its prices apply
    listed_as: str = BY_MODEL  # or else these; empty for none


def priced(
    counts: Counts,
    seller: Seller,
    names: Iterable[str],
    prices: Prices,
    tier: Tier = (),
    billed_usd: float | None = None,
) -> Spend:
    """`names` are what the model is called: by the provider in its reply, then by the caller."""
    names = [one_line(name) for name in names if name]
    usage = Usage(
        input_tokens=counts.input,
        cache_read_tokens=counts.cache_read,
        cache_write_tokens=counts.cache_write,
        output_tokens=counts.output,
    )
    cost = _by_own_price(counts, seller, names, prices)
    cost = billed_usd if cost is None else cost
    for name in names:
        if cost is None:
            cost = _by_list_price(counts, _list_of(seller), name, tier)
    return Spend(usage=usage, cost_usd=cost, known_cost_usd=cost or 0, models=names[:1])


def tier_of(*documents: Any) -> Tier:
    """Goes by the first document that names one. A reply knows better than its request."""
    named = {
        key: next(filter(None, (dig(each, key) for each in documents)), "standard")
        for key in ("service_tier", "speed")
    }
    return tuple((key, str(value)) for key, value in named.items() if value not in _STANDARD_TIERS)


def billed(seller: Seller, usage: Any) -> float | None:
    """OpenRouter says what it charged, which depends on where it sent the call."""
    if dig(usage, "cost") is None or _list_of(seller) != "openrouter":
        return None
    parts = [usage["cost"]]
    if usage.get("is_byok"):  # then that is only its fee
        parts.append(dig(usage, "cost_details", "upstream_inference_cost"))
    are_amounts = all(type(part) in (int, float) and 0 <= part < math.inf for part in parts)
    return sum(parts) if are_amounts else None


def missing_price(seller: Seller, request: Any, prices: Prices) -> str:
    """Why a budget could not be kept with such requests, if so."""
    name, tier = str(dig(request, "model")), tier_of(request)
    if priced(Counts(1, 1), seller, [name], prices, tier).HasField("cost_usd"):
        return ""
    what = one_line(name + "".join(f" with {key} {value}" for key, value in tier))
    return f"the price of {what} is unknown, and a budget needs it: use --prices"


def load_price_list() -> None:
    """It takes a moment, which must not fall into an agent's latency."""
    _ask_the_list(Counts(0, 0), "openai", "")


def _by_own_price(counts: Counts, seller: Seller, names: list[str], prices: Prices) -> float | None:
    prefixes = [*(f"{provider}:" for provider in seller.names), ""]
    keys = (prefix + name for name in names for prefix in prefixes)
    if (key := next(filter(prices.__contains__, keys), None)) is None:
        return None
    price = prices[key]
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


@functools.lru_cache(maxsize=64)
def _list_of(seller: Seller) -> str:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider(None, None, seller.url).id
    except LookupError:
        return seller.listed_as


def _by_list_price(counts: Counts, seller: str, name: str, tier: Tier = ()) -> float | None:
    # Some prices change with the time of day.
    rates, most_input = _flat_rates(seller, name, tier, int(time.time() // 60))
    if counts.input + counts.cache_read + counts.cache_write >= most_input:
        # A sum does not say which of its calls were that long, if any.
        listed = None if counts.is_sum else _ask_the_list(counts, seller, name, tier)
        return float(listed.total_price) if listed else None
    return float(rates[0] + sum(map(operator.mul, _disjoint(counts), rates[1:])))


def _disjoint(counts: Counts) -> tuple[int, ...]:
    brief = counts.cache_write - counts.cache_write_1h
    cached = counts.cache_read, brief, counts.cache_write_1h
    return counts.input, counts.output, *cached, counts.web_searches


@functools.lru_cache(maxsize=256)
def _flat_rates(seller: str, name: str, tier: Tier, minute: int) -> tuple[list[Decimal], float]:
    """The price of a call, then of each count, and the input from which other rates apply.

    The list is slow to ask, so it is asked once for these.
    """
    ones = (1, 0), (0, 1), (0, 0, 1), (0, 0, 0, 1), (0, 0, 0, 1, 1), (0, 0, 0, 0, 0, 1)
    bare, *found = (_ask_the_list(Counts(*one), seller, name, tier) for one in ((0, 0), *ones))
    if not (bare and all(found)):
        return [], 0
    prices = vars(bare.model_price).values()
    starts = [step.start for price in prices for step in getattr(price, "tiers", ())]
    rates = [each.total_price - bare.total_price for each in found if each]
    return [bare.total_price, *rates], min(starts, default=math.inf)


def _ask_the_list(
    counts: Counts, seller: str, name: str, tier: Tier = ()
) -> "PriceCalculation | None":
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
        listed = genai_prices.calc_price(
            usage,
            name,
            provider_id=None if seller == BY_MODEL else seller,
            price_context=dict(tier),
        )
    except (LookupError, ValueError):
        return None
    # For a tier that it does not know, the list would give the standard price.
    is_own = bool(tier) and any(listed.model is model for model in listed.provider.models)
    variants = listed.model.price_variants if is_own else None
    known = {pair for variant in variants or () for pair in variant.when.items()}
    return listed if known.issuperset(tier) else None
