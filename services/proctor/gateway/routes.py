"""Which provider a sandbox's request is for. A key opens nothing else, such as stored files."""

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


@dataclass(frozen=True)
class Route:
    provider: Provider
    api: Api
    path: str  # below the provider's base URL, with the query
    is_billed: bool


def find_route(providers: Providers, own: str, path: str, query: str) -> Route | None:
    """The agent's `own` provider takes the place of the vendor whose SDK it shares."""
    if path not in PATHS:
        return None
    api, ending, is_billed = PATHS[path]
    provider = providers[own if own and providers[own].sdk == api.SDK else api.SDK]
    return Route(provider, api, f"{api.PATH}{ending}?{query}".rstrip("?"), is_billed)
