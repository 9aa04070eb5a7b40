"""The Kubernetes API of one namespace, through the official client, as plain JSON."""

import asyncio
import contextlib
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable
from typing import Any

import aiohttp
from kubernetes.aio import client, config

from proctor.display import one_line
from proctor.errors import NotReady
from proctor.sandboxes.sandbox import SandboxLost

Json = dict[str, Any]
_GROUPS = {
    "pods": "api/v1",
    "jobs": "apis/batch/v1",
    "networkpolicies": "apis/networking.k8s.io/v1",
}
_CALL_SECONDS = 10
_OUTAGE_SECONDS = 30


class Refused(NotReady):
    """The API server rejected the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Kubernetes refuses: {one_line(message, limit=600)}")
        self.status = status


class Api:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.in_cluster = "KUBERNETES_SERVICE_HOST" in os.environ and not os.getenv("KUBECONFIG")
        self._configuration: Any = None
        self._client: Any = None
        self._has_answered = False

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        if not self._configuration:
            self._configuration = await self._configured(client.Configuration())
        try:
            self._client = client.ApiClient(self._configuration)
        except OSError as error:
            raise NotReady(f"cannot use the kubeconfig's certificates: {error}") from error
        async with self._client:
            yield

    async def create(self, kind: str, manifest: Json) -> Json:
        """The manifest has a name, so a call whose answer was lost is safe to repeat."""
        try:
            return await self._call("POST", kind, body=manifest)
        except Refused as error:
            if error.status == 409 and (
                found := await self.get(kind, manifest["metadata"]["name"])
            ):
                return found
            raise

    async def get(self, kind: str, name: str) -> Json | None:
        return await _none_if_not_found(self._call("GET", kind, f"/{name}"))

    async def list(self, kind: str) -> Any:
        return (await self._call("GET", kind))["items"]

    async def patch(self, kind: str, name: str, change: Json) -> Json | None:
        return await _none_if_not_found(self._call("PATCH", kind, f"/{name}", change))

    async def delete(self, kind: str, name: str, grace_seconds: int = 0) -> None:
        options = {"propagationPolicy": "Background", "gracePeriodSeconds": grace_seconds}
        await _none_if_not_found(self._call("DELETE", kind, f"/{name}", options))

    async def port_forward(self, pod: str, port: int) -> aiohttp.ClientWebSocketResponse[Any]:
        rest, settings = self._client.rest_client, self._configuration
        _, url, headers, *_ = await self._request("GET", "pods", f"/{pod}/portforward?ports={port}")
        socket: aiohttp.ClientWebSocketResponse[Any] = await rest.pool_manager.ws_connect(
            url,
            headers=headers,
            protocols=["v4.channel.k8s.io"],
            proxy=settings.proxy,
            server_hostname=settings.tls_server_name,
        )
        return socket

    async def _call(self, method: str, kind: str, path: str = "", body: Json | None = None) -> Json:
        deadline, signed_in_again = time.monotonic() + _OUTAGE_SECONDS, False
        while True:
            try:
                request = await self._request(method, kind, path, body)
                response = await self._client.call_api(*request, _request_timeout=_CALL_SECONDS)
                status, answer = response.status, _parsed(await response.read())
            except (aiohttp.ClientError, OSError) as error:
                cause = one_line(str(error) or "no answer in time")
                if not self._has_answered:
                    raise NotReady(f"cannot reach Kubernetes: {cause}") from error
            else:
                self._has_answered, cause = True, str(answer.get("message", status))
                if status < 300:
                    return answer
                if status == 401 and not signed_in_again:  # a token from a plugin expires
                    signed_in_again = bool(await self._configured(self._configuration))
                elif status < 500 and status != 429:
                    raise Refused(status, cause)
            if time.monotonic() > deadline:
                raise SandboxLost(f"Kubernetes does not answer: {cause}")
            await asyncio.sleep(1)

    async def _request(self, method: str, kind: str, path: str, body: Json | None = None) -> Any:
        content = "merge-patch+json" if method == "PATCH" else "json"
        return await self._client.param_serialize(
            method,
            f"/{_GROUPS[kind]}/namespaces/{{namespace}}/{kind}{path}",
            path_params={"namespace": self.namespace},
            header_params={"Content-Type": f"application/{content}"},
            body=body,
            auth_settings=["BearerToken"],
        )

    async def _configured(self, configuration: Any) -> Any:
        loaders: Any = config
        try:
            if self.in_cluster:
                loaders.load_incluster_config(configuration)
            else:
                file = os.environ.get("KUBECONFIG") or None
                await loaders.load_kube_config(file, None, configuration, persist_config=False)
        except Exception as error:  # a broken file can make the loaders raise anything
            source = "the pod's service account" if self.in_cluster else "KUBECONFIG"
            raise NotReady(f"cannot find a cluster in {source}: {one_line(str(error))}") from error
        configuration.connection_pool_maxsize = 0  # no limit: each port-forward keeps one
        return configuration


async def _none_if_not_found(call: Awaitable[Json]) -> Json | None:
    try:
        return await call
    except Refused as error:
        if error.status == 404:
            return None
        raise


def _parsed(data: bytes) -> Json:
    with contextlib.suppress(ValueError):
        if isinstance(answer := json.loads(data), dict):
            return answer
    return {"message": data.decode(errors="replace")}
