"""The providers: their settings, their SDKs, and what their errors mean."""

import asyncio
import contextlib
import functools
import importlib
import os
import re
import ssl
import urllib.parse
import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from proctor.display import one_line, suggestion
from proctor.errors import BadInput, Misconfigured
from proctor.models.replies import parsed
from proctor.models.retries import Limit, Outage
from proctor.models.spend import load_price_list
from proctor.models.usage import dig
from proctor.settings import Settings

if TYPE_CHECKING:
    import httpx2

BASE_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_OUT_OF_MONEY = re.compile(r"insufficient_quota|credit balance|billing_error", re.I)
_TOO_LONG = re.compile(r"context[ _](length|size|window|limit)|too long", re.I)
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|(invalid|unknown) model|model\b.{0,80}(not found|not exist)", re.I
)


class Rejected(Exception):
    """The provider will not take this one request: it is too long, say."""


class Provider:
    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.limit = Limit(settings)
        self._key_variable = f"{name.upper()}_API_KEY"
        self._own_url = os.environ.get(f"{name.upper()}_BASE_URL", "").strip()
        self.base_url = (self._own_url or BASE_URLS[name]).rstrip("/")
        self._key = os.environ.get(self._key_variable, "").strip()
        self._sdk: Any = None
        self._importing = asyncio.Lock()

    @property
    def key(self) -> str:
        if not re.match(r"https?://[^/]", self.base_url):
            raise Misconfigured(f"{self.name.upper()}_BASE_URL must start with http:// or https://")
        if not (self._key or self._own_url):
            raise Misconfigured(f"{self._key_variable} is not set")
        if not re.fullmatch(r"[!-~]*", self._key):
            raise Misconfigured(f"{self._key_variable} holds a character that no key has")
        return self._key or "none"  # a local server needs none

    @functools.cached_property
    def proxy(self) -> str | None:
        """The machine's own. Left to itself, aiohttp would look for it on every call."""
        url = urllib.parse.urlsplit(self.base_url)
        found = urllib.request.getproxies().get(url.scheme)
        if not found or urllib.request.proxy_bypass(url.hostname or ""):
            return None
        return found if "://" in found else f"http://{found}"

    async def sdk(self) -> Any:
        if not self._sdk:
            async with self._importing:
                self._sdk = self._sdk or await self._start_sdk()
        return self._sdk

    async def post(self, sdk: Any, request: dict[str, Any]) -> "httpx2.Response":
        """The SDK's cheapest path: it neither checks the request nor parses the reply."""
        import httpx2

        path = "/v1/messages" if self.name == "anthropic" else "/chat/completions"
        response: httpx2.Response = await sdk.post(
            self.base_url + path, body=request, cast_to=httpx2.Response, stream=True
        )
        return response

    def failure(
        self, status: int, headers: Mapping[str, str], body: bytes, request: Any
    ) -> Exception:
        """What an error status comes to: Misconfigured, Outage or Rejected."""
        text = self.without_key(body).decode(errors="replace")
        error = parsed(text)
        message = dig(error, "error", "message") or dig(error, "message") or text
        model = f"{self.name}:{dig(request, 'model')}"
        said = f"{model} answered {status}: {one_line(str(message))}".removesuffix(": ")
        if status in (400, 413) and _TOO_LONG.search(text):
            return Rejected(said)
        if status in (401, 403) and "moderation" not in text:
            return Misconfigured(f"{said}. Check {self._key_variable}.")
        if (
            status in (404, 405)
            or 300 <= status < 400
            or (status == 400 and _NO_SUCH_MODEL.search(text))
        ):
            return Misconfigured(
                f"{said}. Check the model's name, and {self.name.upper()}_BASE_URL."
            )
        if (
            status == 402
            or _OUT_OF_MONEY.search(text)
            or (status == 400 and _blames_option(error, request))
        ):
            return Misconfigured(said)
        if status in (408, 409, 429) or status >= 500:
            return Outage(said, status, headers)
        return Rejected(said)

    def without_key(self, body: bytes) -> bytes:
        """Some servers repeat a wrong key in their error."""
        return body.replace(self._key.encode(), b"[the key]") if len(self._key) > 7 else body

    async def aclose(self) -> None:
        if self._sdk:
            await self._sdk.close()

    async def _start_sdk(self) -> Any:
        import anyio
        import httpx2

        # aiohttp's import loads certificates, which another core can do meanwhile.
        sdk, _ = await asyncio.gather(
            asyncio.to_thread(self._import_sdk, self.key),
            asyncio.to_thread(importlib.import_module, "aiohttp"),
        )
        # An SDK loads much on its first call, which would count as the model's latency.
        # So that call is made now, and goes nowhere.
        await anyio.lowlevel.checkpoint()
        nowhere = httpx2.MockTransport(lambda _: httpx2.Response(204))
        async with httpx2.AsyncClient(transport=nowhere) as unplugged:
            await self.post(sdk.with_options(http_client=unplugged), {})
        return sdk

    def _import_sdk(self, key: str) -> Any:
        import httpx2

        load_price_list()
        module = importlib.import_module(self.name)
        transport = module.DefaultAioHttpClient(
            follow_redirects=False,  # the key would go along
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=5),  # to aiohttp, 0 is any
            # Loading the authorities takes a while, and plain HTTP has no use for them.
            verify=self.base_url.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )
        client = module.AsyncOpenAI if self.name == "openai" else module.AsyncAnthropic
        # Retries and deadlines are ours.
        options = {"max_retries": 0, "timeout": None, "http_client": transport}
        return client(api_key=key, base_url=self.base_url, **options)


class Providers:
    """One set per process, so that all its callers share each provider's limit."""

    def __init__(self, settings: Settings) -> None:
        self._all = {name: Provider(name, settings) for name in BASE_URLS}

    def __getitem__(self, name: str) -> Provider:
        if name not in self._all:
            raise BadInput(
                f"there is no provider '{one_line(name)}'; {suggestion(name, self._all)}"
            )
        return self._all[name]

    async def aclose(self) -> None:
        for provider in self._all.values():
            with contextlib.suppress(OSError):
                await provider.aclose()


def _blames_option(error: Any, request: Any) -> bool:
    """Such a request would be refused for every case alike."""
    options = set(request if isinstance(request, dict) else ())
    options -= {"model", "messages", "input", "system", "stream"}
    blamed = f"{dig(error, 'error', 'param')} {dig(error, 'error', 'message')}"
    return any(re.search(rf"\b{re.escape(option)}\b", blamed) for option in options)
