"""Asks a model whether a criterion holds. Only a clear verdict counts, for or against."""

import asyncio
import hashlib
import json
import re
import string
import weakref
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import grpc

from proctor.display import one_line
from proctor.models.calls import Completion, complete, request_for
from proctor.models.providers import Provider, Providers
from proctor.models.spend import Prices
from proctor.rpc.patience import patiently
from proctor.rpc.status import calling
from proctor.v1.cache_pb2 import GetVerdictRequest, PutVerdictRequest, Verdict
from proctor.v1.cache_pb2_grpc import CacheServiceStub
from proctor.v1.model_pb2 import Model, Spend
from proctor.v1.suite_pb2 import Question

_PROMPTS = resources.files(__package__) / "prompts"
_SYSTEM = (_PROMPTS / "judge-system.txt").read_text()
_USER = string.Template((_PROMPTS / "judge-user.txt").read_text())
_EVIDENCE = string.Template((_PROMPTS / "judge-evidence.txt").read_text())
_SCHEMA = {
    "type": "object",
    "properties": {
        "reason": {"type": "string"},
        "verdict": {"type": "string", "enum": ["yes", "no"]},
    },
    "required": ["reason", "verdict"],
    "additionalProperties": False,
}
_TOKEN_LIMITS = 2048, 8192  # one for each try; reasoning counts against them
_TIMEOUT_SECONDS = 600
_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.S)


@dataclass
class Judgement:
    verdict: Verdict | None = None
    failure: str = ""  # why there is none
    spends: list[Spend] = field(default_factory=list)


class Judge:
    def __init__(self, providers: Providers, channel: grpc.aio.Channel, patience: float) -> None:
        self._providers, self._cache, self._patience = (
            providers,
            CacheServiceStub(channel),
            patience,
        )
        self._deciding: weakref.WeakValueDictionary[str, asyncio.Lock] = (
            weakref.WeakValueDictionary()
        )

    async def check(self, model: Model) -> None:
        await self._providers[model.provider].sdk()

    async def decide(
        self,
        model: Model,
        criterion: str,
        question: Question,
        answer: str,
        prices: Prices,
        evidence: str = "",
    ) -> Judgement:
        provider = self._providers[model.provider]
        prompt = _prompt(criterion, question, answer, evidence)
        requests = [_request(model, prompt, limit) for limit in _TOKEN_LIMITS]
        key = _digest(provider.base_url, requests)
        # Repeats often give one answer at one time. All but the first then find it in the cache.
        async with self._deciding.setdefault(key, asyncio.Lock()):
            return await self._decide(provider, key, requests, answer, prices)

    async def _decide(
        self,
        provider: Provider,
        key: str,
        requests: list[dict[str, Any]],
        answer: str,
        prices: Prices,
    ) -> Judgement:
        known = await self._ask_cache(self._cache.GetVerdict, GetVerdictRequest(key=key))
        if known.HasField("verdict"):
            return Judgement(known.verdict)
        judgement = Judgement()
        for request in requests:
            done = await complete(provider, request, prices, _TIMEOUT_SECONDS)
            judgement.spends += [*done.abandoned, done.spend]
            if done.failure:
                judgement.failure = f"the judge could not be asked: {done.failure}"
                break
            try:
                found = PutVerdictRequest(key=key, verdict=_read(done, answer))
            except ValueError as error:
                judgement.failure = f"the judge gave no verdict, twice: {error}"
            else:
                judgement.verdict = await self._ask_cache(self._cache.PutVerdict, found)
                break
        return judgement

    async def _ask_cache(self, method: Any, request: Any) -> Any:
        async def call() -> Any:
            with calling("the scheduler"):
                return await method(request)

        return await patiently(call, self._patience)


def _prompt(criterion: str, question: Question, answer: str, evidence: str) -> str:
    turns = [*((turn.role, turn.content) for turn in question.history), ("user", question.input)]
    conversation = "\n".join(f"{role}: {content}" for role, content in turns)
    fence = _digest(conversation, answer, evidence)[:16]  # no text can hold its own digest
    return _USER.substitute(
        fence=fence,
        conversation=conversation,
        answer=answer,
        criterion=criterion,
        evidence=evidence and _EVIDENCE.substitute(fence=fence, evidence=evidence),
    )


def _request(model: Model, prompt: str, token_limit: int) -> dict[str, Any]:
    request = request_for(model, _SYSTEM, [{"role": "user", "content": prompt}])
    if model.provider == "anthropic":
        shape = {"format": {"type": "json_schema", "schema": _SCHEMA}}
        return request | {"max_tokens": token_limit, "output_config": shape}
    schema = {"name": "verdict", "strict": True, "schema": _SCHEMA}
    return request | {
        "max_completion_tokens": token_limit,
        "response_format": {"type": "json_schema", "json_schema": schema},
    }


def _read(done: Completion, answer: str) -> Verdict:
    """The whole reply must be the verdict. One found somewhere in it may be the answer's own."""
    if done.cut_off:
        raise ValueError("its reply was cut off")
    text = done.text.strip()
    text = fenced[1].strip() if (fenced := _CODE_FENCE.fullmatch(text)) else text
    try:
        pairs = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        pairs = None
    reply = dict(pairs) if isinstance(pairs, tuple) else {}
    verdict, reason = str(reply.get("verdict")).lower(), reply.get("reason")
    if verdict not in ("yes", "no") or not isinstance(reason, str) or len(reply) != len(pairs):
        raise ValueError(f"its reply is unreadable: {one_line(text, limit=120) or '(empty)'}")
    if "".join(text.split()) in "".join(answer.split()):
        raise ValueError("it repeated a verdict that stands in the answer")
    return Verdict(holds=verdict == "yes", reason=one_line(reason, limit=1000))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
