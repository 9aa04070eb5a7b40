"""One provider. Every call to it goes through here, Proctor's own and a sandbox's alike."""

import asyncio
import contextlib
import importlib
import json
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, AnyStr

from proctor.display import one_line, with_cause
from proctor.errors import Misconfigured
from proctor.models.documents import Json, parsed
from proctor.models.providers import chat, messages, responses
from proctor.models.providers.api import Api
from proctor.models.providers.clients import open_client
from proctor.models.providers.endpoints import Endpoint
from proctor.models.providers.failures import failure
from proctor.models.retries import Limit, Outage
from proctor.proxies import proxy_for
from proctor.v1.model_pb2 import Model

if TYPE_CHECKING:
    import httpx2

_FORMATS: tuple[Api, ...] = chat, responses, messages
APIS = {api.NAME: api for api in _FORMATS}


class Unreachable(Outage):
    """No connection could be made."""


def usable_apis(endpoint: Endpoint, among: Sequence[str] = ()) -> list[str]:
    """The wire formats that the endpoint accepts, its default first. `among` filters them."""
    sdk = APIS[endpoint.api].SDK
    names = dict.fromkeys([endpoint.api, *(name for name in APIS if sdk == APIS[name].SDK)])
    return [name for name in names if name in among or not among]


class Provider:
    def __init__(self, endpoint: Endpoint, limit: Limit) -> None:
        self.name, self.endpoint, self.limit = endpoint.name, endpoint, limit
        self.sdk = APIS[endpoint.api].SDK
        # For each model and format, how many of `Api.json_options` the server has refused.
        self.json_refusals: dict[tuple[str, str], int] = {}
        self._key = os.environ.get(endpoint.key_variable, "").strip()
        self._client: Any = None
        self._importing = asyncio.Lock()

    def check(self) -> None:
        """Raises Misconfigured if the provider's environment variables are missing or malformed."""
        endpoint = self.endpoint
        if not endpoint.base_url:
            raise Misconfigured(f"{endpoint.url_setting} is not set")
        if not re.match(r"https?://[^/]", endpoint.base_url):
            raise Misconfigured(f"{endpoint.url_setting} must start with http:// or https://")
        if endpoint.needs_key and not self._key:
            raise Misconfigured(f"{endpoint.key_variable} is not set")
        if not re.fullmatch(r"[!-~]*", self._key):
            raise Misconfigured(
                f"{endpoint.key_variable} holds a character that is invalid in a key"
            )
        try:
            proxy_for(endpoint.base_url)
        except ValueError as error:
            raise Misconfigured(f"{endpoint.url_setting} is not a URL: {error}") from error

    def api_for(self, model: Model, among: Sequence[str] = ()) -> Api:
        """Picks the wire format for a model. If given, `among` lists those the caller speaks."""
        if not (usable := usable_apis(self.endpoint, among)):
            raise Misconfigured(f"{self.name} does not speak {' or '.join(among)}")
        if model.api in usable:
            return APIS[model.api]
        if self.endpoint.is_api_open and chat.has_own_options(_options_of(model)):
            return chat
        return APIS[usable[0]]

    async def ready(self) -> None:
        """Does the setup that must not count as a model's latency. Raises Misconfigured."""
        if not self._client:
            async with self._importing:
                self._client = self._client or await self._start_client()

    async def post(
        self, path: str, body: Json | bytes, headers: Mapping[str, str] | None = None
    ) -> "httpx2.Response":
        """Returns the response, whatever its status. The caller closes it. Raises Unreachable."""
        await self.ready()
        return await self._post(self._client, path, body, headers or {})

    def refusal(self, response: "httpx2.Response", request: Any) -> Exception:
        """Classifies a response with an error status as Misconfigured, Outage or Rejected."""
        text = self.without_key(response.content).decode(errors="replace")
        status, headers = response.status_code, response.headers
        url = str(response.request.url.copy_with(userinfo=b"", query=None))
        return failure(self.endpoint, request, parsed(text) or text, status, headers, url)

    def failure_in_reply(self, error: Any, request: Any) -> Exception:
        """Like `refusal`, for an error inside a reply whose status was 200."""
        return failure(self.endpoint, request, parsed(self.without_key(json.dumps(error).encode())))

    def without_key(self, body: AnyStr) -> AnyStr:
        """Some servers repeat a wrong key in their error."""
        if len(self._key) <= 7:
            return body
        if isinstance(body, bytes):
            return body.replace(self._key.encode(), b"[the key]")
        return body.replace(self._key, "[the key]")

    async def aclose(self) -> None:
        if self._client:
            await self._client.close()

    async def _post(
        self, client: Any, path: str, body: Json | bytes, headers: Mapping[str, str]
    ) -> "httpx2.Response":
        """The SDK's cheapest path: it neither checks the request nor parses the reply."""
        import httpx2

        # A cloud client rewrites the body.
        if isinstance(body, bytes) and self.endpoint.cloud_client:
            body = json.loads(body)
        given = {"content": body} if isinstance(body, bytes) else {"body": body}
        try:
            response: httpx2.Response = await client.post(
                path, **given, options={"headers": headers}, cast_to=httpx2.Response, stream=True
            )
        except Exception as error:
            # The two SDKs' errors have the same attributes, but no common base class.
            if isinstance(refused := getattr(error, "response", None), httpx2.Response):
                return refused
            if _is_connection_error(error):
                cause = one_line(str(error.__cause__ or error))
                raise Unreachable(with_cause(f"cannot reach {self.name}", cause)) from error
            if self.endpoint.cloud_client:
                raise self._cannot_sign_in(error) from error
            raise
        return response

    async def _start_client(self) -> Any:
        import anyio
        import httpx2

        self.check()
        try:
            # Importing aiohttp loads certificates, which can run in parallel on another core.
            client, _ = await asyncio.gather(
                asyncio.to_thread(open_client, self.endpoint, self.sdk, self._key or "none"),
                asyncio.to_thread(importlib.import_module, "aiohttp"),
            )
        except Exception as error:
            raise self._cannot_sign_in(error) from error
        # An SDK's first call is slow, so make a warm-up call now, against a mock transport.
        await anyio.lowlevel.checkpoint()
        transport = httpx2.MockTransport(lambda _: httpx2.Response(204))
        async with httpx2.AsyncClient(transport=transport) as offline:
            warm_up = client.with_options(http_client=offline)
            with contextlib.suppress(Unreachable):  # a cloud's sign-in may be down for now
                await self._post(warm_up, APIS[self.endpoint.api].PATH, {"model": "none"}, {})
        return client

    def _cannot_sign_in(self, error: Exception) -> Misconfigured:
        cause = one_line(str(error))
        if self.endpoint.cloud_client and isinstance(error.__cause__ or error, ImportError):
            cause = f"it needs more packages. Run: pip install 'anthropic[{self.name}]'"
        return Misconfigured(f"cannot sign in to {self.name}: {cause}")


def _options_of(model: Model) -> Json:
    return parsed(model.options_json or "{}") or {}


async def chunks(response: "httpx2.Response") -> AsyncIterator[bytes | None]:
    """A reply's bytes as they arrive, and then None if the connection broke."""
    try:
        async for data in response.aiter_bytes():
            yield data
    except Exception as error:
        if not _is_connection_error(error):
            raise
        yield None


def _is_connection_error(error: Exception) -> bool:
    import aiohttp  # the SDKs let some aiohttp errors through unwrapped
    import httpx2

    is_sdk_error = any(kind.__name__ == "APIConnectionError" for kind in type(error).__mro__)
    return is_sdk_error or isinstance(
        error, httpx2.HTTPError | aiohttp.ClientError | ConnectionError
    )
