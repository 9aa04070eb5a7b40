"""What every backend must do."""

import asyncio
import contextlib
import hashlib
import os

import grpc
import pytest

from proctor import sandboxes
from proctor.gateway.egress import Address, Egress
from proctor.sandboxes.network import open_gateway
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import SandboxLost
from proctor.settings import PodSettings, Settings
from proctor.tasks import background
from proctor_supervisor.archive import ArchiveError, Entry, Kind
from proctor_supervisor.v1.supervisor_pb2 import ExecuteRequest
from tests.support import command, containers
from tests.support.cluster import SMALL, image, sandbox_namespace
from tests.support.command import marker
from tests.support.folders import files

ECHO_SERVER = """
require("net").createServer({ allowHalfOpen: true }, (peer) => peer.pipe(peer))
  .listen(process.env.PORT, process.argv[1], () => console.log("listening"));
"""


MARKS = {"kubernetes": pytest.mark.cluster, "container": pytest.mark.container}
BACKENDS = [pytest.param(name, marks=MARKS.get(name, ())) for name in sandboxes.BACKENDS]


@pytest.fixture(scope="module", params=BACKENDS)
def place(request):
    """A backend, and how to find its processes from outside."""
    if request.param != "kubernetes":
        own = {"containers": containers.settings()} if request.param == "container" else {}
        yield sandboxes.backend(Settings(sandbox=request.param, **own)), command.sleeping
        return
    with sandbox_namespace() as namespace:
        pods = PodSettings(namespace.name, image("sandbox"), **SMALL)
        backend = sandboxes.backend(Settings(sandbox="kubernetes", pods=pods))
        yield backend, lambda mark: namespace.running(f"sleep {mark}")
        namespace.wait_until_empty()


@pytest.fixture
def backend(place):
    return place[0]


@pytest.fixture
def sleeping(place):
    return place[1]


@pytest.fixture
async def sandbox(backend):
    async with backend.start() as started:
        yield started


def bash(sandbox, script, **options):
    return sandbox.run(["bash", "-c", script], **{"timeout": 60, **options})


async def until(condition):
    async with asyncio.timeout(30):
        while not await asyncio.to_thread(condition):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def test_reports_output_and_status(sandbox):
    run = await bash(sandbox, r"printf 'out\xff'; echo err >&2; exit 7")
    assert (str(run.stdout), str(run.stderr), run.exit_code) == ("out\ufffd", "err\n", 7)
    assert (await bash(sandbox, "kill -9 $$")).exit_code == 137
    missing = await sandbox.run(["no-such-program"])
    assert missing.exit_code == 127
    assert "no-such-program" in str(missing.stderr)


async def test_gives_a_folder_variables_and_no_input(sandbox):
    await sandbox.upload(files({"app/file": ""}))
    run = await bash(sandbox, "cat; pwd; echo $EXTRA", folder="app", environment={"EXTRA": "1"})
    assert str(run.stdout) == f"{sandbox.workspace}/app\n1\n"


async def test_passes_on_none_of_our_environment(backend, monkeypatch):
    monkeypatch.setenv("OUR_SECRET", "swordfish")
    async with backend.start() as sandbox:
        run = await bash(sandbox, "env; ls -A ~")
    assert "swordfish" not in str(run.stdout)
    assert f"HOME={os.environ['HOME']}\n" not in str(run.stdout)


async def test_keeps_both_ends_of_long_output(sandbox):
    run = await bash(sandbox, "echo first; yes | head -c 20000000; echo last")
    output = str(run.stdout)
    assert output.startswith("first\n")
    assert output.endswith("last\n")
    assert f"{20_000_011 - 65_536:,} bytes left out" in output


async def test_a_background_child_neither_holds_a_command_open_nor_survives_it(sandbox, sleeping):
    mark = marker()
    run = await bash(sandbox, f"sleep {mark} & (setsid env -i sleep {mark} &); sleep 0.2; echo end")
    assert (run.exit_code, str(run.stdout)) == (0, "end\n")
    await until(lambda: not sleeping(mark))


async def test_a_deadline_kills_the_whole_tree(sandbox, sleeping):
    mark = marker()
    script = f"trap '' TERM; echo begun; setsid sleep {mark} & sleep {mark}"
    run = await bash(sandbox, script, timeout=1)
    assert (run.exit_code, str(run.stdout)) == (None, "begun\n")
    await until(lambda: not sleeping(mark))


async def test_cancelling_kills_the_whole_tree(sandbox, sleeping):
    mark = marker()
    async with background(bash(sandbox, f"setsid sleep {mark} & sleep {mark}")):
        await until(lambda: len(sleeping(mark)) == 2)
    await until(lambda: not sleeping(mark))
    assert (await bash(sandbox, "true")).exit_code == 0


async def test_a_command_that_ends_spares_one_that_runs(sandbox, sleeping):
    mark = marker()
    async with background(bash(sandbox, f"sleep {mark}; true")) as long:
        await until(lambda: sleeping(mark))
        await bash(sandbox, "true")
        await bash(sandbox, "true")
        assert sleeping(mark)
        assert not long.done()


async def test_stopping_leaves_nothing_and_is_noticed(backend, sleeping):
    mark = marker()
    async with backend.start() as sandbox:
        running = asyncio.create_task(bash(sandbox, f"setsid sleep {mark} & sleep {mark}"))
        await until(lambda: len(sleeping(mark)) == 2)
    await until(lambda: not sleeping(mark))
    with pytest.raises((SandboxLost, asyncio.CancelledError)):
        await running


async def test_folders_go_in_and_come_out(sandbox):
    given = {
        "big": Entry(os.urandom(6 << 20)),
        "data": Entry(kind=Kind.EMPTY_FOLDER),
        "link": Entry(b"big", Kind.LINK),
        "src/run": Entry(b"#!/bin/sh\necho made > made\n", Kind.EXECUTABLE),
    }
    await sandbox.upload(given)
    await bash(sandbox, "src/run; mkdir node_modules; touch node_modules/a; mkfifo pipe")
    assert await sandbox.snapshot() == given | {"made": Entry(b"made\n")}


async def test_a_workspace_that_is_too_large_or_gone(sandbox):
    await bash(sandbox, "truncate -s 2049M huge")
    with pytest.raises(ArchiveError, match="2,048 MiB"):
        await sandbox.snapshot()
    await bash(sandbox, 'rm -r "$PWD"')
    assert await sandbox.snapshot() == {}


async def test_shared_files_can_be_read_and_run(sandbox):
    folder = await sandbox.share("tests", {"a/run": Entry(b"#!/bin/sh\necho hi", Kind.EXECUTABLE)})
    assert str((await bash(sandbox, f"{folder}/a/run")).stdout) == "hi\n"
    assert await sandbox.snapshot() == {}


async def test_two_sandboxes_share_no_workspace_and_no_port(backend):
    async with backend.start() as one, backend.start() as other, echoing(one, "127.0.0.1"):
        await one.upload(files({"mine": ""}))
        assert await other.snapshot() == {}
        with pytest.raises(ConnectionRefusedError):
            await other.connect(other.port)


@contextlib.asynccontextmanager
async def echoing(sandbox, host):
    server = Execution()
    async with background(sandbox.run(["node", "-e", ECHO_SERVER, host], into=server)):
        await until(lambda: "listening" in str(server.stdout))
        yield


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_tunnels_in_with_a_half_close(sandbox, host):
    sent, received = os.urandom(5 << 20), b""

    async def send():
        for start in range(0, len(sent), 1 << 16):
            await pipe.write(sent[start : start + (1 << 16)])
        await pipe.write(b"")

    async with echoing(sandbox, host):
        pipe = await sandbox.connect(sandbox.port)
        async with background(send()):
            while data := await pipe.read():
                received += data
    assert hashlib.sha256(received).digest() == hashlib.sha256(sent).digest()


async def test_tunnels_out_to_the_gateway(sandbox, site):
    site.pages["/hello"] = 200, "text/plain", "from outside"
    await open_gateway(sandbox, Egress(frozenset([Address.of(site.url)])))
    fetch = f"import urllib.request as r; print(r.urlopen('{site.url}/hello').read().decode())"
    assert str((await sandbox.run(["python3", "-c", fetch])).stdout) == "from outside\n"


async def test_only_the_owner_may_call(sandbox):
    call = sandbox._stub.Execute(ExecuteRequest(argv=["true"]), metadata=[("secret", "a guess")])
    assert await call.code() == grpc.StatusCode.UNAUTHENTICATED


async def test_what_a_command_leaves_running_can_stay_and_go_on_printing(sandbox, sleeping):
    mark, sandbox.leaves_running = marker(), True
    await bash(
        sandbox, f"(until [ -e go ]; do sleep 0.05; done; seq 100000 && exec sleep {mark}) &"
    )
    await bash(sandbox, "touch go")
    await until(lambda: sleeping(mark))
    assert (await bash(sandbox, "sleep 60", timeout=0.1)).exit_code is None
    assert sleeping(mark)


async def test_any_folder_is_written_replaced_and_read(sandbox):
    folder = f"{sandbox.workspace}/a/b"
    await sandbox.write(folder, files({"old": "", "node_modules/x": "1"}))
    await sandbox.write(folder, files({"old": "again", "cache/y.pyc": ""}))
    assert await sandbox.read(folder, ["*.pyc", "cache"]) == files(
        {"b/node_modules/x": "1", "b/old": "again"}
    )
    assert (await bash(sandbox, "mv a/b kept && ln -s ../kept a/b")).exit_code == 0
    await sandbox.write(folder, files({"new": ""}), replace=True)
    assert str((await bash(sandbox, "echo >> a/b/new && ls a/b kept")).stdout).split() == [
        *("a/b:", "new", "kept:", "cache", "node_modules", "old")
    ]
    assert await sandbox.read(f"{folder}/none/at/all") == {}
