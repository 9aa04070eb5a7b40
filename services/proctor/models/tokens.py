"""Counts tokens with tiktoken. Its own download has no time limit, so we fetch its vocabulary."""

import asyncio
import functools
import hashlib
import os
import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.errors import Misconfigured
from proctor.proxies import proxy_for
from proctor.scratch import write_durably
from proctor.settings import home_folder

if TYPE_CHECKING:
    import tiktoken

_URL = "https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken"
_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"  # the name that tiktoken's cache gives it
_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_DOWNLOAD_SECONDS = 60
_RETRY_SECONDS = 300  # so that a server recovers without a restart
_LONGEST_PIECE = 20_000  # the tokenizer is slow on one endless word


def vocabulary() -> Path | None:
    """Returns the path of the vocabulary file, if it is installed. This downloads nothing."""
    folders = os.environ.get("TIKTOKEN_CACHE_DIR"), Path(sys.prefix, "share/tiktoken")
    for path in (*(Path(folder, _FILE) for folder in folders if folder), _download_path()):
        if path.is_file() and _is_intact(path.read_bytes()):
            return path
    return None


def count(text: str) -> int | None:
    """None if the vocabulary is not installed. This downloads nothing."""
    try:
        encoding = _encoding()
    except FileNotFoundError:
        return None
    pieces = (text[at : at + _LONGEST_PIECE] for at in range(0, len(text), _LONGEST_PIECE))
    return sum(len(encoding.encode(piece, disallowed_special=())) for piece in pieces)


async def require_vocabulary() -> Path:
    """Downloads the vocabulary if it is missing. Raises Misconfigured if that fails."""
    return await asyncio.to_thread(vocabulary) or await _downloader.download()


class _Downloader:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._failure, self._retry_at = "", 0.0

    async def download(self) -> Path:
        url, path = os.environ.get("PROCTOR_VOCABULARY_URL") or _URL, _download_path()
        async with self._lock:
            if found := await asyncio.to_thread(vocabulary):  # another caller downloaded it
                return found
            if time.monotonic() >= self._retry_at:
                try:
                    await asyncio.to_thread(write_durably, path, await _fetch(url))
                    return path
                except OSError as error:
                    self._failure, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
        raise Misconfigured(
            f"rubrics need tiktoken's vocabulary, which could not be downloaded: {self._failure}\n"
            f"Fetch {_URL} in another way and save it as {shlex.quote(str(path))}, "
            "or set PROCTOR_VOCABULARY_URL to the address of a copy."
        )


_downloader = _Downloader()


async def _fetch(url: str) -> bytes:
    """Raises OSError, or Misconfigured for a proxy that cannot be used."""
    import httpx2

    try:
        transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(url))
        client = httpx2.AsyncClient(timeout=None, transport=transport)
        async with asyncio.timeout(_DOWNLOAD_SECONDS), client:
            response = await client.get(url, follow_redirects=True)
    except TimeoutError:
        raise OSError(f"it did not arrive in {_DOWNLOAD_SECONDS:g} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise OSError(str(error) or type(error).__name__) from error
    if not response.is_success:
        raise OSError(f"the server answered with status {response.status_code}")
    if not _is_intact(response.content):
        raise OSError("the file that arrived has the wrong SHA-256")
    return response.content


def _download_path() -> Path:
    return home_folder() / "tiktoken" / _FILE


def _is_intact(data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == _SHA256


@functools.cache
def _encoding() -> "tiktoken.Encoding":
    """Errors are not cached, so a vocabulary that is installed later is still found."""
    if not (path := vocabulary()):
        raise FileNotFoundError(_FILE)
    import tiktoken

    os.environ["TIKTOKEN_CACHE_DIR"] = str(path.parent)
    return tiktoken.get_encoding("o200k_base")
