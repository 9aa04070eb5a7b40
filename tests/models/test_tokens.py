"""tiktoken's vocabulary, on a machine that does not have it yet."""

import asyncio
import functools
import socket
import sys

import pytest

from proctor.errors import Misconfigured
from proctor.models import tokens
from tests.support.web import web_server

NAME, VOCABULARY = tokens.vocabulary().name, tokens.vocabulary().read_text()


@pytest.fixture(autouse=True)
def mirror(monkeypatch, tmp_path):
    """Hides the installed vocabulary, and serves a copy."""
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PROCTOR_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tokens, "sys", type("sys", (), {"prefix": str(tmp_path)}))
    monkeypatch.setattr(tokens, "_encoding", functools.cache(tokens._encoding.__wrapped__))
    monkeypatch.setattr(tokens, "_downloader", tokens._Downloader())
    with web_server() as server:
        server.pages["/copy"] = 200, "text/plain", VOCABULARY
        monkeypatch.setenv("PROCTOR_VOCABULARY_URL", f"{server.url}/copy")
        yield server


def test_without_the_vocabulary_a_count_is_unknown_and_downloads_nothing(mirror, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / NAME).write_text("damaged")
    assert (tokens.count("Hello world"), mirror.requests) == (None, [])


async def test_it_is_downloaded_once(mirror, tmp_path):
    assert tokens.count("Hello world") is None
    paths = await asyncio.gather(*(tokens.require_vocabulary() for _ in range(4)))
    assert {*paths, await tokens.require_vocabulary()} == {tmp_path / "home/tiktoken" / NAME}
    assert (tokens.count("Hello world"), mirror.requests) == (2, ["/copy"])


async def test_processes_can_download_at_the_same_time(tmp_path):
    code = "import asyncio, sys; from proctor.models import tokens; sys.prefix = sys.argv[1]\n"
    code += "asyncio.run(tokens.require_vocabulary()); sys.exit(tokens.count('Hello world'))"
    argv = sys.executable, "-c", code, tmp_path
    processes = [await asyncio.create_subprocess_exec(*argv) for _ in range(3)]
    assert [await each.wait() for each in processes] == [2, 2, 2]
    assert [path.name for path in (tmp_path / "home/tiktoken").iterdir()] == [NAME]


@pytest.mark.parametrize(
    ("status", "cause"), [(403, "answered with status 403"), (200, "has the wrong SHA-256")]
)
async def test_a_failure_names_the_remedy_and_is_not_repeated(mirror, tmp_path, status, cause):
    mirror.pages["/copy"] = status, "text/html", "Blocked by your network"
    for _ in range(2):
        with pytest.raises(Misconfigured, match=f"{cause}\n.* save it as {tmp_path}/home/tiktoken"):
            await tokens.require_vocabulary()
    assert (tokens.vocabulary(), mirror.requests) == (None, ["/copy"])


async def test_a_server_that_never_answers_is_given_up_and_later_tried_again(mirror, monkeypatch):
    monkeypatch.setattr(tokens, "_RETRY_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        patch.setattr(tokens, "_DOWNLOAD_SECONDS", 0.2)
        patch.setenv("PROCTOR_VOCABULARY_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(Misconfigured, match=r"did not arrive in 0\.2 s"):
            await tokens.require_vocabulary()
    assert (await tokens.require_vocabulary()).read_text() == VOCABULARY


async def test_a_socks_proxy_is_refused_by_name_and_loopback_needs_none(mirror, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:1")
    with monkeypatch.context() as far:
        far.setenv("PROCTOR_VOCABULARY_URL", "https://far.invalid/copy")
        with pytest.raises(Misconfigured, match="ALL_PROXY names a SOCKS proxy"):
            await tokens.require_vocabulary()
    assert (await tokens.require_vocabulary()).exists()
