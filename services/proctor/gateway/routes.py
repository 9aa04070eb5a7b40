"""Which provider a sandbox's request is for. A key opens nothing else, such as stored files."""

import re
from dataclasses import dataclass

from proctor.models.providers import Providers, chat, messages, responses
from proctor.models.providers.api import Api
from proctor.models.providers.provider import Provider

# Each path's format, what follows that format's own path, and whether the call is billed.
PATHS: dict[str, tuple[Api, str, bool]] = {
    "/v1/messages": (messages, "", True),
    "/v1/messages/count_tokens": (messages, "/count_tokens", False),
    "/v1/chat/completions": (chat, "", True),
    "/v1/responses": (responses, "", True),
    "/v1/responses/compact": (responses, "/compact", True),
}
_PATH = re.compile(r"(?:/([\w-]+))?(/v1/.*)")


@dataclass(frozen=True)
class Route:
    provider: Provider
    api: Api
    path: str  # below the provider's base URL, with the query
    is_billed: bool


def find_route(providers: Providers, own: str, path: str, query: str) -> Route | None:
    """/NAME/v1/... goes to that provider. /v1/... goes to the agent's `own` provider if that one
    has the format, and otherwise to the format's vendor."""
    if not (found := _PATH.fullmatch(path)) or found[2] not in PATHS:
        return None
    api, ending, is_billed = PATHS[found[2]]
    for name in [found[1]] if found[1] else [own, api.SDK]:
        if name in providers and providers[name].sdk == api.SDK:
            return Route(providers[name], api, f"{api.PATH}{ending}?{query}".rstrip("?"), is_billed)
    return None
