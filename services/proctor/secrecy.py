"""Which of an agent's settings are secrets, and how they are kept out of what it says."""

import re
import urllib.parse
from collections.abc import Iterable, Iterator
from typing import AnyStr

from proctor.v1.agent_pb2 import Agent

HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(
    r"secret|passw|credential|cookie|signature|(key|token|auth|authorization)\b|\b(pass|pwd|sig)\b"
)
_PLACE_OF_ONE = re.compile(r"\b(url|uri|endpoint|host|file|path|dir|name|type|mode|header)$")


def secrets_of(agent: Agent) -> Iterator[str]:
    """Those that are written out, going by their names."""
    url = urllib.parse.urlsplit(agent.http.url)
    named = [
        *agent.script.variables.items(),
        *((name, text) for name, text in agent.http.headers.items() if "${" not in text),
        *urllib.parse.parse_qsl(url.query),
        ("password", urllib.parse.unquote(url.password or "")),
    ]
    for name, value in named:
        words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
        if value and _SECRET_NAME.search(words) and not _PLACE_OF_ONE.search(words):
            yield re.sub(r"(?i)^(bearer|basic|token) +", "", value)


class Censor:
    """A value that could be a plain word is left alone: hiding it could change a score."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for each in secrets for form in (each, urllib.parse.quote(each, safe=""))}
        self._secrets = sorted(filter(_is_no_word, forms), key=len, reverse=True)

    def __call__(self, said: AnyStr) -> AnyStr:
        for secret in self._secrets:
            if isinstance(said, bytes):
                said = said.replace(secret.encode(), HIDDEN.encode())
            else:
                said = said.replace(secret, HIDDEN)
        return said


def _is_no_word(value: str) -> bool:
    return len(value) >= 16 or (len(value) >= 8 and any(map(str.isdigit, value)))
