"""Has the cluster itself remove a process's pods, should that process die.

The pods belong to a Job that runs nothing. The process keeps putting off the Job's deadline. Once
it no longer does, the Job fails and is deleted, and its pods go with it, running or not.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator

import structlog

from proctor.errors import ProctorError
from proctor.sandboxes.kubernetes.api import Api, Json
from proctor.sandboxes.kubernetes.manifests import LABELS
from proctor.tasks import background, together, uninterrupted

_LEASE_SECONDS = 45
_RENEW_SECONDS = 5
log = structlog.get_logger()


class Anchor:
    def __init__(self, api: Api, template: Json) -> None:
        self._api, self._template = api, template
        self._holders = 0
        self._changing = asyncio.Lock()
        self._open = contextlib.AsyncExitStack()
        self._job: Json = {}
        self._born = 0.0
        self._doomed: set[str] = set()

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """The Job, and the connection to the API, last while anyone is in this block."""
        self._holders += 1
        try:
            await uninterrupted(self._raise())
            yield
        finally:
            self._holders -= 1
            await uninterrupted(self._lower())

    @property
    def reference(self) -> Json:
        metadata = self._job["metadata"]
        owner = {"apiVersion": "batch/v1", "kind": "Job"}
        return {**owner, "name": metadata["name"], "uid": metadata["uid"]}

    async def remove(self, pod: str) -> None:
        """What cannot be deleted now is tried again with each renewal."""
        try:
            await self._api.delete("pods", pod)
            self._doomed.discard(pod)
        except ProctorError as error:
            log.warning("cannot delete a pod yet", pod=pod, cause=str(error))
            self._doomed.add(pod)

    async def _raise(self) -> None:
        async with self._changing:
            if not self._job:
                async with contextlib.AsyncExitStack() as stack:
                    await stack.enter_async_context(self._api.connected())
                    await self._create()
                    stack.push_async_callback(self._delete)
                    await stack.enter_async_context(background(self._keep_renewing()))
                    self._open = stack.pop_all()

    async def _lower(self) -> None:
        async with self._changing:
            if not self._holders:
                await self._open.aclose()

    async def _create(self) -> None:
        born = time.monotonic()
        spec = {
            "parallelism": 0,
            "activeDeadlineSeconds": _LEASE_SECONDS,
            "ttlSecondsAfterFinished": 0,
            "template": {"spec": self._template},
        }
        metadata = {"name": f"anchor-{secrets.token_hex(6)}", "labels": LABELS}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}
        self._job, self._born = await self._api.create("jobs", job), born

    async def _delete(self) -> None:
        job, self._job = self._job, {}
        with contextlib.suppress(ProctorError):  # then it expires
            await self._api.delete("jobs", job["metadata"]["name"])

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            try:
                await self._renew()
                await together(map(self.remove, list(self._doomed)))
            except ProctorError as error:
                log.warning("cannot renew the pods' lease", cause=str(error))

    async def _renew(self) -> None:
        age = round(time.monotonic() - self._born)
        change = {"spec": {"activeDeadlineSeconds": age + _LEASE_SECONDS}}
        if not await self._api.patch("jobs", self._job["metadata"]["name"], change):
            await self._create()  # we were away too long; its pods are lost, but new ones need one
