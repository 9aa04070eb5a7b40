"""Makes the cluster delete a process's pods if that process dies.

The pods are owned by the anchor, a Job that runs nothing. The process keeps extending the Job's
deadline. When it stops, the Job fails and is deleted with all its pods, even those that still run.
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
from proctor.sandboxes.kubernetes.shared import Shared
from proctor.tasks import background, together

_LEASE_SECONDS = 45
_RENEW_SECONDS = 5
log = structlog.get_logger()


class Anchor:
    def __init__(self, api: Api, template: Json) -> None:
        self._api, self._template = api, template
        self._shared = Shared(self._alive)
        self._job: Json = {}
        self._created_at = 0.0
        self._pods_to_delete: set[str] = set()

    def held(self) -> contextlib.AbstractAsyncContextManager[object]:
        """Keeps the Job and the API connection alive while any task is in this block."""
        return self._shared.held()

    @property
    def reference(self) -> Json:
        metadata = self._job["metadata"]
        owner = {"apiVersion": "batch/v1", "kind": "Job"}
        return {**owner, "name": metadata["name"], "uid": metadata["uid"]}

    async def remove(self, pod: str, grace_seconds: int = 0) -> None:
        """Deletes a pod. If that fails, each renewal of the Job tries again."""
        try:
            await self._api.delete("pods", pod, grace_seconds)
            self._pods_to_delete.discard(pod)
        except ProctorError as error:
            log.warning("cannot delete a pod yet", pod=pod, cause=str(error))
            self._pods_to_delete.add(pod)

    @contextlib.asynccontextmanager
    async def _alive(self) -> AsyncIterator["Anchor"]:
        async with self._api.connected(), contextlib.AsyncExitStack() as stack:
            await self._create()
            stack.push_async_callback(self._delete)
            await stack.enter_async_context(background(self._keep_renewing()))
            yield self

    async def _create(self) -> None:
        created_at = time.monotonic()
        spec = {
            "parallelism": 0,
            "activeDeadlineSeconds": _LEASE_SECONDS,
            "ttlSecondsAfterFinished": 0,
            "template": {"spec": self._template},
        }
        metadata = {"name": f"anchor-{secrets.token_hex(6)}", "labels": LABELS}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}
        self._job, self._created_at = await self._api.create("jobs", job), created_at

    async def _delete(self) -> None:
        job, self._job = self._job, {}
        with contextlib.suppress(ProctorError):  # then it expires
            await self._api.delete("jobs", job["metadata"]["name"])

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            try:
                await self._renew()
                await together(map(self.remove, list(self._pods_to_delete)))
            except ProctorError as error:
                log.warning("cannot renew the pods' lease", cause=str(error))

    async def _renew(self) -> None:
        age = round(time.monotonic() - self._created_at)
        change = {"spec": {"activeDeadlineSeconds": age + _LEASE_SECONDS}}
        if not await self._api.patch("jobs", self._job["metadata"]["name"], change):
            # The Job has expired and its pods are lost, but new pods need an owner.
            await self._create()
