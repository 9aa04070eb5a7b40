"""Estimates how much of the budget to reserve before a model call."""

import contextlib
import functools
import json

from proctor.errors import Misconfigured
from proctor.models import account
from proctor.models.documents import Json, dig
from proctor.models.prices import Prices, Seller, missing_price, priced, tier_of
from proctor.models.providers.api import Api
from proctor.models.providers.provider import Provider
from proctor.models.replies import Reply
from proctor.models.usage import Counts

_BYTES_PER_TOKEN = 2  # prose has about four
_UNLIMITED_TOKENS = 32_768
_LIMITED_TOKENS = 8192  # a minimum, since some servers do not count reasoning against a limit
_TRUSTED_AFTER_CALLS = 4
# An agent may write any number into its request, but no provider would serve more than these.
_MAX_TOKENS, _MAX_REPLIES = 400_000, 128


def reserve_call(
    provider: Provider, api: Api, request: Json, prices: Prices
) -> contextlib.AbstractAsyncContextManager[account.Reservation]:
    """Raises Misconfigured if the run has a budget, and the call's price is unknown."""
    seller, payee = provider.endpoint.seller, f"{provider.name}:{dig(request, 'model')}"
    if not account.has_budget():
        return account.reserve(payee, lambda _: 0)
    if problem := missing_price(seller, request, prices):
        raise Misconfigured(problem)
    return account.reserve(payee, estimate_for(seller, api, request, prices))


def estimate_for(seller: Seller, api: Api, request: Json, prices: Prices) -> account.Estimate:
    """Estimates the cost if no input is read from a cache, and each reply reaches its token limit.

    The allowance for output beyond that limit shrinks as finished calls show the real cost.
    """
    input_tokens = len(json.dumps(request)) // _BYTES_PER_TOKEN
    limit = max(_count(request.get(key), _MAX_TOKENS) for key in api.LIMITS)
    assumed = _LIMITED_TOKENS if limit else _UNLIMITED_TOKENS
    names, tier = [str(request.get("model"))], tier_of(request)
    replies = _count(request.get("n"), _MAX_REPLIES)

    @functools.cache
    def cost(divisor: int) -> float:
        output = max(limit, assumed // divisor) * (replies or 1)
        cases = (
            Counts(input_tokens, output),
            Counts(0, output, cache_write=input_tokens, cache_write_1h=input_tokens),
        )
        return max(priced(counts, seller, names, prices, tier).known_cost_usd for counts in cases)

    return lambda finished: cost(min(max(finished, 1), _TRUSTED_AFTER_CALLS))


def ending_of(reply: Reply, request: Json, is_cancelled: bool) -> account.Ending:
    """Classifies a call that was cut off by a cancelled run, a time limit or its agent's exit."""
    if reply.content.has_output:
        return account.Ending.SEEN
    is_stopped = is_cancelled or request.get("stream")
    return account.Ending.STOPPED if is_stopped else account.Ending.ABANDONED


def _count(value: object, maximum: int) -> int:
    return int(min(value, maximum)) if isinstance(value, int | float) and value >= 1 else 0
