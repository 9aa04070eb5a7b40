"""Opens the database and the artifacts that the settings name."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import structlog

from proctor.errors import NoSpace, NotReady, Unavailable
from proctor.rpc.retrying import retry_unavailable
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.scheduler.storage.blobs import Bucket, Folder
from proctor.scheduler.storage.database import Database
from proctor.scheduler.storage.dialects import Postgres, Sqlite
from proctor.scheduler.storage.faults import describer
from proctor.settings import Settings

T = TypeVar("T")
log = structlog.get_logger()


async def open_database(settings: Settings) -> Database:
    if settings.database_url:
        server = Postgres(settings.database_url, settings.lease_seconds)
        return await _connect_when_up(lambda: Database(server, describer(settings)), settings)
    try:
        return Database(Sqlite(_home(settings) / "proctor.db"), describer(settings))
    except OSError as error:
        raise _unusable(settings, error) from error


async def open_artifacts(settings: Settings) -> ArtifactStore:
    if settings.artifacts_url:
        return ArtifactStore(
            await _connect_when_up(
                lambda: Bucket(settings.artifacts_url, describer(settings)), settings
            )
        )
    # On a full disk, a server's workers keep their results and retry. An embedded command fails at
    # once, because a user is waiting.
    when_full = NoSpace if settings.embedded else Unavailable
    return ArtifactStore(Folder(_home(settings) / "artifacts", when_full, describer(settings)))


def _home(settings: Settings) -> Path:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(settings, error) from error
    return settings.home


def _unusable(settings: Settings, error: OSError) -> NotReady:
    return NotReady(f"cannot use {settings.home} as PROCTOR_HOME: {error.strerror}")


async def _connect_when_up(connect: Callable[[], T], settings: Settings) -> T:
    """Connects, and on a server retries, because its storage may still be starting.

    An embedded command fails at once, because a user is waiting.
    """
    warned = False

    async def attempt() -> T:
        nonlocal warned
        try:
            return await asyncio.to_thread(connect)
        except Unavailable as error:
            if not (warned or settings.embedded):
                log.warning("waiting for the storage", cause=str(error))
            warned = True
            raise

    return await retry_unavailable(attempt, 0 if settings.embedded else settings.grace_seconds)
