"""One model call, timed and metered."""

import asyncio
import contextlib
import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from proctor import shortages
from proctor.errors import BudgetSpent, Misconfigured
from proctor.models.documents import Json
from proctor.models.prices import Prices
from proctor.models.providers.api import Api, Turn
from proctor.models.providers.failures import JsonRefused, Rejected
from proctor.models.providers.provider import Provider, chunks
from proctor.models.replies import Reply
from proctor.models.reservations import ending_of, reserve_call
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.models.tracing import model_span, record_spend
from proctor.tasks import uninterrupted
from proctor.v1.model_pb2 import STOP_REASON_UNSPECIFIED, Model, Spend, StopReason
from proctor_supervisor import awake


@dataclass(frozen=True)
class Request:
    provider: Provider
    api: Api
    body: Json
    own_limit: int = 0  # the token limit, if Proctor chose it and not the user

    def with_options(self, options: Json) -> "Request":
        """Adds options. An object such as `output_config` is merged with the user's own."""
        body = self.body.copy()
        for key, value in options.items():
            both_objects = isinstance(value, dict) and isinstance(body.get(key), dict)
            body[key] = body[key] | value if both_objects else value
        return dataclasses.replace(self, body=body)


@dataclass
class Completion:
    text: str = ""
    stop_reason: StopReason.ValueType = STOP_REASON_UNSPECIFIED
    events: list[Json] = field(default_factory=list)
    failure: Exception | None = None  # why there is no text; never the model's own fault
    seconds: float = 0
    first_token_seconds: float | None = None  # known only for a stream
    spend: Spend = field(default_factory=lambda: total([]))
    abandoned: list[Spend] = field(default_factory=list)

    @property
    def all_spend(self) -> Spend:
        return total([*self.abandoned, self.spend])


class TooSlow(Exception):
    pass


def request_for(
    provider: Provider, model: Model, system: str, turns: Sequence[Turn], token_limit: int = 0
) -> Request:
    """A token limit in the model's options overrides `token_limit`."""
    api, options = provider.api_for(model), json.loads(model.options_json or "{}")
    body, own_limit = api.request(model.name, system, turns) | options, 0
    if options.keys().isdisjoint(api.LIMITS):
        key = provider.endpoint.limit_option or api.LIMITS[0]
        if own_limit := token_limit or body.get(key, 0):
            body[key] = own_limit
    if body.get("stream"):
        body |= api.stream_options(body)
    return Request(provider, api, body, own_limit)


async def complete(
    request: Request, prices: Prices, timeout: float, clock: awake.StoppableClock | None = None
) -> Completion:
    """Raises Misconfigured for a failure that would affect every other call too.

    The `clock` is stopped while the call waits for room in the budget.
    """
    provider, completion = request.provider, Completion()
    await provider.ready()

    async def cut_off(reply: Reply, is_cancelled: bool) -> None:
        reservation.ending = ending_of(reply, request.body, is_cancelled)
        completion.abandoned.append(await reply.spend(prices))

    async def attempt() -> None:
        async with shortages.reserve_call_files():
            await ask()

    async def ask() -> None:
        reply, started = Reply(provider, request.api, request.body), awake.now()
        try:
            async with awake.timeout(timeout):
                first_token_at = await _receive(request, reply)
        except TimeoutError:
            await cut_off(reply, is_cancelled=False)
            model = f"{provider.name}:{request.body['model']}"
            raise TooSlow(f"{model} gave no whole answer in {timeout:g} s") from None
        except asyncio.CancelledError:
            await uninterrupted(cut_off(reply, is_cancelled=True))
            raise
        seconds = awake.now() - started
        if failure := reply.failure():
            completion.abandoned.append(await reply.spend(prices))
            raise failure
        completion.text, completion.stop_reason = reply.text, reply.content.stop_reason
        completion.events = reply.events
        completion.first_token_seconds = first_token_at and first_token_at - started
        completion.seconds, completion.spend = seconds, await reply.spend(prices)

    with model_span(provider, request.body) as span:
        try:
            async with contextlib.AsyncExitStack() as stack:
                reserving = reserve_call(provider, request.api, request.body, prices)
                with clock.stopped() if clock else contextlib.nullcontext():
                    reservation = await stack.enter_async_context(reserving)
                try:
                    await provider.limit.call(attempt)
                    reservation.is_answered = True
                finally:
                    reservation.spends = [*completion.abandoned, completion.spend]
        except (TooSlow, Outage, Rejected, BudgetSpent) as error:
            completion.failure = error
            span.fail(error)
        record_spend(span, completion.spend)
    return completion


async def complete_as_json(
    request: Request, name: str, schema: Json, prices: Prices, timeout: float
) -> Completion:
    """Asks for JSON in the strictest way that the server accepts. The prompt must also ask."""
    refusals, model = request.provider.json_refusals, (request.body["model"], request.api.NAME)
    for number, options in enumerate(request.api.json_options(name, schema)):
        if number >= refusals.get(model, 0):
            try:
                return await complete(request.with_options(options), prices, timeout)
            except JsonRefused:
                refusals[model] = max(number + 1, refusals.get(model, 0))
    return await complete(request, prices, timeout)


async def _receive(request: Request, reply: Reply) -> float | None:
    """Returns when the first text of a stream arrived."""
    provider, first_token_at = request.provider, None
    async with contextlib.aclosing(await provider.post(request.api.PATH, request.body)) as response:
        if not response.is_success:
            raise provider.refusal(response, request.body)
        kind = response.headers.get("content-type", "")
        if "html" in kind:
            raise Misconfigured(f"{provider.endpoint.url_setting} leads to a web page, not an API")
        reply.is_stream = "event-stream" in kind
        async for data in chunks(response):
            reply.feed(data or b"")
            if first_token_at is None and any(reply.content.answer):
                first_token_at = awake.now()
    reply.finish()
    return first_token_at
