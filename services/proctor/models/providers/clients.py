"""Sets up an official SDK's client for one provider."""

import importlib
import os
import ssl
from typing import Any

from proctor.models.prices import load_price_list
from proctor.models.providers.endpoints import Endpoint
from proctor.proxies import proxy_for

_CLIENTS = {"openai": "AsyncOpenAI", "anthropic": "AsyncAnthropic"}
_CONNECT_SECONDS = 30


def open_client(endpoint: Endpoint, sdk: str, key: str) -> Any:
    """Call this in a thread, since its imports are slow."""
    import httpx2

    load_price_list()
    module = importlib.import_module(sdk)
    proxy = proxy_for(endpoint.base_url)
    # Loading CA certificates is slow, and plain HTTP does not need them.
    is_plain = not any(url.startswith("https") for url in (endpoint.base_url, proxy or ""))
    transport = module.DefaultAioHttpClient(
        follow_redirects=False,  # a redirect would leak the key
        limits=httpx2.Limits(max_connections=0, keepalive_expiry=5),  # 0 means unlimited
        verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else httpx2.create_ssl_context(),
        proxy=proxy,
        trust_env=False,
    )
    # Proctor does its own retries and deadlines.
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    options = {"max_retries": 0, "timeout": timeout, "http_client": transport}
    if endpoint.cloud_client:
        return getattr(module, endpoint.cloud_client)(**options)
    if not endpoint.vendor:
        headers = dict.fromkeys(_account_headers(sdk), module.Omit())
        options["default_headers"] = headers | {"Authorization": f"Bearer {key}"}
    return getattr(module, _CLIENTS[sdk])(api_key=key, base_url=endpoint.base_url, **options)


def _account_headers(sdk: str) -> list[str]:
    """The headers that an SDK sends to any host, though they may hold secrets for its vendor."""
    lines = os.environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").splitlines()
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    names = [name for name in names if name.lower() != "authorization"]
    return ["OpenAI-Organization", "OpenAI-Project", *names]
