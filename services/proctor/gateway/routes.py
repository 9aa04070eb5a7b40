"""Routes a sandbox's request to a provider. Other paths, such as stored files, are refused."""

from dataclasses import dataclass

from proctor.models.providers import Providers, chat, messages, responses
from proctor.models.providers.api import Api
from proctor.models.providers.provider import Provider

# For each path: its wire format, the suffix after that format's path, and whether it is billed.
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
    """The agent's `own` provider replaces OpenAI or Anthropic, whichever SDK it uses."""
    if path not in PATHS:
        return None
    api, suffix, is_billed = PATHS[path]
    provider = providers[own if own and providers[own].sdk == api.SDK else api.SDK]
    return Route(provider, api, f"{api.PATH}{suffix}?{query}".rstrip("?"), is_billed)
