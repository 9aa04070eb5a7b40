"""Prices one call, using the user's own prices or the list in genai-prices."""

import dataclasses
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
BY_MODEL = "*"  # as a seller: infer the provider from the model's name
_STANDARD_TIERS = "auto", "default", "standard", "standard_only", "on_demand"


class Seller(NamedTuple):
    """The provider that bills for a call."""

    names: tuple[str, ...] = ()  # Proctor's names for it, under which the user may give a price
    url: str = ""  # if the price list knows this host, that host's prices apply
    listed_as: str = BY_MODEL  # otherwise this provider's list prices apply; empty for none


def priced(
    counts: Counts,
    seller: Seller,
    names: Iterable[str],
    prices: Prices,
    tier: Tier = (),
    billed_usd: float | None = None,
) -> Spend:
    """`names` are the model's names: first the one in the reply, then the one in the request."""
    names = [one_line(name) for name in names if name]
    usage = Usage(
        input_tokens=counts.input,
        cache_read_tokens=counts.cache_read,
        cache_write_tokens=counts.cache_write,
        output_tokens=counts.output,
    )
    if (cost := _by_own_price(counts, seller, names, prices)) is None and billed_usd is not None:
        return Spend(usage=usage, cost_usd=billed_usd, known_cost_usd=billed_usd, models=names[:1])
    rates = _rates(seller, names, tier) if cost is None or counts.web_searches else None
    is_exact = not counts.is_partial
    if cost is None and rates:
        cost = rates.for_tokens(counts)
        # Usage summed over several calls does not show which of them paid long-input rates.
        is_exact &= not (counts.is_sum and rates.is_long(counts))
    searches = counts.web_searches * float(rates.search if rates else 0)
    is_exact &= bool(searches or not counts.web_searches)
    known = (cost or 0) + searches  # a budget counts this, even if the full cost is unknown
    return Spend(
        usage=None if counts.is_partial else usage,
        cost_usd=known if is_exact and cost is not None else None,
        known_cost_usd=known,
        models=names[:1],
    )


def tier_of(*documents: Any) -> Tier:
    """Takes the tier from the first document that names one, so pass a reply before its request."""
    named = {
        key: next(filter(None, (dig(each, key) for each in documents)), "standard")
        for key in ("service_tier", "speed")
    }
    return tuple((key, str(value)) for key, value in named.items() if value not in _STANDARD_TIERS)


def billed(seller: Seller, usage: Any) -> float | None:
    """The cost that OpenRouter reports, since its price depends on how it routed the call."""
    if dig(usage, "cost") is None or _list_of(seller) != "openrouter":
        return None
    parts = [usage["cost"]]
    if usage.get("is_byok"):  # with the user's own key, `cost` is only OpenRouter's fee
        parts.append(dig(usage, "cost_details", "upstream_inference_cost"))
    are_amounts = all(type(part) in (int, float) and 0 <= part < math.inf for part in parts)
    return sum(parts) if are_amounts else None


def missing_price(seller: Seller, request: Any, prices: Prices) -> str:
    """Returns an error message if the request's price is unknown, or else an empty string."""
    name, tier = str(dig(request, "model")), tier_of(request)
    if priced(Counts(1, 1), seller, [name], prices, tier).HasField("cost_usd"):
        return ""
    what = one_line(name + "".join(f" with {key} {value}" for key, value in tier))
    return f"the price of {what} is unknown, and a budget needs it: use --prices"


def load_price_list() -> None:
    """Loads the price list in advance, so that the delay does not count as an agent's latency."""
    _look_up_price(Counts(0, 0), "openai", "")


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


class _Rates(NamedTuple):
    """A model's list prices, cached because lookups in the price list are slow."""

    listing: tuple[str, str, Tier]
    call: Decimal
    tokens: list[Decimal]  # in the order of `_disjoint`
    search: Decimal
    long_input: float  # the input size at which long-input rates begin

    def is_long(self, counts: Counts) -> bool:
        return counts.input + counts.cache_read + counts.cache_write >= self.long_input

    def for_tokens(self, counts: Counts) -> float | None:
        if self.is_long(counts) and not counts.is_sum:
            listed = _look_up_price(dataclasses.replace(counts, web_searches=0), *self.listing)
            return float(listed.total_price) if listed else None
        return float(self.call + sum(map(operator.mul, _disjoint(counts), self.tokens)))


def _disjoint(counts: Counts) -> tuple[int, ...]:
    brief = counts.cache_write - counts.cache_write_1h
    return counts.input, counts.output, counts.cache_read, brief, counts.cache_write_1h


def _rates(seller: Seller, names: list[str], tier: Tier) -> _Rates | None:
    """Returns the rates for the first of the names that the price list knows."""
    minute = int(time.time() // 60)  # some prices change with the time of day
    found = (_rates_at(_list_of(seller), name, tier, minute) for name in names)
    return next(filter(None, found), None)


@functools.lru_cache(maxsize=256)
def _rates_at(seller: str, name: str, tier: Tier, minute: int) -> _Rates | None:
    ones = (1, 0), (0, 1), (0, 0, 1), (0, 0, 0, 1), (0, 0, 0, 1, 1), (0, 0, 0, 0, 0, 1)
    bare, *found = (_look_up_price(Counts(*one), seller, name, tier) for one in ((0, 0), *ones))
    if not (bare and all(found)):
        return None
    prices = vars(bare.model_price).values()
    starts = [step.start for price in prices for step in getattr(price, "tiers", ())]
    *tokens, search = [each.total_price - bare.total_price for each in found if each]
    long_input = min(starts, default=math.inf)
    return _Rates((seller, name, tier), bare.total_price, tokens, search, long_input)


def _look_up_price(
    counts: Counts, seller: str, name: str, tier: Tier = ()
) -> "PriceCalculation | None":
    import genai_prices

    usage = genai_prices.Usage(
        # Cached tokens included.
        input_tokens=counts.input + counts.cache_read + counts.cache_write,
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
    # For an unknown tier the list falls back to the standard price, which would be wrong.
    is_own = bool(tier) and any(listed.model is model for model in listed.provider.models)
    variants = listed.model.price_variants if is_own else None
    known = {pair for variant in variants or () for pair in variant.when.items()}
    return listed if known.issuperset(tier) else None
