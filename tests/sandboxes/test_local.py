"""The isolation that the local backend adds."""

import contextlib
import os
import re
import shlex
import shutil
import socket
from pathlib import Path

import pytest

from proctor import shortages
from proctor.errors import NotReady
from proctor.sandboxes import mounts
from proctor.sandboxes.local import LocalBackend
from proctor.sandboxes.none import NoneBackend
from proctor.settings import Settings
from tests.support.folders import GREETER, files, write
from tests.support.web import web_server


@pytest.fixture
async def sandbox():
    async with LocalBackend(Settings()).start() as started:
        yield started


async def output(sandbox, script):
    return str((await sandbox.run(["bash", "-c", script], timeout=60)).stdout)


async def test_is_not_root_and_cannot_become_it(sandbox):
    status = await output(sandbox, "cat /proc/self/status")
    assert re.search(r"Uid:(\t6\d{4})\1{3}\nGid:\1{4}\n", status)
    assert "NoNewPrivs:\t1" in status
    for capabilities in ("CapEff", "CapPrm", "CapBnd", "CapAmb"):
        assert f"{capabilities}:\t0000000000000000" in status


async def test_has_namespaces_of_its_own(sandbox):
    for kind in ("net", "pid", "mnt", "ipc", "uts"):
        theirs = await output(sandbox, f"readlink /proc/self/ns/{kind}")
        assert theirs.startswith(kind)
        assert theirs.strip() != str(Path(f"/proc/self/ns/{kind}").readlink())


async def test_can_write_only_to_its_own_folders(sandbox):
    tests = await sandbox.share("tests", files({"check": "original"}))
    places = ". ~ /tmp / /usr/bin /etc /opt/supervisor /opt/bin /dev /run/sockets"
    places += f" {tests} {tests.parent}"
    script = f"for at in {places}; do chmod u+w $at; touch $at/new && echo $at; done"
    assert (await output(sandbox, script)).split() == [".", "/sandbox/home", "/tmp"]
    script = f"chmod u+w {tests}/check; echo forged > {tests}/check; cat {tests}/check"
    assert await output(sandbox, script) == "original"


async def test_cannot_reach_the_machines_ports(sandbox):
    with web_server() as ours:
        said = await output(sandbox, f"exec 2>&1; exec 3<>/dev/tcp/127.0.0.1/{ours.port}")
        with pytest.raises(ConnectionRefusedError):
            await sandbox.connect(ours.port)
    assert "Connection refused" in said


@pytest.mark.parametrize("has_few_files", [False, True])
async def test_a_connection_takes_our_open_files_only_if_there_are_plenty(
    monkeypatch, has_few_files
):
    monkeypatch.setattr(shortages, "file_limit_is_low", lambda: has_few_files)

    def sockets():
        links = (os.path.realpath(file) for file in list(Path("/proc/self/fd").iterdir()))
        return {link.rpartition("[")[2][:-1] for link in links if "socket:[" in link}

    async def echo(pipe):
        with contextlib.closing(pipe):
            await pipe.write(await pipe.read())
            await pipe.read()

    async with LocalBackend(Settings()).start() as sandbox:
        with contextlib.closing(
            await sandbox.connect_unchecked(await sandbox.listen(echo))
        ) as pipe:
            await pipe.write(b"hello")
            assert await pipe.read() == b"hello"
            inside = set(
                (await output(sandbox, "awk 'NR > 1 { print $10 }' /proc/net/tcp")).split()
            )
            assert len(inside) == 3  # the listener, and the connection's two ends
            assert inside & sockets() == (set() if has_few_files else inside)
    assert not inside & sockets()


async def test_connections_use_tunnels_if_a_socket_cannot_be_handed_over(monkeypatch):
    receive = socket.recv_fds

    def without_files(source, size, _):  # the kernel drops them so if we have no room for them
        return receive(source, size, 0)

    async def greet(pipe):
        with contextlib.closing(pipe):
            await pipe.write(b"hello")
            await pipe.read()

    monkeypatch.setattr(socket, "recv_fds", without_files)
    async with LocalBackend(Settings()).start() as sandbox:
        port = await sandbox.listen(greet)
        with contextlib.closing(await sandbox.connect_unchecked(port)) as pipe:
            assert await pipe.read() == b"hello"


async def test_the_supervisor_cannot_be_killed_or_read_from_inside(sandbox):
    script = (
        "for s in KILL TERM INT HUP STOP; do kill -$s 1; done; cat /proc/1/environ /proc/1/maps"
    )
    assert await output(sandbox, script) == ""
    assert await output(sandbox, "echo alive") == "alive\n"


async def test_the_supervisor_compiles_no_library_as_it_starts(sandbox):
    python = shlex.join(mounts.SUPERVISOR).removesuffix(" -m proctor_supervisor")
    importing = f"{python} -v -c 'import proctor_supervisor.server' 2>&1"
    loaded = await output(sandbox, f"{importing} | grep -oP 'code object from \\K.*/supervisor/.*'")
    libraries = [path for path in loaded.split() if "proctor_supervisor" not in path]
    assert any("typing_extensions" in path for path in libraries)
    assert all(".pyc" in path for path in libraries)


async def test_a_home_inside_a_mounted_folder_is_hidden(tmp_path):
    system = write(tmp_path / "system", {"tool": "public", "home/proctor.db": "private"})
    async with LocalBackend(Settings(home=system / "home")).start(programs=[system]) as sandbox:
        assert await output(sandbox, f"cat {system}/tool {system}/home/*") == "public"


def test_missing_bubblewrap_is_explained_and_nothing_runs(proctor, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    benchmark = write(tmp_path / "greeter", GREETER)
    done = proctor("run", benchmark, "--agent", "reference", status=2, PATH=f"{tmp_path}/bin")
    assert "sudo apt-get install bubblewrap" in done.stderr
    assert "--sandbox none" in done.stderr
    assert proctor.json("runs")["runs"] == []


async def test_bubblewrap_that_may_not_make_namespaces_is_explained(tmp_path, monkeypatch):
    # The real one, inside a user namespace that forbids further ones.
    real = shutil.which("bwrap")
    jailed = f"#!/bin/sh\nexec {real} --dev-bind / / --unshare-user --cap-drop ALL \\\n"
    jailed += f'--uid 1000 --disable-userns {real} "$@"\n'
    (write(tmp_path, {"bwrap": jailed}) / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(NotReady, match=r"bwrap: .*namespace.*--sandbox none"):
        async with LocalBackend(Settings()).start():
            pass


async def test_without_isolation_a_port_in_use_is_refused():
    with web_server() as ours, pytest.raises(NotReady, match=f"port {ours.port} is in use"):
        async with NoneBackend(Settings()).start(port=ours.port):
            pass
