"""One model call through the provider's own SDK, timed and metered."""

import asyncio
import contextlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from proctor.display import one_line, with_cause
from proctor.errors import Misconfigured
from proctor.models.providers import Provider, Rejected
from proctor.models.replies import Reply
from proctor.models.retries import Outage
from proctor.models.spend import Prices
from proctor.v1.model_pb2 import Model, Spend, Usage

Message = dict[str, str]
_ANTHROPIC_MAX_TOKENS = 8192  # it insists on a limit
_NOTHING = "[empty message]"  # and on some text in each turn


@dataclass
class Completion:
    text: str = ""
    cut_off: bool = False
    events: list[dict[str, Any]] = field(default_factory=list)
    is_outage: bool = False
    failure: str = ""  # why there is no text; never the model's own fault
    seconds: float = 0
    spend: Spend = field(default_factory=lambda: Spend(usage=Usage(), cost_usd=0))
    abandoned: list[Spend] = field(default_factory=list)


class _TooSlow(Exception):
    pass


def request_for(model: Model, system: str, messages: Sequence[Message]) -> dict[str, Any]:
    request: dict[str, Any] = {"model": model.name}
    if model.provider == "anthropic":
        request["max_tokens"] = _ANTHROPIC_MAX_TOKENS
        request["messages"] = [
            turn if turn["content"].strip() else {**turn, "content": _NOTHING} for turn in messages
        ]
        request |= {"system": system} if system else {}
    else:
        request["messages"] = [{"role": "system", "content": system}] * bool(system) + [*messages]
    request |= json.loads(model.options_json or "{}")
    if model.provider == "openai" and request.get("stream"):
        request["stream_options"] = {"include_usage": True}
    return request


async def complete(
    provider: Provider, request: dict[str, Any], prices: Prices, timeout: float
) -> Completion:
    """Raises Misconfigured for a failure that every other call would meet too."""
    sdk = await provider.sdk()
    completion = Completion()

    async def attempt() -> None:
        reply, started = Reply(provider.name, request), time.perf_counter()
        try:
            async with asyncio.timeout(timeout):
                await _receive(provider, sdk, request, reply)
        except TimeoutError:
            completion.abandoned.append(await reply.spend(prices))
            raise _TooSlow(f"gave no whole answer in {timeout:g} s") from None
        seconds = time.perf_counter() - started
        if reply.fault:
            completion.abandoned.append(await reply.spend(prices))
            raise Outage(f"{provider.name}:{request['model']}: {one_line(reply.fault)}")
        completion.text, completion.cut_off = reply.text, reply.cut_off
        completion.events = reply.events
        completion.seconds, completion.spend = seconds, await reply.spend(prices)

    try:
        await provider.limit.call(attempt)
    except _TooSlow as error:
        completion.failure = f"{provider.name}:{request['model']} {error}"
    except (Outage, Rejected) as error:
        completion.failure, completion.is_outage = str(error), isinstance(error, Outage)
    return completion


async def _receive(provider: Provider, sdk: Any, request: dict[str, Any], reply: Reply) -> None:
    import httpx2  # the SDKs' transport

    try:
        async with contextlib.aclosing(await provider.post(sdk, request)) as response:
            kind = response.headers.get("content-type", "")
            if "html" in kind:
                raise Misconfigured(
                    f"{provider.name.upper()}_BASE_URL leads to a web page, not an API"
                )
            reply.is_stream = "event-stream" in kind
            async for data in response.aiter_bytes():
                reply.feed(data)
    except Exception as error:
        # The two SDKs' errors have one shape, and no class in common.
        if isinstance(refusal := getattr(error, "response", None), httpx2.Response):
            failure = provider.failure(
                refusal.status_code, refusal.headers, refusal.content, request
            )
            raise failure from error
        cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__
        if not isinstance(cause, httpx2.HTTPError | OSError):
            raise
        if not reply.has_begun:
            raise Outage(
                with_cause(f"cannot reach {provider.name}", one_line(str(cause)))
            ) from error
    reply.finish()
