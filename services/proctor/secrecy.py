"""Finds the secrets in an agent's settings, and redacts them from its output."""

import hmac
import json
import re
import urllib.parse
from collections.abc import Iterable, Iterator
from typing import AnyStr

from proctor.v1.agent_pb2 import Agent

HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(
    r"secret|passw|credential|cookie|signature|(key|token|auth|authorization)\b|\b(pass|pwd|sig)\b"
)
_METADATA_SUFFIX = re.compile(r"\b(url|uri|endpoint|host|file|path|dir|name|type|mode|header)$")


def secrets_of(agent: Agent) -> Iterator[str]:
    """Yields the literal values in the agent's settings whose names suggest a secret."""
    literal = [(name, text) for name, text in agent.http.headers.items() if "${" not in text]
    for name, value in [*_variables_and_url(agent), *literal]:
        if value and _suggests_a_secret(name):
            yield re.sub(r"(?i)^(bearer|basic|token) +", "", value)


def fingerprint(agent: Agent, key: str) -> str:
    """Stands for the hidden settings that are no secrets. Testing a guess at them needs `key`."""
    named = [*_variables_and_url(agent), *agent.http.headers.items()]
    settings = sorted((name, value) for name, value in named if not _suggests_a_secret(name))
    signed = hmac.digest(key.encode(), json.dumps(settings).encode(), "sha256")
    return signed[:8].hex() if agent.script.variables or agent.HasField("http") else ""


def _variables_and_url(agent: Agent) -> Iterator[tuple[str, str]]:
    url = urllib.parse.urlsplit(agent.http.url)
    yield from agent.script.variables.items()
    yield from urllib.parse.parse_qsl(url.query, keep_blank_values=True)
    if url.password:  # a user's name alone may be a token
        yield from {
            "user": url.username or "",
            "password": urllib.parse.unquote(url.password),
        }.items()


def _suggests_a_secret(name: str) -> bool:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(_SECRET_NAME.search(words) and not _METADATA_SUFFIX.search(words))


class Redactor:
    """Redacts secrets, except any that could be a plain word: that could change a score."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for each in secrets for form in (each, urllib.parse.quote(each, safe=""))}
        self._secrets = sorted(filter(_is_distinctive, forms), key=len, reverse=True)

    def __call__(self, output: AnyStr) -> AnyStr:
        for secret in self._secrets:
            if isinstance(output, bytes):
                output = output.replace(secret.encode(), HIDDEN.encode())
            else:
                output = output.replace(secret, HIDDEN)
        return output

    def __bool__(self) -> bool:
        """Whether there is anything to redact."""
        return bool(self._secrets)

    def in_chunks(self, chunks: Iterable[bytes]) -> Iterable[bytes]:
        for secret in self._secrets:
            chunks = _hide(secret.encode(), chunks)
        return chunks


def _hide(secret: bytes, chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""  # it may be the start of a secret that ends in the next chunk
    for chunk in chunks:
        *before, last = (held + chunk).split(secret)
        held = last[1 - len(secret) :]
        yield HIDDEN.encode().join([*before, last.removesuffix(held)])
    yield held


def _is_distinctive(value: str) -> bool:
    return len(value) >= 16 or (len(value) >= 8 and any(map(str.isdigit, value)))
