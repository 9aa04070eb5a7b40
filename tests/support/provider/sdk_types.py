"""Holds JSON against an SDK's request types, which the SDKs themselves never do."""

import collections.abc
import functools
import types
import typing

import typing_extensions as ext


@functools.cache
def request_types():
    """The SDKs take seconds to import, so only the tests that have a provider do it."""
    from anthropic.types import message_count_tokens_params, message_create_params
    from anthropic.types.beta import message_count_tokens_params as beta_count_tokens_params
    from anthropic.types.beta import message_create_params as beta_create_params
    from openai.types.chat import completion_create_params
    from openai.types.responses import response_compact_params, response_create_params

    return {
        "chat": completion_create_params.CompletionCreateParams,
        "responses": response_create_params.ResponseCreateParams,
        "compact": response_compact_params.ResponseCompactParams,
        "messages": message_create_params.MessageCreateParams,
        "count_tokens": message_count_tokens_params.MessageCountTokensParams,
        "beta messages": beta_create_params.MessageCreateParams,
        "beta count_tokens": beta_count_tokens_params.MessageCountTokensParams,
    }


def misfit(value, kind, path="", *, closed=True):
    """Returns the path that does not fit and why, or None. `closed` refuses unknown keys."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, ext.TypeAliasType):
        return misfit(value, kind.__value__, path, closed=closed)
    if origin in (typing.Required, ext.Required, ext.NotRequired, typing.Annotated):
        return misfit(value, arguments[0], path, closed=closed)
    if origin in (typing.Union, types.UnionType):
        found = []
        for each in arguments:
            if not (fault := misfit(value, each, path, closed=closed)):
                return None
            found.append(fault)
        return max(found, key=lambda fault: (not fault[0].endswith(("type", "role")), fault[0]))
    if ext.is_typeddict(kind):
        return _object_misfit(value, kind, path, closed)
    if origin in (typing.Literal, ext.Literal):
        return None if value in arguments else (path, f"Input should be one of {arguments}")
    if origin in (dict, collections.abc.Mapping):
        return None if isinstance(value, dict) else (path, "Input should be an object")
    if origin and arguments:
        if not isinstance(value, list):
            return path, "Input should be a list"
        faults = (
            misfit(item, arguments[0], f"{path}.{n}", closed=closed) for n, item in enumerate(value)
        )
        return next(filter(None, faults), None)
    fits = (
        kind in (object, typing.Any) or type(value) is kind or (kind, type(value)) == (float, int)
    )
    return None if fits else (path, f"Input should be a valid {getattr(kind, '__name__', kind)}")


def _object_misfit(value, kind, path, closed):
    if not isinstance(value, dict):
        return path, "Input should be an object"
    fields, required = _fields(kind)
    # The keys that tell a union's members apart come first.
    for key in sorted({*value, *required}, key=lambda key: (key not in ("type", "role"), key)):
        where = f"{path}.{key}".lstrip(".")
        if key not in value:
            return where, "Field required"
        if key not in fields:
            if closed and value[key] is not None:
                return where, "Extra inputs are not permitted"
        elif (value[key] is not None or key in required) and (
            fault := misfit(value[key], fields[key], where, closed=closed)
        ):
            return fault
    return None


@functools.cache
def _fields(kind):
    fields = ext.get_type_hints(kind, include_extras=True)
    return fields, {key for key, each in fields.items() if _is_required(each)}


def _is_required(kind):
    """The APIs take a missing key for null."""
    is_marked = typing.get_origin(kind) in (typing.Required, ext.Required)
    return is_marked and type(None) not in typing.get_args(typing.get_args(kind)[0])
