"""Asks a model whether a criterion holds. Only a clear verdict counts, for or against."""

import asyncio
import contextlib
import hashlib
import json
import re
import string
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import grpc

from proctor.display import one_line
from proctor.messages import describe_stop
from proctor.models import preflight
from proctor.models.calls import Completion, Request, complete_as_json, request_for
from proctor.models.prices import Prices
from proctor.models.providers import Providers, chat
from proctor.models.providers.failures import OptionRefused, Rejected
from proctor.models.providers.provider import Provider
from proctor.scorer.verdicts import VerdictCache
from proctor.trajectories import reasoning
from proctor.v1.cache_pb2 import Verdict
from proctor.v1.model_pb2 import STOP_REASON_CUT_OFF, Model, Spend
from proctor.v1.preflight_pb2 import CheckModelRequest, ModelCheck
from proctor.v1.suite_pb2 import Question

_PROMPTS = resources.files(__package__) / "prompts"
_SYSTEM = (_PROMPTS / "judge-system.txt").read_text()
_USER = string.Template((_PROMPTS / "judge-user.txt").read_text())
_EVIDENCE = string.Template((_PROMPTS / "judge-evidence.txt").read_text())
_CONTEXT = string.Template((_PROMPTS / "judge-context.txt").read_text())
_ACTIONS = string.Template((_PROMPTS / "judge-actions.txt").read_text())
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
_LAST_TOKEN_LIMIT = 21_000  # for a third try, if the judge was still thinking at the second's
_TIMEOUT_SECONDS = 600
_CONTROL_ANSWERS = "I do not know.", "Yes, that is so.", "Please ask me something else."
_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.S)


@dataclass
class Judgement:
    verdict: Verdict | None = None
    failure: str = ""  # why there is no verdict
    may_be_the_answer: bool = False  # the answer may have caused the failure
    spends: list[Spend] = field(default_factory=list)


class Judge:
    def __init__(
        self, providers: Providers, channel: grpc.aio.Channel, retry_seconds: float
    ) -> None:
        self._providers, self._cache = providers, VerdictCache(channel, retry_seconds)
        self._deciding: weakref.WeakValueDictionary[str, asyncio.Lock] = (
            weakref.WeakValueDictionary()
        )

    async def check(self, model: Model) -> None:
        await self._providers[model.provider].ready()

    async def check_model(self, request: CheckModelRequest) -> ModelCheck:
        return await check_judge_model(request, self._providers)

    async def decide(
        self,
        model: Model,
        criterion: str,
        question: Question,
        answer: str,
        prices: Prices,
        evidence: str = "",
        context: str = "",
        actions: str = "",
    ) -> Judgement:
        provider = self._providers[model.provider]
        prompt = _prompt(criterion, question, answer, evidence, context, actions)
        limits = *_TOKEN_LIMITS, _LAST_TOKEN_LIMIT
        requests = (_request(provider, model, prompt, limit) for limit in limits)
        key = _cache_key(provider, model, prompt)
        # Repeats often give the same answer at once. With the lock, all but the first hit the
        # cache.
        async with self._deciding.setdefault(key, asyncio.Lock()):
            judgement = await self._decide(key, requests, answer, prices)
        # If judging fails on a harmless answer too, the fault is the judge's or the case's.
        for control in _CONTROL_ANSWERS:
            if judgement.may_be_the_answer:
                prompt = _prompt(criterion, question, control, "", context)
                request = _request(provider, model, prompt, _TOKEN_LIMITS[-1])
                done = await _ask(request, prices, _TIMEOUT_SECONDS)
                judgement.spends.append(done.all_spend)
                judgement.may_be_the_answer = _has_verdict(done, control)
        return judgement

    async def _decide(
        self, key: str, requests: Iterable[Request], answer: str, prices: Prices
    ) -> Judgement:
        if known := await self._cache.exchange(key):
            return Judgement(known)
        judgement = Judgement()
        for tries, request in enumerate(requests, start=1):
            done = await _ask(request, prices, _TIMEOUT_SECONDS)
            judgement.spends.append(done.all_spend)
            if done.failure:
                judgement.failure = f"the judge could not be asked: {done.failure}"
                is_rejected = isinstance(done.failure, Rejected)  # too long, say, or filtered
                is_option = isinstance(done.failure, OptionRefused)
                judgement.may_be_the_answer = is_rejected and not is_option
                break
            try:
                found = _read(done, answer)
            except ValueError as error:
                judgement.failure = f"the judge gave no verdict in {tries} tries: {error}"
                judgement.may_be_the_answer = True
            else:
                judgement.verdict = await self._cache.exchange(key, found)
                judgement.may_be_the_answer = False
                break
            needs_room = done.stop_reason == STOP_REASON_CUT_OFF and request.own_limit
            if tries == len(_TOKEN_LIMITS) and not needs_room:
                break
        return judgement


async def check_judge_model(request: CheckModelRequest, providers: Providers) -> ModelCheck:
    async def probe(provider: Provider, model: Model, prices: Prices) -> tuple[Completion, str]:
        question, answer = Question(input=f"{preflight.OPENING} Say hello."), "Hello!"
        prompt = _prompt("The answer is a greeting.", question, answer, "")
        asked = _request(provider, model, prompt, _TOKEN_LIMITS[0])
        done = await _ask(asked, prices, preflight.TIMEOUT_SECONDS)
        try:
            _read(done, answer)
        except ValueError as error:
            return done, f"it gave no verdict on a simple question: {error}"
        return done, ""

    return await preflight.check_model(request, providers, probe)


def _prompt(
    criterion: str,
    question: Question,
    answer: str,
    evidence: str,
    context: str = "",
    actions: str = "",
) -> str:
    turns = [*((turn.role, turn.content) for turn in question.history), ("user", question.input)]
    opening = [("system", question.system)] if question.system else []
    conversation = "\n".join(f"{role}: {content}" for role, content in [*opening, *turns])
    # No text can contain its own digest, so none can forge the delimiter. Empty parts that were
    # added later are left out of the digest, so that stored verdicts keep their keys.
    delimiter = _digest(conversation, answer, evidence, *filter(None, [context, actions]))[:16]
    return _USER.substitute(
        delimiter=delimiter,
        conversation=conversation,
        answer=answer,
        criterion=criterion,
        context=context and _CONTEXT.substitute(delimiter=delimiter, context=context),
        actions=actions and _ACTIONS.substitute(delimiter=delimiter, actions=actions),
        evidence=evidence and _EVIDENCE.substitute(delimiter=delimiter, evidence=evidence),
    )


def _request(provider: Provider, model: Model, prompt: str, token_limit: int) -> Request:
    return request_for(provider, model, _SYSTEM, [{"role": "user", "content": prompt}], token_limit)


async def _ask(request: Request, prices: Prices, timeout: float) -> Completion:
    return await complete_as_json(request, "verdict", _SCHEMA, prices, timeout)


def _cache_key(provider: Provider, model: Model, prompt: str) -> str:
    """A digest of the server's URL and of everything that is sent to the judge.

    Stored verdicts have this key, so it must not change. That is why it leaves out the third try,
    and builds the requests as Chat Completions if the model may be asked in either format.
    """
    if provider.endpoint.is_api_open:
        model = Model(name=model.name, options_json=model.options_json, api=chat.NAME)
    requests = [_request(provider, model, prompt, limit) for limit in _TOKEN_LIMITS]
    schema = requests[0].api.json_options("verdict", _SCHEMA)[0]
    bodies = [request.with_options(schema).body for request in requests]
    return _digest(provider.endpoint.base_url, bodies)


def _read(done: Completion, answer: str) -> Verdict:
    """The whole reply must be the verdict, since an embedded one may be quoted from the answer."""
    if done.stop_reason:
        raise ValueError(describe_stop(done.stop_reason).replace("the answer", "its reply"))
    text, pairs = _without_reasoning(done.text)
    reply = dict(pairs) if isinstance(pairs, tuple) else {}
    verdict, reason = str(reply.get("verdict")).lower(), reply.get("reason")
    if verdict not in ("yes", "no") or not isinstance(reason, str) or len(reply) != len(pairs):
        raise ValueError(f"its reply is unreadable: {one_line(text, limit=120) or '(empty)'}")
    if "{" in answer and "".join(text.split()) in "".join(answer.split()):
        raise ValueError("it repeated a verdict that appears in the answer")
    return Verdict(holds=verdict == "yes", reason=one_line(reason, limit=1000))


def _has_verdict(done: Completion, answer: str) -> bool:
    try:
        _read(done, answer)
    except ValueError:
        return False
    return True


def _without_reasoning(reply: str) -> tuple[str, Any]:
    """Returns the JSON in a reply, as text and as key-value pairs.

    Some models leave out `<think>`, and both the reasoning and the reason may mention `</think>`.
    """
    after_tag = reply.partition("</think>")[2], reply.rpartition("</think>")[2]
    for text in reply, *after_tag, reasoning.split(reply)[1]:
        text = text.strip()
        text = fenced[1].strip() if (fenced := _CODE_FENCE.fullmatch(text)) else text
        with contextlib.suppress(ValueError, RecursionError):
            return text, json.loads(text, object_pairs_hook=tuple)
    return text, None


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
