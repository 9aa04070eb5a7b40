"""What a provider's error means: stop the run, try again, or give up on this one request."""

import json
import re
from collections.abc import Mapping
from typing import Any

from proctor.display import one_line
from proctor.errors import Misconfigured
from proctor.models.documents import dig, objects, parsed
from proctor.models.providers.endpoints import Endpoint
from proctor.models.retries import Outage


class Rejected(Exception):
    """The provider refuses this one request, for example because it is too long."""


class Filtered(Rejected):
    """The provider's content filter blocked this request."""


class OptionRefused(Rejected):
    """The error blames an option, so every request with that option will probably be refused."""


class OptionMentioned(Rejected):
    """The error names an option, which may be wrong or just a limit that this one reply hit."""


class AccountLimit(Misconfigured):
    """The account has no money left, or has reached its spend limit."""


class WrongApi(Misconfigured):
    """The model needs the provider's other wire format for this request."""


class JsonRefused(Misconfigured):
    """The server does not support this way of asking for JSON."""


_ACCOUNT_LIMIT = re.compile(
    r"insufficient_quota|credit balance is too low|billing_(error|hard_limit|not_active)|"
    r"budget_exceeded|spend_limit_(reached|exceeded)|"
    r"reached your (specified )?(workspace )?API usage limits",
    re.I,
)
_WRONG_KEY = re.compile(r"API_KEY_INVALID|(valid|incorrect) api.key|api key (not valid|exp)", re.I)
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|(invalid|unknown) model|not a valid model|"
    r"model:?( \S+)?( is| was| does)? not (found|exist)",
    re.I,
)
_OTHER_API = re.compile(r"(use|only supported in) /?v1/responses|supported with the Responses API")
_JSON_FORMAT = re.compile(r"response_format|json_schema|output_config|text\.format|structured.out")
_TOO_LONG = re.compile(r"context[ _](length|size|window|limit)|too long|at least 1, got -", re.I)
_NO_PICTURES = re.compile(r"image[ _](input|url)", re.I)
_POLICY = re.compile(r"moderation|content.?filter|invalid_prompt|_policy", re.I)
_IN_CONVERSATION = re.compile(r"\b(messages|input|contents)(\.\d|\[\d)")
_CONVERSATION_KEYS = {"messages", "input", "system", "instructions", "previous_response_id"}
# An error inside a reply has no HTTP status, so one is inferred from its code or type.
_STATUSES = {
    429: re.compile(r"rate_limit|too_many_requests|RESOURCE_EXHAUSTED"),
    401: re.compile(r"authentication_error|permission_error|invalid_api_key"),
    404: re.compile(r"not_found_error|model_not_found"),
    400: re.compile(r"invalid_|image|_policy|content_filter|context_|too_large"),
}


def failure(
    endpoint: Endpoint,
    request: Any,
    body: Any,
    status: int = 0,
    headers: Mapping[str, str] | None = None,
    url: str = "",
) -> Exception:
    """Classifies an error as Misconfigured, Outage or Rejected. `body` is JSON or text.

    `status` is 0 for an error that came inside a reply whose status was 200.
    """
    error = _error_in(body)
    message = str(dig(error, "message") or dig(error, "detail") or error or "")
    codes = json.dumps([dig(error, key) for key in ("code", "type", "status", "details")])
    how = f"answered {status}" if status else "failed in its reply"
    description = (
        f"{endpoint.name}:{dig(request, 'model')} {how}: {one_line(message)}".removesuffix(": ")
    )
    status, words = status or _status_of(error, codes), f"{codes} {message}"
    param = re.split(r"[.\[]", str(dig(error, "param") or ""))[0]

    if status == 402 or _ACCOUNT_LIMIT.search(words):
        return AccountLimit(description)
    if (status in (400, 413) and _TOO_LONG.search(words)) or _NO_PICTURES.search(message):
        return Rejected(description)
    if status in (408, 409, 429) or status >= 500:
        return Outage(description, status, headers)
    if _OTHER_API.search(message):
        return WrongApi(description)
    if _POLICY.search(words):
        return Filtered(description)
    if param in _CONVERSATION_KEYS or _IN_CONVERSATION.search(message):
        return Rejected(description)
    if status in (401, 403) or _WRONG_KEY.search(words):
        return Misconfigured(
            _with_advice(description, f"Check {endpoint.key_variable or 'the credentials'}")
        )
    if status in (404, 405) or status < 400 or _NO_SUCH_MODEL.search(words):
        advice = f"Check the model's name, and {endpoint.url_setting}"
        return Misconfigured(
            _with_advice(description, f"{advice}: the call went to {url}" if url else advice)
        )
    # Later in a conversation the options cannot be the cause, since they were accepted before.
    if not _has_history(request):
        if _JSON_FORMAT.search(f"{dig(error, 'param')} {message}".lower()):
            return JsonRefused(description)
        # Anthropic has no `param`, and begins its message with the option's path.
        if _options(request) & {param, *re.findall(r"^(\w+)[\w.]*:", message)}:
            return OptionRefused(description)
        if _options(request) & {*re.findall(r"\w+", message)}:
            return OptionMentioned(description)
    return Rejected(description)


def is_account_limit(error: BaseException) -> bool:
    """Whether a provider's SDK said that the account can spend no more.

    A framework wraps the SDK's error in one of its own, or in a group.
    """
    errors = [error]
    for each in errors:
        packages = {kind.__module__.partition(".")[0] for kind in type(each).__mro__}
        words = f"{each} {getattr(each, 'body', '')}" if packages & {"openai", "anthropic"} else ""
        if _ACCOUNT_LIMIT.search(words):
            return True
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        errors += [e for e in (each.__cause__, each.__context__, *members) if e and e not in errors]
    return False


def names_account_limit(text: str) -> bool:
    return bool(_ACCOUNT_LIMIT.search(text))


def _error_in(body: Any) -> Any:
    body = dig(body, 0) or body  # Gemini wraps the error in a list
    error = dig(body, "error") or body
    # OpenRouter's own message says only that the model's host failed. `raw` has the cause.
    if isinstance(raw := dig(error, "metadata", "raw"), str):
        inner = _error_in(parsed(raw))
        return error | (inner if isinstance(inner, dict) else {"message": raw})
    return error


def _status_of(error: Any, codes: str) -> int:
    if type(code := dig(error, "code")) is int and 400 <= code < 600:
        return code
    return next((status for status, words in _STATUSES.items() if words.search(codes)), 500)


def _with_advice(description: str, advice: str) -> str:
    return f"{description.removesuffix('.')}. {advice}."


def _has_history(request: Any) -> bool:
    turns = objects(dig(request, "messages") or dig(request, "input"))
    return bool(dig(request, "previous_response_id")) or any(
        turn.get("role") == "assistant" or "call_id" in turn for turn in turns
    )


def _options(request: Any) -> set[str]:
    keys = set(request if isinstance(request, dict) else ())
    return keys - {"model", "stream", *_CONVERSATION_KEYS}
